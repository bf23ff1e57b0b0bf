"""Which adapter, and which transformers class, serves a model's configuration."""

import inspect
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

# By the arguments of a model's `forward`. Without the first kind a model runs, but not as it was trained.
BESIDE_WORDS = {
    "bbox": "a page's layout",
    "xpath_tags_seq": "a web page's structure",
    "visual_feats": "a list of a picture's regions",
}
OTHER_INPUTS = {"pixel_values": "a picture", "state": "a robot's state"}
ONLY_WITH_A_PICTURE = ("idefics", "kosmos-2", "paligemma")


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
    return hasattr(config, "patch_size") and hasattr(config, "num_channels")


def _classifies_photos(config: Any) -> bool:
    tower = getattr(config, "vision_config", None) if _has_two_towers(config) else config
    return _is_vit(tower) and "ForImageClassification" in _architecture(config)


def _classifies_text(config: Any) -> bool:
    return _architecture(config).endswith("ForSequenceClassification")


def _entails(config: Any) -> bool:
    names = [str(name).lower() for name in (config.id2label or {}).values()]
    return _classifies_text(config) and len(names) > 1 and any(name.startswith("entail") for name in names)


def _has_two_towers(config: Any) -> bool:
    return config.model_type in modeling_auto.MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING_NAMES


def _matches_photos(config: Any) -> bool:
    return (
        _has_two_towers(config)
        and _named("Model")(config)
        and _is_vit(getattr(config, "vision_config", None))
    )


def _reads_photos(config: Any) -> bool:
    known = modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES.get(config.model_type)
    return (
        _architecture(config) == known
        and not config.is_encoder_decoder
        and getattr(transformers, known).can_generate()
    )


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
    Family(MaskedLanguageModel, "AutoModelForMaskedLM", _fills_masks),
    Family(EncoderDecoder, "AutoModelForSeq2SeqLM", _is_seq2seq),
    Family(LanguageModel, "", _reads_photos),
    Family(LanguageModel, "AutoModelForCausalLM", _is_decoder),
    Family(VisionModel, "AutoModel", lambda c: _is_vit(c) and type(c) in modeling_auto.MODEL_MAPPING),
    Family(TextProbe, "AutoModel", _is_encoder),
)


def _other_input(config: Any, family: Family) -> str:
    if hasattr(config, "num_frames"):
        return "a video"
    if config.model_type in ONLY_WITH_A_PICTURE:
        return OTHER_INPUTS["pixel_values"]
    forward = getattr(getattr(transformers, _architecture(config), None), "forward", None)
    taken = inspect.signature(forward).parameters if forward else {}
    given = "pixel_values" if "image" in family.adapter.signature.needs else ""
    needed = [
        name
        for name, one in taken.items()
        if name in BESIDE_WORDS or (name in OTHER_INPUTS and one.default is one.empty)
    ]
    return next(((OTHER_INPUTS | BESIDE_WORDS)[name] for name in needed if name != given), "")


def family_of(name: str, config: Any, embeds: bool = False) -> tuple[type[Probe], Any]:
    """The adapter, and the class whose `from_pretrained` loads the weights.

    `embeds` says that the model comes with a way to pool its tokens into one vector.
    """
    family, named = next((family for family in FAMILIES if family.fits(config)), None), _architecture(config)
    if config.model_type.startswith("timm"):
        reason = "is a timm model, and timm never returns attention weights"
    elif hasattr(config, "window_size") and hasattr(config, "depths"):
        reason = "attends within windows and merges its patches, so no token runs through all layers"
    elif hasattr(config, "num_latents"):
        reason = "reads its input into a few latent tokens, so no token runs through all layers"
    elif hasattr(config, "canvas_length"):
        reason = "writes by diffusion, and not one token at a time"
    elif "AssistantFor" in named:
        reason = "only drafts tokens from another model's states"
    elif hasattr(config, "chronos_config") and not named.startswith("ChronosBolt"):
        reason = "is not a Chronos-Bolt model, the one kind of forecaster that flowcore loads"
    elif not config.sub_configs and not any("head" in setting for setting in config.to_dict()):
        reason = "has no attention layers, so there is no attention flow to trace"
    elif embeds:
        # The checkpoint of a T5 embedder holds its encoder alone.
        is_bare = named.endswith(("EncoderModel", "TextModel"))
        return Embedder, getattr(transformers, named if is_bare else "AutoModel")
    elif family is None:
        reason = f"is a {named or config.model_type}, which flowcore has no adapter for"
    elif other := _other_input(config, family):
        reason = f"also needs {other}, and flowcore has no adapter that gives it one"
    elif family.adapter is Forecaster:
        from chronos.chronos_bolt import ChronosBoltModelForForecasting

        return Forecaster, ChronosBoltModelForForecasting
    else:
        return family.adapter, getattr(transformers, family.loader or named, transformers.AutoModel)
    raise ModelError(f"{name} {reason}; choose another model, or load its attention as a .npy file.")
