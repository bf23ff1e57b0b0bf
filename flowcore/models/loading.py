"""Load a model from a folder or from Hugging Face. Code that comes with a model is never run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from flowcore.core.lock import MODEL_LOCK
from flowcore.core.progress import report
from flowcore.errors import FlowcoreError, ModelError, described
from flowcore.models import hub, memory
from flowcore.models.catalogue import ListedModel
from flowcore.models.families import family_of
from flowcore.models.probe import Model

SAFE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


def describe(name: str) -> ListedModel:
    """A model by id or folder, without loading its weights."""
    local = Path(name).expanduser().resolve() if Path(name).expanduser().is_dir() else None
    title = local.name if local else name
    config = _config(title, local or hub.fetch_settings(name))
    return ListedModel(
        title, family_of(title, config)[0].signature, str(local or name), bool(local), config.model_type
    )


def load_from_hub(name: str, dtype: str | None = None) -> Model:
    folder = hub.fetch_settings(name.strip())
    return load_folder(folder, name.strip(), dtype, folder.name)


def load_folder(folder: Path, name: str, dtype: str | None = None, revision: str = "local") -> Model:
    """`name` stands for the folder in results and messages, which others may see."""
    try:
        with memory.out_of_memory_explained(), _quiet():
            return _assemble(name, folder, revision, dtype)
    except FlowcoreError:
        raise
    except Exception as error:  # Each file format and model class fails in its own way.
        reason = described(error).replace(str(folder), name)
        raise ModelError(
            f"{name} could not be loaded ({reason}); download it again or choose another."
        ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers reports unused weights and missing extras at length; what matters is checked here."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def _assemble(name: str, folder: Path, revision: str, dtype: str | None) -> Model:
    config = _config(name, folder)
    family, loader = family_of(name, config)
    device = memory.best_device()
    precision = _precision(name, config, loader, device, dtype)
    if revision != "local":
        hub.fetch_weights(name, folder)
    report(f"Loading {name}")
    # Loading changes torch's default dtype and initialisers for a while, for every thread.
    with MODEL_LOCK.hold():
        options = {"attn_implementation": "eager", "dtype": precision, "device_map": device}
        module, found = loader.from_pretrained(folder, output_loading_info=True, **options, **SAFE)
    if missing := sorted(key for key in found["missing_keys"] if "pooler" not in key):
        raise ModelError(f"{name} lacks trained weights for {missing[0]}; choose a complete checkpoint.")
    module = module.eval().requires_grad_(False)
    tokenizer = _tokenizer(name, folder) if "text" in family.signature.needs else None
    image_processor = (
        AutoImageProcessor.from_pretrained(folder, backend="pil", **SAFE)
        if "image" in family.signature.needs
        else None
    )
    return Model(name, revision, family, module, tokenizer, image_processor)


def _config(name: str, folder: Path) -> Any:
    if not (folder / "config.json").is_file():
        raise ModelError(f"{name} has no config.json; give a model saved by transformers' save_pretrained.")
    if json.loads((folder / "config.json").read_bytes()).get("model_type") not in transformers.CONFIG_MAPPING:
        raise ModelError(
            f"{name} is not an architecture that transformers knows, "
            "and flowcore never runs a model's own code; "
            "choose another model."
        )
    return transformers.AutoConfig.from_pretrained(folder, **SAFE)


def _precision(name: str, config: Any, loader: Any, device: torch.device, dtype: str | None) -> torch.dtype:
    if dtype not in (None, "float32", "bfloat16", "float16"):
        raise ModelError(f"The dtype {dtype!r} is unknown; use float32, bfloat16 or float16.")
    with MODEL_LOCK.hold(), torch.device("meta"):
        is_auto = hasattr(loader, "from_config")
        skeleton = loader.from_config(config, trust_remote_code=False) if is_auto else loader(config)
    parameters = skeleton.num_parameters()
    roomy = 2 * parameters * torch.float32.itemsize < memory.free_bytes(device)
    precision = getattr(torch, dtype or ("float32" if roomy else "bfloat16"))
    memory.require(parameters * precision.itemsize, device, name, "choose a smaller model")
    return precision


def _tokenizer(name: str, folder: Path) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **SAFE)
    # With its files missing, transformers builds a tokenizer that knows the special tokens alone.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise ModelError(f"{name} has no tokenizer.json; save its fast tokenizer beside the weights.")
    if (template := folder / "chat_template.json").is_file():  # a vision-language processor's
        tokenizer.chat_template = json.loads(template.read_bytes())["chat_template"]
    return tokenizer
