"""Fetch a model's files from Hugging Face, with progress. A name here is never read as a path."""

import io
import re
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from httpx2 import TransportError
from huggingface_hub import errors, snapshot_download, try_to_load_from_cache
from tqdm import tqdm

from flowcore.core.progress import report
from flowcore.errors import ModelError, described

MODEL_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja"]
# In order of preference. torch reads the second kind with weights_only, which runs no code.
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
PROGRESS_SECONDS = 0.3


def fetch_settings(name: str) -> Path:
    """The folder with everything but the weights, so that a model can be refused before they are fetched."""
    if not MODEL_ID.fullmatch(name) or ".." in name:
        raise ModelError(
            f"“{name[:80]}” is not a model id or a folder of a model; "
            "ids look like google/vit-base-patch16-224."
        )
    try:
        return _download(name, SETTINGS)
    except ModelError:
        cached = try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and has_weights(Path(cached).parent):
            return Path(cached).parent
        raise


def fetch_weights(name: str, folder: Path) -> None:
    for pattern in WEIGHTS:
        if not has_weights(folder):
            _download(name, [pattern], revision=folder.name)
    if not has_weights(folder):
        raise ModelError(f"{name} has no PyTorch weights; choose a model with a model.safetensors file.")


def has_weights(folder: Path) -> bool:
    """Whether one kind of weights is all there. Shards are named like model-00001-of-00004."""
    for pattern in WEIGHTS:
        names = [file.name for file in folder.glob(pattern)]
        shards = [int(found[1]) for name in names if (found := re.search(r"-of-(\d+)\.", name))]
        if pattern.replace("*", "") in names or (shards and len(shards) >= shards[0]):
            return True
    return False


def _download(name: str, patterns: list[str], revision: str | None = None) -> Path:
    bars: list[tqdm] = []

    class Watched(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})
            bars.append(self)

    # The download runs in threads of its own, and only this one knows who is listening.
    pool = ThreadPoolExecutor(1)
    options: dict[str, Any] = {"allow_patterns": patterns, "ignore_patterns": ["*/*"], "revision": revision}
    download = pool.submit(lambda: snapshot_download(name, tqdm_class=Watched, **options))
    download.add_done_callback(lambda _: [bar.close() for bar in bars])  # type: ignore[func-returns-value]
    pool.shutdown(wait=False)
    while not wait([download], PROGRESS_SECONDS).done:
        done, total = max(
            ((bar.n, bar.total) for bar in bars if bar.unit == "B" and bar.total), default=(0, 0)
        )
        if total > 2**24:
            report(
                f"Downloading {name}: {done / 2**20:,.0f} of {total / 2**20:,.0f} MB", min(1.0, done / total)
            )
        else:
            report(f"Looking up {name}")
    try:
        return Path(str(download.result()))
    except Exception as error:  # The hub, its HTTP client and the disk each have their own kinds.
        raise ModelError(_explained(name, error)) from error


def _explained(name: str, error: BaseException) -> str:
    # The hub wraps whatever kept it from the server in one error of its own.
    while isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    status = getattr(getattr(error, "response", None), "status_code", 0)
    if isinstance(error, errors.GatedRepoError):
        return f"{name} is gated; accept its terms on Hugging Face and run `hf auth login`."
    if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
        return f"Hugging Face has no public model called {name}; check the spelling of the id."
    if status == 429 or status >= 500:
        trouble = "is limiting requests" if status == 429 else "has a fault"
        return f"Hugging Face {trouble} (HTTP {status}); wait a few minutes and load {name} again."
    if "no space left" in str(error).lower():  # The Xet downloader's errors have no errno.
        return f"The disk filled up while downloading {name}; free some space and try again."
    failed = f"{name} could not be downloaded"
    if isinstance(error, ConnectionError | TimeoutError | TransportError):
        return f"{failed} because Hugging Face is out of reach; check the network and try again."
    if isinstance(error, OSError) and error.errno:
        return (
            f"{failed} into the model cache ({error.strerror}); set HF_HOME to a folder that you can write."
        )
    return f"{failed} ({described(error)})."
