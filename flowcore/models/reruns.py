"""One input and one question on a loaded model, rerun with parts removed. No case is run twice.

Larger jobs take shortcuts: fused attention, a decoder's shared prefixes, and a last layer for the read
tokens only. They are used only if they reproduce the whole input's output.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from flowcore.core.lock import MODEL_LOCK
from flowcore.core.progress import report
from flowcore.errors import ModelError
from flowcore.models import batching, gradients, kernels, memory
from flowcore.models.capture import capture
from flowcore.models.probe import Probe
from flowcore.models.request import OutputChoice
from flowcore.record import Answer, Record

# Fewer reruns than this would not repay the pass that tests the shortcuts.
FEWEST_FOR_SHORTCUTS = 8
# How far the whole input's output may move, as a share of a noticeable change.
TOLERANCE = 0.002


class Reruns:
    """The `Live` of `flowcore.query`."""

    def __init__(self, prepared: Probe, probe: Probe, record: Record) -> None:
        self.probe, self._prepared = probe, prepared
        self._whole, self._layers = record.answer, record.layers
        self._is_one_stack = record.attention.idle is None
        self._is_causal = record.causal and self._is_one_stack
        self._known: dict[tuple[bytes, bool], Answer] = {}
        if record.answer:
            self._known[_key(np.zeros(len(record.tokens), bool), False)] = record.answer

    @classmethod
    def start(cls, prepared: Probe, choice: OutputChoice) -> tuple[Record, Self]:
        record, probe = capture(prepared, choice)
        return record, cls(prepared, probe, record)

    def ask(self, choice: OutputChoice) -> tuple[Record, Self]:
        return self.start(self._prepared, choice)

    @cached_property
    def cost(self) -> float:
        layers = self.probe.rerun_layers()
        weights = sum(weight.numel() for weight in layers.parameters())
        tables = sum(
            {
                id(m.weight): m.weight.numel() for m in layers.modules() if isinstance(m, torch.nn.Embedding)
            }.values()
        )
        return float(max(weights - tables, 1) * len(self.probe.tokens))

    def guides(self, removed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs, found = [], []
        for done, row in enumerate(removed):
            report(f"Taking gradients with parts removed: {done} of {len(removed)}", done / len(removed))
            with self._turn():
                traced = gradients.forward(self.probe, ~row, rules=True)
                outputs.append(self._read(traced.outputs.detach())[0].output)
                slopes = gradients.backward(self.probe, traced)
            found.append(gradients.guides(self.probe, slopes) if slopes else np.zeros((3, len(row))))
        return np.array(outputs), np.array(found)

    def attention_gradients(self) -> tuple[np.ndarray, np.ndarray]:
        return self._attention_gradients

    def integrated_gradients(self, steps: int) -> np.ndarray:
        total = np.zeros(len(self.probe.tokens))
        for done, (node, weight) in enumerate(zip(*np.polynomial.legendre.leggauss(steps), strict=True)):
            report(f"Integrating gradients: step {done + 1} of {steps}", done / steps)
            with self._turn():
                total += weight / 2 * gradients.along_the_path(self.probe, (node + 1) / 2)
        return total

    @cached_property
    def _attention_gradients(self) -> tuple[np.ndarray, np.ndarray]:
        with self._turn():
            whole = np.ones(len(self.probe.tokens), bool)
            found = gradients.backward(self.probe, gradients.forward(self.probe, whole, rules=False))
        if found is None:
            return np.zeros(len(whole)), np.zeros(len(whole))
        return found.edges.rollout(self.probe.readout), found.edges.column_sums()

    @cached_property
    def _may_take_shortcuts(self) -> bool:
        assert self._whole is not None and self._whole.output is not None
        [found] = self._run(np.zeros((1, len(self.probe.tokens)), bool), hide=False, shortcuts=True)
        return abs((found.output or 0) - self._whole.output) <= TOLERANCE * self._whole.noticeable

    def answers(self, removed: np.ndarray, hide: bool = False) -> list[Answer]:
        # With every token hidden, attention would have nowhere to go.
        keys = [_key(row, hide and row.any() and not row.all()) for row in removed]
        missing = {key: row for key, row in zip(keys, removed, strict=True) if key not in self._known}
        shortcuts = len(missing) >= FEWEST_FOR_SHORTCUTS and not hide and self._may_take_shortcuts
        names, rows, done = list(missing), np.array(list(missing.values())), 0
        lengths = np.array([self.probe.present(~row[None], key[1]).sum() for key, row in missing.items()])
        kinds = [(True,) if key[1] else (False, *self.probe.batch_key(~row)) for key, row in missing.items()]
        for batch in batching.batches(lengths, kinds.__getitem__):
            report(f"Rerunning the model with parts removed: {done} of {len(names)}", done / len(names))
            found = self._run(rows[batch], names[batch[0]][1], shortcuts)
            if not all(math.isfinite(answer.output or 0) for answer in found):
                raise ModelError(f"{self.probe.model.name} overflowed in a rerun; load it in float32.")
            self._known.update(zip((names[case] for case in batch), found, strict=True))
            done += len(batch)
        return [self._known[key] for key in keys]

    def _run(self, removed: np.ndarray, hide: bool, shortcuts: bool) -> list[Answer]:
        probe, keep, device = self.probe, ~removed, self.probe.module.device
        rows = last_rows = None
        if shortcuts and self._is_one_stack:
            present = probe.present(keep, hide)
            last_rows = batching.only_read(probe.read_tokens(present), present, device)
            if self._is_causal and len(keep) > 1:
                rows = batching.shared_prefixes(keep, present, device)
        with self._turn(), torch.no_grad():
            with ExitStack() as stack:
                if shortcuts:
                    stack.enter_context(kernels.fused_attention(probe.module))
                stack.enter_context(kernels.Kernels(rows, self._layers, last_rows))
                outputs = probe.run(torch.as_tensor(keep, device=device), hide=hide).outputs
            return self._read(outputs)

    def _read(self, outputs: torch.Tensor) -> list[Answer]:
        assert self.probe.head is not None
        return [self.probe.head.answer(case) for case in outputs]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with MODEL_LOCK.hold(), memory.out_of_memory_explained():
            yield


def _key(removed: np.ndarray, hide: Any) -> tuple[bytes, bool]:
    return np.packbits(removed).tobytes(), bool(hide)
