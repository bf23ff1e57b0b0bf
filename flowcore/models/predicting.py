"""A classifier's own answers for many inputs, with no explanation."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from flowcore.core.progress import report
from flowcore.errors import InputError, RunFailure
from flowcore.models import kernels, together
from flowcore.models.capture import model_in_use, prepare, require_finite
from flowcore.models.classes import class_names
from flowcore.models.classifying import TextClassifier
from flowcore.models.probe import Model, Probe
from flowcore.models.request import ModelInput, OutputChoice
from flowcore.models.vision import VisionModel, classifies


class Prediction(NamedTuple):
    label: str | None
    probability: float | None
    problem: str | None = None


def classes_of(model: Model) -> list[str]:
    """As its configuration names them. A model that is no classifier, or predicts a number, has none."""
    config, family = model.module.config, model.family
    is_classifier = issubclass(family, TextClassifier) or (
        issubclass(family, VisionModel) and classifies(model)
    )
    names = class_names(config.id2label) if is_classifier and config.problem_type != "regression" else []
    return names if len(names) > 1 else []


def takes_groups(model: Model) -> bool:
    """Whether it gains by sharing batches. A photo fills one by itself, and a decoder shares its prefixes."""
    return issubclass(model.family, TextClassifier) and not model.module.config.is_encoder_decoder


def predict(model: Model, inputs: Sequence[ModelInput]) -> list[Prediction]:
    """An input that cannot be read, or that the model fails on, gets a `problem`."""
    found: dict[int, Prediction] = {}
    waiting: dict[int, tuple[Probe, together.Cases]] = {}
    for at, given in enumerate(inputs):
        report("Running the model", at / len(inputs))
        try:
            probe = prepare(model, given)
            if plain := probe.plain_inputs(probe.keep_all()):
                waiting[at] = probe, together.Cases(plain)
                continue
            with model_in_use(model), torch.no_grad(), kernels.Kernels():
                probe.select(OutputChoice())
                outputs = probe.run(probe.keep_all()).outputs
            found[at] = _prediction(probe, outputs[0])
        except (InputError, RunFailure) as error:
            found[at] = Prediction(None, None, str(error))
    shared = together.logits(model, [cases for _, cases in waiting.values()])
    for (at, (probe, _)), outputs in zip(waiting.items(), shared, strict=True):
        found[at] = _prediction(probe, outputs[0])
    return [found[at] for at in range(len(inputs))]


def _prediction(probe: Probe, outputs: torch.Tensor) -> Prediction:
    assert probe.head is not None
    require_finite(probe, outputs.tolist())
    return Prediction(*probe.head.selecting(outputs, OutputChoice()).answer(outputs).candidates[0])
