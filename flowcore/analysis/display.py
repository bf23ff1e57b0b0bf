"""Scores by word or token, on the scale that they are drawn with."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowcore.analysis.methods import Settings
from flowcore.explanation import Explanation
from flowcore.ranking import ranked, tie_groups
from flowcore.tokens import Unit, unit_scores, units


class Look(NamedTuple):
    """Choices that change a drawing and no number."""

    words: bool = True
    specials: bool = False
    opacity: float = 0.8
    smooth: bool = True


PLAIN = Look()


@dataclass(frozen=True, eq=False)
class Scored:
    units: list[Unit]
    values: np.ndarray
    signed: bool
    low: float
    high: float
    sink: int | None
    """A unit whose score lies off the colour scale: a decoder's first token, where spare attention goes."""

    @property
    def strengths(self) -> np.ndarray:
        """From 0 to 1, or −1 to 1 where signed. Scores that all tie get one middling strength."""
        if self.signed:
            return np.clip(self.values / (self.high or 1), -1, 1)
        if np.isclose(self.low, self.high, rtol=1e-7, atol=0):
            return np.where(self.values > 0, 0.5, 0.0)
        return np.clip((self.values - self.low) / (self.high - self.low), 0, 1)

    @property
    def order(self) -> np.ndarray:
        """Largest in size first."""
        return ranked(abs(self.values))

    @property
    def tied_at_top(self) -> int:
        return int((tie_groups(self.values) == 0).sum())


def is_additive(result: Explanation, method: str) -> bool:
    """A word's tokens share attention flow's bottlenecks, so it takes their largest flow, not the sum."""
    return method == "evidence" or not (method == "flow" or result.settings.relative)


def is_signed(result: Explanation, method: str) -> bool:
    evidence = result.record.evidence
    return method == "evidence" and evidence is not None and evidence.against_weight > 0


def shown_units(result: Explanation, look: Look) -> list[Unit]:
    return units(result.record.tokens, look.words, look.specials or not len(result.record.content))


def has_sink(result: Explanation, method: str, shown: list[Unit]) -> bool:
    record = result.record
    decoder_alone = record.causal and record.attention.idle is None
    return decoder_alone and method != "evidence" and len(shown) > 2 and shown[0].positions[0] == 0


def scored(result: Explanation, method: str, look: Look = PLAIN) -> Scored:
    return scaled(result, method, result.scores(method), look)


def scaled(result: Explanation, method: str, scores: np.ndarray, look: Look) -> Scored:
    """Any scores for the result's tokens, treated as that method's are."""
    shown = shown_units(result, look)
    values = unit_scores(shown, scores, is_additive(result, method))
    signed = is_signed(result, method) or bool((values < 0).any())
    sink = 0 if has_sink(result, method, shown) and values[0] > values[1:].max() else None
    scale = values if sink is None else values[1:]
    high = float(abs(scale).max())
    # Flow and rollout differ little between tokens, and a scale from 0 would show one flat colour.
    low = -high if signed else 0.0 if method == "evidence" else float(scale[scale > 0].min(initial=high))
    return Scored(shown, values, signed, low, high, sink)


def is_instant(result: Explanation, method: str) -> bool:
    """Whether every pair can be solved while the user watches."""
    count, settings = len(result.record.tokens), result.settings
    # An unpruned vision transformer's pairs are all proved at once.
    proved = method == "flow" and not result.record.causal and result.record.picture is not None
    proved &= settings == Settings(target=settings.target) and len(result.record.content) >= count - 1
    return count <= (260 if proved else 64 if method in ("flow", "evidence") else 600)
