"""Which adapter, and which transformers class, serves a model's configuration."""

from collections.abc import Callable
from typing import Any, NamedTuple

import transformers
from transformers.models.auto import modeling_auto

from flowcore.errors import ModelError
from flowcore.models.classifying import EntailmentClassifier, TextClassifier
from flowcore.models.forecasting import Forecaster
from flowcore.models.generation import EncoderDecoder, LanguageModel
from flowcore.models.probe import Probe
from flowcore.models.similarity import Embedder, PhotoMatcher
from flowcore.models.tagging import Tagger
from flowcore.models.text import MaskedLanguageModel, QuestionAnswerer, TextProbe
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
    has_patches = hasattr(config, "patch_size") and hasattr(config, "num_channels")
    return has_patches and not hasattr(config, "vocab_size")


def _classifies_photos(config: Any) -> bool:
    return _is_vit(getattr(config, "vision_config", config)) and "ForImageClassification" in _architecture(
        config
    )


def _classifies_text(config: Any) -> bool:
    return _architecture(config).endswith("ForSequenceClassification")


def _entails(config: Any) -> bool:
    names = [str(name).lower() for name in config.id2label.values()]
    return _classifies_text(config) and len(names) > 1 and any(name.startswith("entail") for name in names)


def _matches_photos(config: Any) -> bool:
    is_known = config.model_type in modeling_auto.MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING_NAMES
    return is_known and _named("Model")(config) and _is_vit(getattr(config, "vision_config", None))


def _reads_photos(config: Any) -> bool:
    known = modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES.get(config.model_type)
    return _architecture(config) == known and not config.is_encoder_decoder


def _is_seq2seq(config: Any) -> bool:
    is_known = config.model_type in modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
    has_other_head = _architecture(config).endswith(("Classification", "QuestionAnswering"))
    return is_known and config.is_encoder_decoder and not has_other_head


def _is_encoder(config: Any) -> bool:
    return config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and _named("")(config)


def _fills_masks(config: Any) -> bool:
    known = modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES.get(config.model_type, "ForMaskedLM")
    return (
        _is_encoder(config)
        and _named(known, "ForPreTraining")(config)
        and not getattr(config, "causal", False)
    )


def _is_decoder(config: Any) -> bool:
    known = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(config.model_type)
    return known is not None and _named(known, "CausalLM", "LMHeadModel")(config)


# The first that fits is taken.
FAMILIES = (
    Family(Forecaster, "", lambda c: _architecture(c).startswith("ChronosBolt")),
    Family(VisionModel, "", _classifies_photos),
    Family(EntailmentClassifier, "AutoModelForSequenceClassification", _entails),
    Family(TextClassifier, "AutoModelForSequenceClassification", _classifies_text),
    Family(
        Tagger,
        "AutoModelForTokenClassification",
        lambda c: _architecture(c).endswith("ForTokenClassification"),
    ),
    Family(
        QuestionAnswerer, "AutoModelForQuestionAnswering", _named("ForQuestionAnswering", "AnsweringSimple")
    ),
    Family(
        VisionLanguageModel,
        "AutoModelForImageTextToText",
        lambda c: c.model_type in MODEL_TYPES and _reads_photos(c),
    ),
    Family(PhotoMatcher, "", _matches_photos),
    Family(VisionModel, "AutoModel", _is_vit),
    Family(MaskedLanguageModel, "AutoModelForMaskedLM", _fills_masks),
    Family(EncoderDecoder, "AutoModelForSeq2SeqLM", _is_seq2seq),
    Family(LanguageModel, "AutoModelForImageTextToText", _reads_photos),
    Family(LanguageModel, "AutoModelForCausalLM", _is_decoder),
    Family(TextProbe, "AutoModel", _is_encoder),
)


def family_of(name: str, config: Any, embeds: bool = False) -> tuple[type[Probe], Any]:
    """The adapter, and the class whose `from_pretrained` loads the weights.

    `embeds` says that the model comes with a way to pool its tokens into one vector.
    """
    family, named = next((family for family in FAMILIES if family.fits(config)), None), _architecture(config)
    if config.model_type.startswith("timm"):
        reason = "is a timm model, and timm never returns attention weights"
    elif hasattr(config, "window_size") and hasattr(config, "depths"):
        reason = "attends within windows and merges its patches, so no token runs through all layers"
    elif hasattr(config, "chronos_config") and not named.startswith("ChronosBolt"):
        reason = "is not a Chronos-Bolt model, the one kind of forecaster that flowcore loads"
    elif not config.sub_configs and not any("head" in setting for setting in config.to_dict()):
        reason = "has no attention layers, so there is no attention flow to trace"
    elif embeds:
        is_stack = config.model_type in modeling_auto.MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES
        return Embedder, transformers.AutoModelForTextEncoding if is_stack else transformers.AutoModel
    elif family is None:
        reason = f"is a {named or config.model_type}, which flowcore has no adapter for"
    elif family.adapter is Forecaster:
        from chronos.chronos_bolt import ChronosBoltModelForForecasting

        return Forecaster, ChronosBoltModelForForecasting
    else:
        return family.adapter, getattr(transformers, family.loader or named, transformers.AutoModel)
    raise ModelError(f"{name} {reason}; choose another model, or load its attention as a .npy file.")
