"""Which adapter, and which transformers class, serves a model's configuration."""

from collections.abc import Callable
from typing import Any, NamedTuple

import transformers
from transformers.models.auto import modeling_auto

from flowcore.errors import ModelError
from flowcore.models import vision_language
from flowcore.models.forecasting import Forecaster
from flowcore.models.generation import EncoderDecoder, LanguageModel
from flowcore.models.probe import Probe
from flowcore.models.text import MaskedLanguageModel, QuestionAnswerer, TextClassifier, TextProbe
from flowcore.models.vision import VisionModel


class Family(NamedTuple):
    fits: Callable[[Any], bool]
    adapter: type[Probe]
    loader: str
    """A class in transformers; empty for the one that the checkpoint names."""


def _architecture(config: Any) -> str:
    return (config.architectures or [""])[0]


def _named(*endings: str) -> Callable[[Any], bool]:
    return lambda config: not config.is_encoder_decoder and _architecture(config).endswith(endings)


def _is_vit(config: Any) -> bool:
    return isinstance(getattr(config, "patch_size", None), int) and hasattr(config, "num_channels")


def _writes_from_text(config: Any) -> bool:
    return (
        config.is_encoder_decoder
        and config.model_type in modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
    )


def _is_text_encoder(config: Any) -> bool:
    return (
        config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not config.is_encoder_decoder
    )


def _is_decoder(config: Any) -> bool:
    return config.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and _named(
        "CausalLM", "LMHeadModel"
    )(config)


# The first that fits is taken.
FAMILIES = (
    Family(lambda c: _architecture(c).startswith("ChronosBolt"), Forecaster, ""),
    Family(
        lambda c: c.model_type in vision_language.MODEL_TYPES,
        vision_language.VisionLanguageModel,
        "AutoModelForImageTextToText",
    ),
    Family(lambda c: _is_vit(c) and "ForImageClassification" in _architecture(c), VisionModel, ""),
    Family(_is_vit, VisionModel, "AutoModel"),
    Family(_named("ForSequenceClassification"), TextClassifier, "AutoModelForSequenceClassification"),
    Family(_named("ForQuestionAnswering"), QuestionAnswerer, "AutoModelForQuestionAnswering"),
    Family(
        lambda c: _is_text_encoder(c) and _named("ForMaskedLM", "ForPreTraining")(c),
        MaskedLanguageModel,
        "AutoModelForMaskedLM",
    ),
    Family(
        lambda c: _writes_from_text(c) and "Classification" not in _architecture(c),
        EncoderDecoder,
        "AutoModelForSeq2SeqLM",
    ),
    Family(_is_decoder, LanguageModel, "AutoModelForCausalLM"),
    Family(_is_text_encoder, TextProbe, "AutoModel"),
)


def family_of(name: str, config: Any) -> tuple[type[Probe], Any]:
    """The adapter, and the class whose `from_pretrained` loads the weights."""
    family = next((family for family in FAMILIES if family.fits(config)), None)
    reason = _unsupported(config) or (
        ""
        if family
        else f"is a {_architecture(config) or config.model_type}, which flowcore has no adapter for"
    )
    if reason or family is None:
        raise ModelError(f"{name} {reason}; choose another model, or load its attention as a .npy file.")
    if family.adapter is Forecaster:
        from chronos.chronos_bolt import ChronosBoltModelForForecasting

        return Forecaster, ChronosBoltModelForForecasting
    return family.adapter, getattr(
        transformers, family.loader or _architecture(config), transformers.AutoModel
    )


def _unsupported(config: Any) -> str:
    if hasattr(config, "window_size") and hasattr(config, "depths"):
        return (
            "attends within windows and merges its patches between stages, "
            "so no token runs through all layers"
        )
    if hasattr(config, "chronos_config") and not _architecture(config).startswith("ChronosBolt"):
        return "is not a Chronos-Bolt model, the one kind of forecaster that flowcore loads"
    if not hasattr(config.get_text_config(), "num_attention_heads") and not config.sub_configs:
        return "has no attention layers, so there is no attention flow to trace"
    return ""
