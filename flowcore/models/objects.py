"""A model that its owner holds in memory. flowcore runs a twin, which shares its weights and nothing else."""

import copy
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import transformers

from flowcore.errors import InputError, ModelError
from flowcore.models import checkpoints, hub, peft_adapters, pooling
from flowcore.models.classifying import TextClassifier
from flowcore.models.families import family_of
from flowcore.models.probe import IN_MEMORY, Model, Probe
from flowcore.models.tagging import Tagger
from flowcore.models.text import TextProbe

TRIAL_TOKENS = 5
# The least share of a published model's embeddings that its own tokenizer uses.
FULL = 0.97
WRAPPERS = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)


def adopt(given: Any, tokenizer: Any = None, processor: Any = None) -> Model:
    """`given` is a transformers model or pipeline, a PEFT model, or a sentence-transformers model."""
    module = _unwrapped(given)
    name = _name(module)
    processor = processor or getattr(given, "image_processor", None) or getattr(given, "processor", None)
    if isinstance(processor, transformers.PreTrainedTokenizerBase):
        tokenizer, processor = tokenizer or processor, None
    tokenizer = copy.deepcopy(
        tokenizer or getattr(processor, "tokenizer", None) or getattr(given, "tokenizer", None)
    )
    if tokenizer is not None and isinstance(template := getattr(processor, "chat_template", None), str):
        tokenizer.chat_template = template
    image_processor = copy.deepcopy(getattr(processor, "image_processor", processor))

    twin, pooled = _twin(module), _pooling(name, given, module)
    family, _ = family_of(name, twin.config, pooled is not None)
    if family is TextProbe and twin.base_model is not twin:
        family, twin = _own_head(twin)
    family = (image_processor is None and family.without_picture) or family
    if "text" in family.signature.needs and not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        raise InputError(f"{name} reads text, so it needs its tokenizer; load it, and pass it as tokenizer=.")
    if "image" in family.signature.needs and image_processor is None:
        raise InputError(f"{name} reads pictures, so it needs its processor; pass it as processor=.")
    notes = _tokenizer_notes(name, twin, tokenizer) if "text" in family.signature.needs else ()
    versions = _versions(twin)
    return Model(
        name,
        IN_MEMORY,
        family,
        twin,
        tokenizer,
        image_processor,
        pooled,
        notes,
        is_changed=lambda: _versions(twin) != versions,
    )


def _unwrapped(given: Any) -> Any:
    module = given
    while not isinstance(module, transformers.PreTrainedModel):
        if hasattr(module, "_orig_mod"):  # compiled
            module = module._orig_mod
        elif isinstance(module, WRAPPERS):
            module = module.module
        elif _is_sentence_transformer(module):
            module = module[0].auto_model
        elif hasattr(module, "get_base_model"):
            peft_adapters.require_supported(type(module).__name__, module.active_peft_config.to_dict())
            module = module.get_base_model()
        elif isinstance(module, transformers.Pipeline) or type(module).__name__.startswith("ChronosBolt"):
            module = module.model
        else:
            raise InputError(
                f"This {type(given).__name__} is not a transformers model or pipeline; give one of those, "
                "a model's id or its folder, or pass its attention to explain_attention."
            )
    return module


def _tokenizer_notes(name: str, module: Any, tokenizer: Any) -> tuple[str, ...]:
    rows = getattr(module.config.get_text_config(), "vocab_size", None) or len(tokenizer)
    sizes = f"The tokenizer has {len(tokenizer):,} tokens and {name} has {rows:,}"
    if tokenizer.vocab_size > rows:
        raise InputError(f"{sizes}; pass the tokenizer that the model was trained with.")
    # A model may have a few spare rows, or many if its owner means to add tokens.
    return (f"{sizes}. If it is another model's tokenizer, this answer is wrong.",) * (
        len(tokenizer) < FULL * rows
    )


def _own_head(twin: Any) -> tuple[type[Probe], Any]:
    """A head that no name describes is known by the shape of its logits. Otherwise it is left out."""
    ids, classes = (
        torch.zeros((1, TRIAL_TOKENS), dtype=torch.long, device=twin.device),
        twin.config.num_labels,
    )
    families = {(1, classes): TextClassifier, (1, TRIAL_TOKENS, classes): Tagger}
    if not hasattr(transformers, twin.config.architectures[0]):
        with suppress(Exception), torch.no_grad():  # The owner's code may want anything.
            output = twin(input_ids=ids, attention_mask=torch.ones_like(ids), output_attentions=True)
            return families[tuple(output.logits.shape)], twin
    return TextProbe, twin.base_model


def _is_sentence_transformer(given: Any) -> bool:
    return isinstance(given, torch.nn.Sequential) and len(given) > 0 and hasattr(given[0], "auto_model")


def _name(module: Any) -> str:
    """Never a path, since results are shared."""
    source = module.name_or_path
    is_id = hub.MODEL_ID.fullmatch(source) and not Path(source).exists()
    return (source if is_id else Path(source).name) or type(module).__name__


def _pooling(name: str, given: Any, module: Any) -> pooling.Pooling | None:
    if _is_sentence_transformer(given) and any(type(step).__name__ == "Pooling" for step in given):
        return pooling.pooling_of(name, given)
    if module.base_model is not module or not (source := module.name_or_path):
        return None
    # A bare encoder pools as its checkpoint says.
    if not Path(source).is_dir() and not (hub.MODEL_ID.fullmatch(source) and hub.whole_copy(source)):
        return None
    folder = Path(source) if Path(source).is_dir() else hub.fetch_settings(source)
    return pooling.read_pooling(name, folder) if pooling.is_embedder(folder) else None


def _twin(module: Any) -> Any:
    """Its modules and settings are its own, and its weights are frozen views of the original's."""
    shared: dict[int, Any] = {}
    for part in module.modules():
        hooks = [
            hook
            for name, held in vars(part).items()
            if name.endswith("_hooks") and isinstance(held, dict)
            for hook in held.values()
        ]
        kept = [value for value in (*vars(part).values(), *part._buffers.values()) if torch.is_tensor(value)]
        shared |= {id(value): value for value in (*hooks, getattr(part, "_hf_hook", None))}
        shared |= {id(value): _frozen(value) for value in kept}
    for weight in module.parameters():
        # A quantised weight is of a class of its own, and is frozen already.
        is_plain = type(weight) is torch.nn.Parameter
        shared[id(weight)] = torch.nn.Parameter(_frozen(weight), requires_grad=False) if is_plain else weight
    try:
        twin = copy.deepcopy(module, shared).eval()
    except (TypeError, RuntimeError, copy.Error) as error:
        raise ModelError(
            f"{_name(module)} holds something that cannot be copied ({error}); save it, and give its folder."
        ) from error
    for part in twin.modules():
        if isinstance(config := vars(part).get("config"), transformers.PreTrainedConfig):
            checkpoints.make_explainable(config)
    # The configuration still names the head of the checkpoint that the model was started from.
    known = (
        kind for kind in type(module).__mro__ if kind.__module__.startswith(("transformers.", "chronos."))
    )
    named = next(known).__name__
    twin.config.architectures = [type(module).__name__ if named.endswith("PreTrainedModel") else named]
    return twin


def _frozen(tensor: torch.Tensor) -> torch.Tensor:
    with torch.inference_mode(False):
        return tensor.clone() if tensor.is_inference() else tensor.detach()


def _versions(module: Any) -> list[int]:
    """torch counts each change that is made to a tensor in place, through any of its views."""
    return [weight._version for weight in module.parameters()]
