"""The one pass of a model that leaves a `Record`."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from flowcore.core.lock import MODEL_LOCK
from flowcore.core.progress import report
from flowcore.engine.network import as_array
from flowcore.errors import InputError, ModelError
from flowcore.models import gradients, memory
from flowcore.models.probe import Model, Probe
from flowcore.models.reduction import AttentionReducer
from flowcore.models.request import INPUT_NAMES, ModelInput, OutputChoice
from flowcore.record import Attention, Record

NO_GRADIENT = "This model gives no usable gradient through its attention, so its evidence has no routes."


@contextmanager
def model_in_use() -> Iterator[None]:
    """Every use of a shared model or its tokenizer happens inside this. It is not re-entrant."""
    with MODEL_LOCK.hold(), memory.out_of_memory_explained():
        yield


def prepare(model: Model, given: ModelInput) -> Probe:
    signature, subject = model.family.signature, f"{model.name} is {model.family.description}"
    named = [name for name, value in vars(given).items() if value is not None]
    needs = " and ".join(INPUT_NAMES[name] for name in signature.needs)
    if wrong := [INPUT_NAMES.get(name, name) for name in named if name not in signature.takes]:
        raise InputError(f"{subject} and cannot use {wrong[0]}; give it {needs} alone.")
    if missing := [INPUT_NAMES[name] for name in signature.needs if name not in named]:
        raise InputError(f"{subject} and needs {needs}; add {missing[0]}.")
    probe = model.family(model)
    with model_in_use(), torch.no_grad():
        probe.read(given)
    return probe


def capture(prepared: Probe, choice: OutputChoice) -> tuple[Record, Probe]:
    """The record, and a copy of the probe that is set to the chosen output."""
    if not 0 <= choice.step < prepared.steps:
        raise InputError(f"There is no step {choice.step} here; choose from 0 to {prepared.steps - 1}.")
    probe = copy.copy(prepared)
    with model_in_use():
        report("Running the model")
        probe.select_step(choice.step)
        _require_room(probe)
        traced = gradients.forward(probe, np.ones(len(probe.tokens), bool), rules=True)
        outputs = traced.outputs[0].detach()
        probe.select_output(outputs, choice)
        attention = _reduce(probe, traced.attention)
        answer = probe.head.answer(outputs) if probe.head else None
        found = gradients.backward(probe, traced) if probe.head else None
    require_finite(probe, [answer.output if answer else 0])
    return Record(
        probe.model.name,
        probe.model.revision,
        tuple(probe.tokens),
        attention,
        probe.readout,
        answer,
        found.edges.result(gradients.guides(probe, found)) if found else None,
        "" if found else NO_GRADIENT if answer else probe.why_no_answer,
        probe.generated,
        choice.step,
        probe.picture,
        probe.forecast,
        probe.notes,
        str(probe.module.dtype).removeprefix("torch."),
        probe.quoted,
    ), probe


def _require_room(probe: Probe) -> None:
    config, count = probe.module.config.get_text_config(), len(probe.tokens)
    edges = getattr(config, "num_hidden_layers", 1) * count**2
    subject, way_out = f"Attention over {count:,} tokens", "shorten the input"
    heads = getattr(config, "num_attention_heads", 1) * (probe.module.dtype.itemsize + 4)
    memory.require(edges * heads, probe.module.device, subject, way_out)
    # Four single-precision arrays here, and four double-precision ones while solving.
    memory.require(edges * (4 * 4 + 4 * 8), torch.device("cpu"), subject, way_out)


def _reduce(probe: Probe, maps: Sequence[torch.Tensor]) -> Attention:
    blocks = probe.blocks(len(maps or ()))
    if not maps or [weights.shape[2:] for weights in maps] != [block.shape for block in blocks]:
        raise ModelError(
            f"{probe.model.name} does not return one attention map over all tokens in each layer, "
            "which flow needs; choose another model."
        )
    reducer = AttentionReducer(blocks, max(weights.shape[1] for weights in maps), len(probe.tokens))
    for layer, weights in enumerate(maps):
        reducer.add(layer, as_array(weights[0]))
    require_finite(probe, [reducer.peak.max()])
    return reducer.result()


def require_finite(probe: Probe, values: Any) -> None:
    if not np.isfinite(values).all():
        raise ModelError(f"{probe.model.name} overflowed on this input; load it in float32.")
