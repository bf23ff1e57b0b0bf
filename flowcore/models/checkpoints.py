"""Read what a model's folder says besides its weights. All of it is checked before those are downloaded."""

import inspect
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from transformers.models.auto.image_processing_auto import AutoImageProcessor
from transformers.quantizers import AutoHfQuantizer
from transformers.quantizers.auto import AUTO_QUANTIZATION_CONFIG_MAPPING

from flowcore.errors import ModelError, described

SAFE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
PICTURE_SETTINGS = ("preprocessor_config.json", "processor_config.json")


@contextmanager
def quiet() -> Iterator[None]:
    """transformers reports unused weights and settings at length; flowcore checks what matters itself."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def read_config(name: str, folder: Path) -> Any:
    if not (folder / "config.json").is_file():
        if any(folder.glob("*.gguf")):
            raise ModelError(
                f"{name} is in llama.cpp's GGUF format; give the model that it was converted from."
            )
        raise ModelError(f"{name} has no config.json; give a model saved by transformers' save_pretrained.")
    saved = json.loads((folder / "config.json").read_bytes())
    if "pretrained_cfg" in saved:
        raise ModelError(
            f"{name} is a timm model, and timm never returns attention weights; use a transformers port."
        )
    if saved.get("model_type") not in transformers.CONFIG_MAPPING:
        raise ModelError(
            f"{name} is not an architecture that transformers {transformers.__version__} knows, "
            "and flowcore never runs a model's own code; upgrade transformers or choose another model."
        )
    config = transformers.AutoConfig.from_pretrained(folder, **SAFE)
    make_explainable(config)
    return config


def make_explainable(config: Any) -> None:
    """Plain operations that show their attention, and need no kernel, whatever the checkpoint asks for."""
    config._attn_implementation = config._experts_implementation = "eager"
    config.return_dict, config.output_attentions, config.output_hidden_states = True, False, False
    for part in filter(None, (getattr(config, name, None) for name in config.sub_configs)):
        make_explainable(part)


def unpack_or_refuse(name: str, config: Any, device: Any) -> None:
    """Quantised weights are unpacked where transformers can. Other kinds need a package of their own."""
    holder = config if getattr(config, "quantization_config", None) else config.get_text_config(decoder=True)
    if not (settings := getattr(holder, "quantization_config", None)):
        return
    method = settings.get("quant_method", "an unknown method")
    kind = AUTO_QUANTIZATION_CONFIG_MAPPING.get(method)
    if kind and "dequantize" in inspect.signature(kind).parameters:
        settings["dequantize"] = True
    try:
        AutoHfQuantizer.from_config(dict(settings), pre_quantized=True).validate_environment(
            device_map={"": device}
        )
    except Exception as error:  # Each method words its own needs.
        raise ModelError(
            f"{name} is quantised with {method}, which cannot run here ({described(error)}); "
            "install what that needs, or use the model's unquantised weights."
        ) from error


def read_tokenizer(name: str, folder: Path) -> Any:
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **SAFE)
    except ImportError as error:
        raise _needs_package(name, "tokenizer", error) from error
    except Exception as error:  # Each tokenizer misses its files in its own way.
        raise ModelError(
            f"{name} has no tokenizer that loads; save its tokenizer beside the weights."
        ) from error
    # With its files missing, transformers builds a tokenizer that knows the special tokens alone.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise ModelError(f"{name} has no tokenizer; save its tokenizer beside the weights.")
    if (template := folder / "chat_template.json").is_file():  # a vision-language processor's
        tokenizer.chat_template = json.loads(template.read_bytes())["chat_template"]
    return tokenizer


def has_image_processor(folder: Path) -> bool:
    return any((folder / file).is_file() for file in PICTURE_SETTINGS)


def read_image_processor(name: str, folder: Path) -> Any:
    if not has_image_processor(folder):
        raise ModelError(f"{name} has no image processor; save its processor beside the weights.")
    try:
        return AutoImageProcessor.from_pretrained(folder, backend="pil", **SAFE)
    except (ImportError, ValueError) as error:
        raise _needs_package(name, "image processor", error) from error


def _needs_package(name: str, part: str, error: Exception) -> ModelError:
    found = re.search(
        r"torchvision|(?<=pip install )[\w-]+|(?<=need to install )\w+|(?<=requires the )\w+",
        str(error),
        re.I,
    )
    if found is None:
        return ModelError(f"The {part} of {name} could not be loaded ({described(error)}).")
    return ModelError(f"The {part} of {name} needs the package {found[0].lower()}; install it and try again.")
