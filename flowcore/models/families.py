"""Which adapter, and which transformers class, serves a model's configuration."""

from collections.abc import Callable
from typing import Any, NamedTuple

import transformers
from transformers.models.auto import modeling_auto

from flowcore.errors import ModelError
from flowcore.models.forecasting import Forecaster
from flowcore.models.generation import EncoderDecoder, LanguageModel
from flowcore.models.probe import Probe
from flowcore.models.text import MaskedLanguageModel, QuestionAnswerer, TextClassifier, TextProbe
from flowcore.models.vision import VisionModel
from flowcore.models.vision_language import MODEL_TYPES, VisionLanguageModel


class Family(NamedTuple):
    adapter: type[Probe]
    loader: str
    """A class in transformers; empty for the one that the checkpoint names."""
    fits: Callable[[Any], bool]
    """Given the model's configuration."""


def _architecture(config: Any) -> str:
    return (config.architectures or [""])[0]


def _named(*endings: str) -> Callable[[Any], bool]:
    return lambda config: not config.is_encoder_decoder and _architecture(config).endswith(endings)


def _is_vit(config: Any) -> bool:
    return isinstance(getattr(config, "patch_size", None), int) and hasattr(config, "num_channels")


def _is_seq2seq(config: Any) -> bool:
    is_known = config.model_type in modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
    return is_known and config.is_encoder_decoder and "Classification" not in _architecture(config)


def _is_encoder(config: Any) -> bool:
    return config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and _named("")(config)


def _fills_masks(config: Any) -> bool:
    return _is_encoder(config) and _named("ForMaskedLM", "ForPreTraining")(config)


def _is_decoder(config: Any) -> bool:
    is_known = config.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    return is_known and _named("CausalLM", "LMHeadModel")(config)


# The first that fits is taken.
FAMILIES = (
    Family(Forecaster, "", lambda c: _architecture(c).startswith("ChronosBolt")),
    Family(VisionLanguageModel, "AutoModelForImageTextToText", lambda c: c.model_type in MODEL_TYPES),
    Family(VisionModel, "", lambda c: _is_vit(c) and "ForImageClassification" in _architecture(c)),
    Family(VisionModel, "AutoModel", _is_vit),
    Family(TextClassifier, "AutoModelForSequenceClassification", _named("ForSequenceClassification")),
    Family(QuestionAnswerer, "AutoModelForQuestionAnswering", _named("ForQuestionAnswering")),
    Family(MaskedLanguageModel, "AutoModelForMaskedLM", _fills_masks),
    Family(EncoderDecoder, "AutoModelForSeq2SeqLM", _is_seq2seq),
    Family(LanguageModel, "AutoModelForCausalLM", _is_decoder),
    Family(TextProbe, "AutoModel", _is_encoder),
)


def family_of(name: str, config: Any) -> tuple[type[Probe], Any]:
    """The adapter, and the class whose `from_pretrained` loads the weights."""
    family, named = next((family for family in FAMILIES if family.fits(config)), None), _architecture(config)
    if hasattr(config, "window_size") and hasattr(config, "depths"):
        reason = "attends within windows and merges its patches, so no token runs through all layers"
    elif hasattr(config, "chronos_config") and not named.startswith("ChronosBolt"):
        reason = "is not a Chronos-Bolt model, the one kind of forecaster that flowcore loads"
    elif not hasattr(config.get_text_config(), "num_attention_heads") and not config.sub_configs:
        reason = "has no attention layers, so there is no attention flow to trace"
    elif family is None:
        reason = f"is a {named or config.model_type}, which flowcore has no adapter for"
    elif family.adapter is Forecaster:
        from chronos.chronos_bolt import ChronosBoltModelForForecasting

        return Forecaster, ChronosBoltModelForForecasting
    else:
        return family.adapter, getattr(transformers, family.loader or named, transformers.AutoModel)
    raise ModelError(f"{name} {reason}; choose another model, or load its attention as a .npy file.")
