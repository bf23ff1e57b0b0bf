"""Test a signal by removing or doubling it, and running the rest of the model.

An edge's signal is the upstream write, projected onto the vectors that the downstream head selected.
A *local* edit changes only what that head's query or key reads. A *global* edit changes the write itself,
for every later component.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowcore.circuits.circuit import Circuit, Component, Edge, EdgeSide, TokenizedPrompt
from flowcore.circuits.decomposition import Decompositions
from flowcore.circuits.reports import Action, Intervention, Measurement, Scope
from flowcore.circuits.running import ForwardPass
from flowcore.circuits.signals import HeadScores
from flowcore.errors import InputError

_SIGNS = {"ablate": -1.0, "boost": 1.0}
# Edits replayed together: enough to keep the matrix products efficient, and the memory small.
_BATCH = 32


@dataclass(frozen=True)
class Channel:
    """What an edit acts on. With no writer, it is the whole signal, whoever wrote it."""

    writer: Component | None
    reader: Component
    side: EdgeSide

    @classmethod
    def of(cls, circuit: Circuit, edge: Edge) -> "Channel":
        return cls(circuit.node(edge.upstream), circuit.node(edge.downstream), edge.side)

    @property
    def position(self) -> int:
        return self.reader.source if self.side == "source" else self.reader.destination


class Experiment:
    """Edits to one recorded prompt."""

    def __init__(self, decompositions: Decompositions, run: ForwardPass, prompt: TokenizedPrompt) -> None:
        self._decompositions, self._run, self._prompt = decompositions, run, prompt
        self._recording = run.recording

    def intervene(
        self, channel: Channel, action: Action, scope: Scope, seed: int, draws: int
    ) -> Intervention:
        if action not in _SIGNS:
            raise InputError(f"{action!r} is not an action; choose 'ablate' or 'boost'.")
        if scope not in ("local", "global"):
            raise InputError(f"{scope!r} is not a scope; choose 'local' or 'global'.")
        if draws < 1 or seed < 0:
            raise InputError("The control needs at least one draw and a seed of 0 or more; raise them.")
        vectors, signals = self._signals(channel, np.random.default_rng(seed), draws)
        # The unedited run shares the batch, so that rounding cannot pass for an effect.
        shifts = _SIGNS[action] * np.vstack([np.zeros_like(signals[0]), signals])
        before, after, *controls = self._measure(channel, scope, shifts)
        return Intervention(action, scope, vectors, before, after, tuple(controls))

    def ablation_effects(self, channels: Sequence[Channel]) -> np.ndarray:
        """How ablating each channel into a head, alone and locally, changes the logit difference."""
        by_layer = defaultdict(list)
        for index, channel in enumerate(channels):
            by_layer[channel.reader.layer].append(index)
        edited = np.empty(len(channels))
        rng = np.random.default_rng(0)
        for layer, indices in by_layer.items():
            for start in range(0, len(indices), _BATCH):
                batch = indices[start : start + _BATCH]
                scores = [
                    self._score_shifts(channels[i], -self._signals(channels[i], rng, 0)[1]) for i in batch
                ]
                edited[batch], _ = self._run.with_score_shifts(self._prompt, layer, np.concatenate(scores))
        return edited - self._run.logit_difference(self._prompt)

    def _signals(self, channel: Channel, rng: np.random.Generator, draws: int) -> tuple[int, np.ndarray]:
        """The signal's rank, and rows that hold the signal and then each random stand-in for it."""
        reader, recording = channel.reader, self._recording
        whole = recording.residual[reader.layer, channel.position]
        write = recording.write(channel.writer) if channel.writer else whole
        if channel.side == "answer":
            # The answer reads one direction, so its controls are single directions at right angles to it.
            success = self._run.success_direction(self._prompt)
            others = rng.standard_normal((draws, len(success)))
            others -= np.outer(others @ success, success) / (success @ success)
            units = np.vstack([success, others])
            units /= np.linalg.norm(units, axis=1, keepdims=True)
            return 1, (units @ write)[:, None] * units
        reading = HeadScores.of(self._decompositions, recording, reader)
        signal = reading.signal(channel.side, reader.destination, reader.source)
        if not len(signal.selected):
            raise InputError(
                f"Head {reader.title} has no {channel.side} signal here; choose another side or head."
            )
        unselected = np.setdiff1d(np.arange(len(signal.terms)), signal.selected)
        controls = [rng.permutation(unselected)[: len(signal.selected)] for _ in range(draws)]
        signals = [signal.project(write, vectors) for vectors in (signal.selected, *controls)]
        return len(signal.selected), np.stack(signals)

    def _measure(self, channel: Channel, scope: Scope, shifts: np.ndarray) -> list[Measurement]:
        reader, run, prompt = channel.reader, self._run, self._prompt
        if scope == "global":
            assert channel.writer is not None
            watched = min(reader.layer, len(self._recording.attention) - 1)
            differences, attention = run.with_write_shifts(prompt, channel.writer, shifts, watched)
        elif channel.side == "answer":
            differences = run.with_readout_shifts(prompt, shifts / self._recording.spread[-1, -1])
        else:
            scores = self._score_shifts(channel, shifts)
            differences, attention = run.with_score_shifts(prompt, reader.layer, scores)
        if channel.side == "answer":
            return [Measurement(None, difference) for difference in differences.tolist()]
        shares = attention[:, reader.head, reader.destination, reader.source]
        return [Measurement(*pair) for pair in zip(shares.tolist(), differences.tolist(), strict=True)]

    def _score_shifts(self, channel: Channel, shifts: np.ndarray) -> np.ndarray:
        """[edit, head, destination, source]: how shifting one query or key moves its layer's scores."""
        layer, head, position = channel.reader.layer, channel.reader.head, channel.position
        assert head is not None
        normalised = self._recording.normalised(layer)
        unedited = self._decompositions.scores(layer, head, normalised, normalised)
        moved = np.zeros((len(shifts), *self._recording.attention[layer].shape), np.float32)
        for edit, shift in enumerate(shifts):
            shifted = normalised.copy()
            shifted[position] += shift / self._recording.spread[layer, position]
            inputs = (shifted, normalised) if channel.side == "destination" else (normalised, shifted)
            # Masked scores sit at the lowest float, and must stay there.
            moved[edit, head] = np.tril(self._decompositions.scores(layer, head, *inputs) - unedited)
        return moved
