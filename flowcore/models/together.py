"""Reruns of several inputs in the same batches. One short text's own are too small to keep the cores busy.

Measuring evidence is a chain of small requests, each chosen from the answers so far. So each input gets a
thread, which only serves to pause it: one runs at a time, until all are waiting for the model. Their cases
are then run together. Only cases of equal length meet, so nothing is padded.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from flowcore.core.progress import report, silenced
from flowcore.errors import FlowcoreError
from flowcore.models import batching, kernels
from flowcore.models.capture import model_in_use
from flowcore.models.probe import Model

Found = TypeVar("Found")


class Cases(NamedTuple):
    """Of one length."""

    inputs: dict[str, torch.Tensor]
    is_read: np.ndarray | None = None
    """[case, token]: those whose last states the head reads. Without it, no shortcut is taken."""
    layers: int = -1


class Abandoned(BaseException):
    """Ends a thread whose group was interrupted. No handler of a row's failures catches it."""


class Turn:
    """One input's work, in its thread."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self.asked: SimpleQueue[list[Cases] | None] = SimpleQueue()
        self.told: SimpleQueue[Any] = SimpleQueue()
        self.result: Any = None
        self.error: BaseException | None = None
        self.thread = threading.Thread(target=copy_context().run, args=(self._run, work))

    def _run(self, work: Callable[[], Any]) -> None:
        _turn.set(self)
        try:
            with silenced():
                self.result = work()
        except BaseException as error:  # raised again in the caller's thread
            self.error = error
        self.asked.put(None)


_turn: ContextVar[Turn | None] = ContextVar("turn", default=None)


def is_offered() -> bool:
    return _turn.get() is not None


def outputs(cases: list[Cases]) -> list[torch.Tensor] | None:
    """Wait for the others, and give the logits. None if the batches failed, perhaps for another input."""
    turn = _turn.get()
    assert turn is not None
    turn.asked.put(cases)
    if (found := turn.told.get()) is Abandoned:
        raise Abandoned
    return found


def side_by_side(model: Model, works: Sequence[Callable[[], Found]]) -> list[Found]:
    if len(works) == 1:
        return [works[0]()]
    turns, waiting = list(map(Turn, works)), dict[Turn, list[Cases]]()

    def wait_for(turn: Turn) -> None:
        if (cases := turn.asked.get()) is not None:
            waiting[turn] = cases
        elif turn.error:
            raise turn.error

    try:
        for turn in turns:
            turn.thread.start()
            wait_for(turn)
        while waiting:
            asked, found = waiting.copy(), None
            waiting.clear()
            with suppress(FlowcoreError):
                found = iter(logits(model, [one for cases in asked.values() for one in cases]))
            for turn, cases in asked.items():
                turn.told.put(found and [next(found) for _ in cases])
                wait_for(turn)
    finally:
        for turn in turns:
            turn.told.put(Abandoned)
        for turn in turns:
            if turn.thread.is_alive():
                turn.thread.join()
    return [turn.result for turn in turns]


def logits(model: Model, asked: Sequence[Cases]) -> list[torch.Tensor]:
    """[case, class] for each of `asked`."""
    every = [(one, case) for one in asked for case in range(len(one.inputs["input_ids"]))]
    lengths = np.array([one.inputs["input_ids"].shape[1] for one, _ in every])
    keys = [(length, one.layers, *one.inputs) for length, (one, _) in zip(lengths, every, strict=True)]
    found: dict[int, torch.Tensor] = {}
    for batch in batching.batches(lengths, keys):
        report("Running the model", len(found) / len(every))
        cases, first = [every[at] for at in batch], every[batch[0]][0]
        inputs = {name: torch.stack([one.inputs[name][case] for one, case in cases]) for name in first.inputs}
        with model_in_use(model), torch.no_grad(), ExitStack() as stack:
            last_rows = None
            if reads := [one.is_read[case] for one, case in cases if one.is_read is not None]:
                last_rows = batching.only_read(np.array(reads), np.ones_like(reads), model.module.device)
                stack.enter_context(kernels.fused_attention(model.module))
            stack.enter_context(kernels.Kernels(None, first.layers, last_rows))
            found.update(zip(batch, model.module(**inputs, output_attentions=False).logits, strict=True))
    in_order = (found[at] for at in range(len(every)))
    return [torch.stack([next(in_order) for _ in one.inputs["input_ids"]]) for one in asked]
