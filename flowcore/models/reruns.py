"""One input and one output of a loaded model, rerun with parts removed. No case is run twice.

Larger jobs take shortcuts: fused attention, a decoder's shared prefixes, and a last layer for the read
tokens only. They are used only if they reproduce the whole input's output.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import torch

from flowcore.core.progress import report
from flowcore.engine.network import as_array
from flowcore.errors import ModelError
from flowcore.models import batching, fading, gates, gradients, kernels, together
from flowcore.models.capture import capture, model_in_use, require_finite
from flowcore.models.probe import Probe
from flowcore.models.request import OutputChoice
from flowcore.models.similarity import Comparer
from flowcore.record import Answer

# Fewer reruns than this would not repay the pass that tests the shortcuts.
FEWEST_FOR_SHORTCUTS = 8
# How far the whole input's output may move, as a share of a noticeable change.
TOLERANCE = 0.002


class Reruns:
    """`removed` is [case, token] throughout. `hide` masks text from attention instead of deleting it."""

    def __init__(self, prepared: Probe, choice: OutputChoice) -> None:
        self._prepared = prepared
        self.record, self.probe = capture(prepared, choice)
        self.blocks = self.probe.blocks(self.record.layers)
        self._known: dict[tuple[bytes, bool], Answer] = {}
        if self.record.answer:
            self._known[_key(np.zeros(len(self.record.tokens), bool), False)] = self.record.answer

    def ask(self, choice: OutputChoice) -> Self:
        """Run the model on the same input for another output."""
        return type(self)(self._prepared, choice)

    @cached_property
    def cost(self) -> float:
        """About how many multiplications one pass takes."""
        layers = self.probe.rerun_layers()
        tables = {id(part.weight) for part in layers.modules() if isinstance(part, torch.nn.Embedding)}
        weights = sum(weight.numel() for weight in layers.parameters() if id(weight) not in tables)
        return float(max(weights, 1) * len(self.probe.tokens) * self.probe.passes)

    def guides(self, removed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With patches removed: the outputs [case], and `Relevance.guides` as [case, guide, token]."""
        outputs, found = [], []
        for done, row in enumerate(removed):
            report(f"Taking gradients with parts removed: {done} of {len(removed)}", done / len(removed))
            with model_in_use(self.probe.model):
                traced = gradients.forward(self.probe, ~row, rules=True)
                outputs.append(self._read(traced.outputs.detach())[0].output)
                slopes = gradients.backward(self.probe, traced)
            found.append(gradients.guides(self.probe, slopes) if slopes else np.zeros((3, len(row))))
        return np.array(outputs), np.array(found)

    def integrated_gradients(self, steps: int) -> np.ndarray:
        total = np.zeros(len(self.probe.tokens))
        for done, (node, weight) in enumerate(zip(*np.polynomial.legendre.leggauss(steps), strict=True)):
            report(f"Integrating gradients: step {done + 1} of {steps}", done / steps)
            with model_in_use(self.probe.model):
                total += weight / 2 * gradients.along_the_path(self.probe, self.blocks, (node + 1) / 2)
        return total

    @cached_property
    def attention_gradients(self) -> tuple[np.ndarray, np.ndarray]:
        """Gradient rollout, and the column sums of attention × gradient."""
        with model_in_use(self.probe.model):
            whole = np.ones(len(self.probe.tokens), bool)
            found = gradients.backward(self.probe, gradients.forward(self.probe, whole, rules=False))
        if found is None:
            return np.zeros(len(whole)), np.zeros(len(whole))
        return found.edges.rollout(self.probe.readout), found.edges.column_sums()

    @property
    def is_read(self) -> np.ndarray:
        """[token]: those whose last states the output reads."""
        return self.probe.read_tokens(np.ones((1, len(self.probe.tokens)), bool))[0]

    def vectors(self, side: int, removed: np.ndarray) -> np.ndarray:
        """[case, width]: one of two inputs that are encoded apart, scaled to length 1."""
        probe, found = cast(Comparer, self.probe), dict[int, np.ndarray]()
        keys = [probe.batch_key(~row) for row in removed]
        for batch in batching.batches(np.full(len(removed), len(probe.tokens[probe.sides[side]])), keys):
            report("Finding which parts match", (side + len(found) / len(removed)) / 2)
            with model_in_use(probe.model), torch.no_grad(), kernels.Kernels():
                vectors = probe.vectors(side, torch.as_tensor(~removed[batch], device=probe.module.device))
            found.update(zip(batch, as_array(vectors), strict=True))
        return np.array([found[case] for case in range(len(removed))], float)

    def equal_batches(self, cases: int) -> list[slice]:
        """For cases that each hold the whole input."""
        size = max(1, self.probe.takes_batches * batching.TOKENS_PER_BATCH // len(self.probe.tokens))
        return [slice(start, start + size) for start in range(0, cases, size)]

    def slopes(self, log_gates: np.ndarray) -> fading.Slopes | None:
        with model_in_use(self.probe.model):
            return fading.slopes(self.probe, self.blocks, log_gates)

    def carry(self, at: fading.Slopes, opening: np.ndarray, edges: np.ndarray) -> np.ndarray | None:
        with model_in_use(self.probe.model):
            return fading.carry(self.probe, self.blocks, at, opening, edges)

    def blocked(self, cases: Sequence[np.ndarray]) -> list[Answer]:
        """The answer with each case's attention edges, [edge, (layer, query, key)], blocked in every head."""
        whole = self.probe.keep_all()
        answers = []
        for done, edges in enumerate(cases):
            report("Rerunning the model with connections cut", done / len(cases))
            blocking = gates.Blocking(self.blocks, edges)
            with model_in_use(self.probe.model), torch.no_grad():
                with kernels.Kernels(), blocking:
                    outputs = self.probe.run(whole).outputs
                answers += self._read(outputs)
            if not blocking.saw_every_layer:
                raise ModelError(f"{self.record.model} attends in a way of its own, which cannot be cut.")
        require_finite(self.probe, [answer.output for answer in answers])
        return answers

    @cached_property
    def _may_take_shortcuts(self) -> bool:
        whole = self.record.answer
        assert whole is not None and whole.output is not None
        # In a decoder the whole input follows a shorter one, whose states it shares.
        removed = np.zeros(
            (1 + (self.record.causal and self.probe.takes_batches), len(self.probe.tokens)), bool
        )
        removed[:-1, self.record.content[-1:]] = True
        is_one_batch = len({self.probe.batch_key(~row) for row in removed}) == 1
        try:
            found = self._run(removed if is_one_batch else removed[-1:], hide=False, shortcuts=True)[-1]
        except ModelError:
            return False
        return abs((found.output or 0) - whole.output) <= TOLERANCE * whole.noticeable

    def outputs(self, removed: np.ndarray, hide: bool = False) -> np.ndarray:
        return np.array([answer.output for answer in self.answers(removed, hide)])

    def answers(self, removed: np.ndarray, hide: bool = False) -> list[Answer]:
        # With every token hidden, attention would have nowhere to go.
        keys = [_key(row, hide and row.any() and not row.all()) for row in removed]
        missing = {key: row for key, row in zip(keys, removed, strict=True) if key not in self._known}
        is_shared = together.is_offered() and not (hide or self.record.causal)
        is_many = len(missing) >= (1 if is_shared else FEWEST_FOR_SHORTCUTS)
        shortcuts = is_many and not hide and self._may_take_shortcuts
        names, rows, done = list(missing), np.array(list(missing.values())), 0
        lengths = np.array([self.probe.present(~row[None], key[1]).sum() for key, row in missing.items()])
        kinds = [(True,) if key[1] else (False, *self.probe.batch_key(~row)) for key, row in missing.items()]
        batches = list(batching.batches(lengths, kinds if self.probe.takes_batches else names))
        shared = self._shared([~rows[batch] for batch in batches]) if is_shared and shortcuts else None
        for at, batch in enumerate(batches):
            report(f"Rerunning the model with parts removed: {done} of {len(names)}", done / len(names))
            found = (
                self._read(shared[at]) if shared else self._run(rows[batch], names[batch[0]][1], shortcuts)
            )
            require_finite(self.probe, [answer.output for answer in found])
            self._known.update(zip((names[case] for case in batch), found, strict=True))
            done += len(batch)
        return [self._known[key] for key in keys]

    def _shared(self, keeps: list[np.ndarray]) -> list[torch.Tensor] | None:
        """The outputs of each batch, run beside those of other inputs. None if they must be run alone."""
        probe, cases = self.probe, []
        for keep in keeps:
            if not (inputs := probe.plain_inputs(torch.as_tensor(keep, device=probe.module.device))):
                return None
            is_read = np.ones(inputs["input_ids"].shape, bool)
            if self._saves_rows and keep.any():
                is_read = probe.read_tokens(keep)[keep].reshape(is_read.shape)
            cases.append(together.Cases(inputs, is_read, self.record.layers))
        return together.outputs(cases)

    @property
    def _saves_rows(self) -> bool:
        return self.record.attention.idle is None and self.probe.passes == 1 and not self.record.no_flow

    def _run(self, removed: np.ndarray, hide: bool, shortcuts: bool) -> list[Answer]:
        probe, keep, device = self.probe, ~removed, self.probe.module.device
        rows = last_rows = None
        if shortcuts and self._saves_rows:
            present = probe.present(keep, hide)
            last_rows = batching.only_read(probe.read_tokens(present), present, device)
            if self.record.causal and len(keep) > 1:
                rows = batching.shared_prefixes(keep, present, device)
        with model_in_use(self.probe.model), torch.no_grad():
            with ExitStack() as stack:
                if shortcuts:
                    stack.enter_context(kernels.fused_attention(probe.module))
                stack.enter_context(kernels.Kernels(rows, self.record.layers, last_rows))
                outputs = probe.run(torch.as_tensor(keep, device=device), hide=hide).outputs
            return self._read(outputs)

    def _read(self, outputs: torch.Tensor) -> list[Answer]:
        assert self.probe.head is not None
        return [self.probe.head.answer(case) for case in outputs]


def _key(removed: np.ndarray, hide: Any) -> tuple[bytes, bool]:
    return np.packbits(removed).tobytes(), bool(hide)
