"""Fetch a model's files from Hugging Face, with progress. A name here is never read as a path."""

import io
import json
import re
import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from httpx2 import TransportError
from huggingface_hub import constants, errors, snapshot_download, try_to_load_from_cache
from tqdm import tqdm

from flowcore.core.progress import report
from flowcore.errors import ModelError, described

MODEL_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
# A sentence-transformers model keeps its last steps in numbered folders. Other folders hold other formats.
SETTINGS, OTHER_FOLDERS = ["*.json", "*.txt", "*.model", "*.spm", "*.jinja", "?_Dense/*"], ["[!0-9]*/*"]
# In order of preference. torch reads a .bin with weights_only, which runs no code.
WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin", "model.safetensors", "pytorch_model.bin")
PROGRESS_SECONDS = 0.3
# How long a silent Hub is waited for, when a whole copy of the model is here already.
PATIENCE_WITH_A_COPY = 4.0


class DownloadError(ModelError):
    """The files did not arrive."""


def fetch_settings(name: str) -> Path:
    """The folder with everything but the weights, so that a model can be refused before they are fetched."""
    if not MODEL_ID.fullmatch(name) or ".." in name:
        raise ModelError(
            f"“{name[:80]}” is not a model id or a folder of a model; "
            "ids look like google/vit-base-patch16-224."
        )
    copy = whole_copy(name)
    try:
        # The client sets no time limit on its first request.
        return _download(
            name, SETTINGS, PATIENCE_WITH_A_COPY if copy else 3 * constants.HF_HUB_DOWNLOAD_TIMEOUT
        )
    except DownloadError:
        if copy is None:
            raise
        return copy


def fetch_weights(name: str, folder: Path) -> None:
    for kind in _kinds(folder):
        if not has_weights(folder):
            _download(name, _files(folder, kind), revision=folder.name)
    if not has_weights(folder):
        raise ModelError(f"{name} has no PyTorch weights; choose a model with a model.safetensors file.")


def is_adapter(folder: Path) -> bool:
    return (folder / "adapter_config.json").is_file()


def has_weights(folder: Path) -> bool:
    """Whether one kind of weights is all there."""
    return any(all((folder / file).is_file() for file in _files(folder, kind)) for kind in _kinds(folder))


def whole_copy(name: str) -> Path | None:
    """Of the cached revisions that have their weights: the one that the Hub last named, or the newest."""
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")
    named = try_to_load_from_cache(name, "config.json")
    whole = [folder for folder in snapshots.glob("*") if has_weights(folder)]
    return max(whole, key=lambda one: (str(one / "config.json") == named, one.stat().st_mtime), default=None)


def _kinds(folder: Path) -> tuple[str, ...]:
    return WEIGHTS[:2] if is_adapter(folder) else WEIGHTS[2:]


def _files(folder: Path, kind: str) -> list[str]:
    """One file, or the shards that its index lists."""
    if (folder / kind).is_file() or not (index := folder / f"{kind}.index.json").is_file():
        return [kind]
    return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))


def _download(
    name: str, patterns: list[str], patience: float | None = None, revision: str | None = None
) -> Path:
    """`patience` is how many seconds may pass with nothing arriving."""
    bars: list[tqdm] = []
    download: Future[Any] = Future()

    class Watched(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})
            bars.append(self)

    def run() -> None:
        options: dict[str, Any] = {"allow_patterns": patterns, "ignore_patterns": OTHER_FOLDERS}
        try:
            download.set_result(snapshot_download(name, revision=revision, tqdm_class=Watched, **options))
        except Exception as error:  # The hub, its HTTP client and the disk each have their own kinds.
            download.set_exception(error)
        for bar in bars:
            bar.close()

    # Only this thread knows who is listening. The other is a daemon, so that a stall cannot delay an exit.
    threading.Thread(target=run, daemon=True).start()
    arrived, since = 0.0, time.monotonic()
    while not wait([download], PROGRESS_SECONDS).done:
        if (now := sum(bar.n for bar in bars)) != arrived:
            arrived, since = now, time.monotonic()
        elif patience and time.monotonic() - since > patience:
            raise DownloadError(_explained(name, TimeoutError()))
        done, total = max(
            ((bar.n, bar.total) for bar in bars if bar.unit == "B" and bar.total), default=(0, 0)
        )
        if total > 2**24:
            report(
                f"Downloading {name}: {done / 2**20:,.0f} of {total / 2**20:,.0f} MB", min(1.0, done / total)
            )
        else:
            report(f"Looking up {name}")
    if error := download.exception():
        raise DownloadError(_explained(name, error)) from error
    return Path(download.result())


def _explained(name: str, error: BaseException) -> str:
    # The hub wraps whatever kept it from the server in one error of its own.
    while isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    status = getattr(getattr(error, "response", None), "status_code", 0)
    if constants.is_offline_mode():
        return f"{name} has not been downloaded, and HF_HUB_OFFLINE forbids that now; unset it and try again."
    if isinstance(error, errors.GatedRepoError):
        return f"{name} is gated; accept its terms on Hugging Face and run `hf auth login`."
    if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
        return (
            f"Hugging Face has no public model called {name}; check the spelling of the id, "
            "or run `hf auth login` if the model is private."
        )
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
