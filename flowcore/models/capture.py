"""The one pass of a model that leaves a `Record`."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import torch

from flowcore.core.counting import counted
from flowcore.core.lock import MODEL_LOCK
from flowcore.core.progress import report
from flowcore.engine.network import as_array
from flowcore.errors import FlowcoreError, InputError, ModelError, RunFailure, located
from flowcore.models import gradients, inspection, kernels, lengths, memory
from flowcore.models.generation import ANSWER
from flowcore.models.probe import Model, Probe
from flowcore.models.reduction import AttentionReducer, Block
from flowcore.models.request import INPUT_NAMES, ModelInput, OutputChoice
from flowcore.record import Attention, Record

NO_GRADIENT = "This model gives no usable gradient through its attention, so its evidence has no routes."
# Half precision misses a row's sum by less than this.
ROW_SUM_SLACK = 0.02


@contextmanager
def model_in_use(model: Model) -> Iterator[None]:
    """Every use of a shared model or its tokenizer happens inside this. It is not re-entrant."""
    if model.is_changed():
        raise ModelError(
            f"The weights of {model.name} have changed since it was handed over; pass it in again."
        )
    try:
        with (
            MODEL_LOCK.hold(),
            memory.out_of_memory_explained(),
            kernels.none_fetched(),
            kernels.full_precision(),
            torch.inference_mode(False),
        ):
            if model.module.device.type == "meta":
                raise ModelError(
                    f"The weights of {model.name} are not in memory; load it again, or press Explain."
                )
            yield
    except FlowcoreError:
        raise
    except Exception as error:  # Each architecture fails in its own way.
        raise RunFailure(f"{model.name} failed when it was run ({located(error)}).") from error


def prepare(model: Model, given: ModelInput) -> Probe:
    family = (given.image is None and model.family.without_picture) or model.family
    signature, subject = family.signature, f"{model.name} is {model.family.description}"
    named = [name for name, value in vars(given).items() if value is not None]
    needs = " and ".join(INPUT_NAMES[name] for name in signature.needs)
    if (
        "image" in named
        and "image" not in signature.takes
        and "vision_config" in model.module.config.sub_configs
    ):
        raise InputError(
            f"flowcore has no adapter for the way that {model.name} reads a picture; give it a text alone."
        )
    if wrong := [INPUT_NAMES.get(name, name) for name in named if name not in signature.takes]:
        raise InputError(f"{subject} and cannot use {wrong[0]}; give it {needs} alone.")
    if missing := [INPUT_NAMES[name] for name in signature.needs if name not in named]:
        raise InputError(f"{subject} and needs {needs}; add {missing[0]}.")
    if given.thinking is not None and not model.can_think:
        raise InputError(f"{model.name} has no thinking to turn on or off; leave that out.")
    probe = family(model)
    probe.may_truncate = bool(given.truncate)
    with model_in_use(model), torch.no_grad():
        probe.read(given)
    return probe


def capture(prepared: Probe, choice: OutputChoice) -> tuple[Record, Probe]:
    """The record, and a copy of the probe that is set to the chosen output."""
    step = prepared.first_step if choice.step is None else choice.step
    if not (isinstance(step, Integral) and 0 <= int(step) < prepared.steps):
        raise InputError(f"There is no step {step!r} here; choose from 0 to {prepared.steps - 1}.")
    probe, choice = copy.copy(prepared), choice._replace(step=(step := int(step)))
    with model_in_use(probe.model):
        report("Running the model")
        probe.select(choice)
        memory.require_room_to_explain(probe.module, len(probe.tokens))
        traced = gradients.forward(probe, np.ones(len(probe.tokens), bool), rules=True)
        outputs, blocks = traced.outputs[0].detach(), inspection.checked_blocks(probe, traced)
        probe.select_output(outputs, choice)
        attention = _reduce(probe, blocks, traced.attention)
        answer = probe.head.answer(outputs) if probe.head else None
        found = gradients.backward(probe, traced) if probe.head else None
        del traced
        require_finite(probe, [answer.output if answer else 0])
        no_flow = inspection.why_no_flow(probe, blocks, outputs)
        if answer and probe.measures_readout:
            is_read = found.edges.read_tokens() if found and not no_flow else inspection.read_states(probe)
            if is_read.any():
                probe.set_readout(is_read)
    if no_flow:
        if not (answer or probe.forced):
            raise ModelError(f"{no_flow} It also gives no answer to measure here; choose another model.")
        names = tuple(f"Attention {at + 1}" for at in range(len(blocks)))
        attention = replace(attention, layer_names=names, has_sink=False)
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
        step,
        probe.picture,
        probe.forecast,
        (*_notes(probe, attention), *probe.notes, *probe.model.notes),
        probe.model.precision,
        probe.quoted,
        probe.outputs,
        probe.forced,
        no_flow,
        probe.apart and answer is not None,
        probe.dropped,
    ), probe


def _reduce(probe: Probe, blocks: Sequence[Block], maps: Sequence[torch.Tensor]) -> Attention:
    reducer = AttentionReducer(blocks, max(weights.shape[1] for weights in maps), len(probe.tokens))
    lowest, sums = 0.0, []
    for layer, weights in enumerate(maps):
        reducer.add(layer, array := as_array(weights[0]))
        lowest = min(lowest, array.min())
        sums += [(rows := array.sum(axis=2)).min(), rows.max()]
    require_finite(probe, sums)
    if lowest < 0 or max(sums) > 1 + ROW_SUM_SLACK:
        raise ModelError(
            f"{probe.model.name} returns scores that are not attention weights; choose another model."
        )
    return replace(reducer.result(), has_sink=bool(min(sums) < 1 - ROW_SUM_SLACK))


def _notes(probe: Probe, attention: Attention) -> Iterator[str]:
    if probe.dropped:
        end = "beginning" if probe.model.tokenizer.truncation_side == "left" else "end"
        yield (
            f"This explains a shortened text. {counted(probe.dropped, 'token')} "
            f"at its {end} did not fit within {lengths.limit(probe.model):,}, "
            f"and the model never saw that part.{_last_words(probe) * (end == 'end')}"
        )
    if attention.has_sink:
        rows = attention.mean.sum(axis=2)
        share = 1 - (rows if attention.idle is None else rows[~attention.idle]).mean()
        yield (
            f"{share:.0%} of this model's attention goes to its sink, which is no token. "
            "Flow and rollout leave that share out, rather than spread it over the tokens."
        )


def _last_words(probe: Probe) -> str:
    """Nothing for a pair of texts, either of which may have been cut."""
    typed = [token for token in probe.tokens if token.kind == "text" and token.part != ANSWER]
    words = " ".join("".join(token.text for token in typed).split()[-5:])[-40:]
    return f" What it saw ends with “…{words}”." * (len({token.part for token in typed}) == 1)


def require_finite(probe: Probe, values: Any) -> None:
    if not np.isfinite(values).all():
        raise ModelError(f"{probe.model.name} overflowed on this input; load it in float32.")
