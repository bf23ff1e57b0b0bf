"""Load a model from a folder or from Hugging Face. Code that comes with a model is never run."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from flowcore.core.lock import MODEL_LOCK
from flowcore.core.progress import report
from flowcore.errors import FlowcoreError, ModelError, described
from flowcore.models import checkpoints, hub, kernels, memory, pooling
from flowcore.models.catalogue import ListedModel
from flowcore.models.families import family_of
from flowcore.models.peft_adapters import Adapter
from flowcore.models.probe import Model

LOCAL = "local"
PRECISIONS = ("float32", "bfloat16", "float16")
OLDER = "The model's newest revision could not be downloaded, so this is the one that was here already."
HALVED = "There was no room for float32, so the model runs in bfloat16. That moves the scores a little."

MakeRoom = Callable[[], bool]
"""Frees some memory, and says whether it could."""


class Checkpoint:
    """A model's settings, and the folders that its weights are or will be in."""

    def __init__(self, name: str, folder: Path, is_local: bool) -> None:
        self.adapter = Adapter(name, folder, is_local) if hub.is_adapter(folder) else None
        self.own, self.base = folder, self.adapter.base if self.adapter else folder
        self.config = checkpoints.read_config(name, self.holding("config.json"))
        if self.adapter:
            self.adapter.name_head(self.config)
        self.embeds = pooling.is_embedder(self.holding(pooling.LAYOUT))
        self.family, self.loader = family_of(name, self.config, self.embeds)
        if self.family.without_picture and not checkpoints.has_image_processor(self.pictures):
            self.family = self.family.without_picture

    def holding(self, *files: str) -> Path:
        """An adapter's own folder if it has one of the files, and otherwise its base model's."""
        return self.own if any((self.own / file).is_file() for file in files) else self.base

    @property
    def pictures(self) -> Path:
        return self.holding(*checkpoints.PICTURE_SETTINGS)


def describe(name: str) -> ListedModel:
    """A model by id or folder, without loading its weights."""
    local = Path(name).expanduser().resolve() if Path(name).expanduser().is_dir() else None
    title, folder = local.name if local else name, local or hub.fetch_settings(name)
    with _loading(title, folder):
        found = Checkpoint(title, folder, bool(local))
    return ListedModel(
        title, found.family.signature, str(local or name), bool(local), found.config.model_type
    )


def load_from_hub(name: str, dtype: str | None = None, make_room: MakeRoom = bool) -> Model:
    folder = hub.fetch_settings(name := name.strip())
    try:
        return load_folder(folder, name, dtype, folder.name, make_room)
    except hub.DownloadError:
        if (older := hub.whole_copy(name)) in (None, folder):
            raise
    model = load_folder(older, name, dtype, older.name, make_room)
    return replace(model, notes=(*model.notes, OLDER))


def load_folder(
    folder: Path, name: str, dtype: str | None = None, revision: str = LOCAL, make_room: MakeRoom = bool
) -> Model:
    """`name` stands for the folder in results and messages, which others may see."""
    if dtype not in (None, *PRECISIONS):
        raise ModelError(f"The dtype {dtype!r} is unknown; use float32, bfloat16 or float16.")
    with _loading(name, folder):
        return _assemble(name, Checkpoint(name, folder, revision == LOCAL), revision, dtype, make_room)


def unload(model: Model) -> None:
    """Free its weights now, whatever still refers to it."""
    with MODEL_LOCK.hold():
        model.module.to("meta")


@contextmanager
def _loading(name: str, folder: Path) -> Iterator[None]:
    try:
        with memory.out_of_memory_explained(), checkpoints.quiet():
            yield
    except FlowcoreError:
        raise
    except Exception as error:  # Each file format and model class fails in its own way.
        is_package = isinstance(error, ImportError)
        way_out = "install what it needs" if is_package else "check that its files are whole"
        reason = described(error).replace(str(folder), name)
        raise ModelError(
            f"{name} could not be loaded ({reason}); {way_out}, or choose another model."
        ) from error


def _assemble(name: str, found: Checkpoint, revision: str, dtype: str | None, make_room: MakeRoom) -> Model:
    needs, adapter, device = found.family.signature.needs, found.adapter, memory.best_device()
    checkpoints.unpack_or_refuse(name, found.config, device)
    tokenizer = image_processor = None
    if "text" in needs:
        tokenizer = checkpoints.read_tokenizer(name, found.holding("tokenizer_config.json", "tokenizer.json"))
    if "image" in needs:
        image_processor = checkpoints.read_image_processor(name, found.pictures)
    pooled = pooling.read_pooling(name, found.holding(pooling.LAYOUT)) if found.embeds else None
    precision = _precision(name, found, device, dtype, make_room)
    if revision != LOCAL:
        hub.fetch_weights(name, found.own)
    if adapter:
        adapter.size_head(found.config)
        if not adapter.base_is_local:
            hub.fetch_weights(adapter.base_name, adapter.base)
    report(f"Loading {name}")
    module = _weights(name, found, {"dtype": getattr(torch, precision), "device_map": device})
    notes = (HALVED,) * (dtype is None and precision != "float32")
    return Model(name, revision, found.family, module, tokenizer, image_processor, pooled, notes)


def _weights(name: str, found: Checkpoint, options: dict[str, Any]) -> Any:
    adapter = found.adapter
    options |= {"config": found.config, "output_loading_info": True, "ignore_mismatched_sizes": True}
    # Loading changes torch's default dtype and initialisers for a while, for every thread.
    with MODEL_LOCK.hold(), kernels.none_fetched():
        module, loaded = found.loader.from_pretrained(found.base, **options, **checkpoints.SAFE)
        untrained = {*loaded["missing_keys"], *(key for key, *_ in loaded["mismatched_keys"])}
        if module.base_model is module:  # Only a head reads the pooler.
            untrained = {key for key in untrained if not key.startswith("pooler.")}
        if untrained := untrained - (adapter.supplied() if adapter else set()):
            raise ModelError(
                f"{name} lacks trained weights for {min(untrained)}; choose a complete checkpoint."
            )
        return (adapter.laid_over(module) if adapter else module).eval().requires_grad_(False)


def _precision(
    name: str, found: Checkpoint, device: torch.device, dtype: str | None, make_room: MakeRoom
) -> str:
    config, loader = copy.deepcopy(found.config), found.loader
    with MODEL_LOCK.hold(), kernels.none_fetched(), torch.device("meta"):
        is_auto = hasattr(loader, "from_config")
        parameters = (
            loader.from_config(config, trust_remote_code=False) if is_auto else loader(config)
        ).num_parameters()
    # Twice the weights leaves room for the passes.
    while (
        not (is_roomy := 2 * parameters * torch.float32.itemsize < memory.free_bytes(device)) and make_room()
    ):
        pass
    precision = dtype or ("float32" if is_roomy else "bfloat16")
    memory.require(parameters * getattr(torch, precision).itemsize, device, name, "choose a smaller model")
    return precision
