"""PEFT adapters, such as LoRA: a few trained weights that are laid over a base model."""

import json
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from transformers.modeling_utils import load_state_dict

from flowcore.errors import ModelError
from flowcore.models import hub

HEADS = {
    "SEQ_CLS": "ForSequenceClassification",
    "TOKEN_CLS": "ForTokenClassification",
    "QUESTION_ANS": "ForQuestionAnswering",
}
# These do part of their work in PEFT's wrapper, outside the model whose attention is read.
OUTSIDE = ("XLORA", "POLY")


class Adapter:
    def __init__(self, name: str, folder: Path, is_local: bool) -> None:
        if find_spec("peft") is None:
            raise ModelError(f"{name} is a PEFT adapter; run `pip install 'flowcore[peft]'` to load it.")
        self.name, self.folder = name, folder
        self.settings = json.loads((folder / "adapter_config.json").read_bytes())
        require_supported(name, self.settings)
        if not (base := self.settings.get("base_model_name_or_path")):
            raise ModelError(
                f"{name} names no base model; set base_model_name_or_path in its adapter_config.json."
            )
        # An adapter from the Hub may not name a folder on this machine.
        self.base_is_local = is_local and Path(base).is_dir()
        self.base_name = Path(base).resolve().name if self.base_is_local else base
        try:
            self.base = Path(base) if self.base_is_local else hub.fetch_settings(base)
        except ModelError as error:
            raise ModelError(f"{name} is an adapter, and its base model is missing. {error}") from error

    def name_head(self, config: Any) -> None:
        """The base checkpoint may have another head than the one that the adapter was trained with."""
        trained = (self.settings.get("auto_mapping") or {}).get("base_model_class")
        if ending := HEADS.get(self.settings.get("task_type")) or trained:
            config.architectures = [ending]

    def size_head(self, config: Any) -> None:
        ends = (
            "classifier.weight",
            "classifier.out_proj.weight",
            "classification_head.out_proj.weight",
            "score.weight",
        )
        sizes = [
            len(weight)
            for key, weight in self._weights.items()
            if key.endswith(tuple(f".{end}" for end in ends))
        ]
        if sizes and sizes[-1] != config.num_labels:
            config.num_labels = sizes[-1]

    def supplied(self) -> set[str]:
        return {key.removeprefix("base_model.model.") for key in self._weights}

    def laid_over(self, module: Any) -> Any:
        from peft import PeftModel

        adapted = PeftModel.from_pretrained(module, self.folder, local_files_only=True).get_base_model()
        adapted.name_or_path = str(self.folder)
        return adapted

    @cached_property
    def _weights(self) -> dict[str, Any]:
        if not (files := [self.folder / kind for kind in hub.WEIGHTS[:2] if (self.folder / kind).is_file()]):
            raise ModelError(f"{self.name} has no adapter_model.safetensors; save the adapter again.")
        return load_state_dict(str(files[0]), map_location="meta")


def require_supported(name: str, settings: dict[str, Any]) -> None:
    if settings.get("num_virtual_tokens"):
        raise ModelError(
            f"{name} is a prompt-tuning adapter, whose learned tokens are no part of the input; "
            "use an adapter that changes weights, such as LoRA."
        )
    if settings.get("peft_type") in OUTSIDE or settings.get("alora_invocation_tokens"):
        raise ModelError(
            f"{name} is an adapter that switches itself on and off; use one that does not, such as LoRA."
        )
