"""Scores by word or token, on the scale that they are drawn with."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowcore.analysis.methods import Settings
from flowcore.explanation import Explanation
from flowcore.ranking import TIE_TOLERANCE, ranked, tie_groups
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
    sink: int | None
    """A unit whose score lies off the colour scale: a decoder's first token, where spare attention goes."""

    @property
    def is_patch(self) -> np.ndarray:
        return np.array([unit.token.kind == "patch" for unit in self.units])

    def limits(self, patches: bool) -> tuple[float, float]:
        """The ends of a colour scale. Patches have their own, being far smaller parts than words."""
        values = self.values[(self.is_patch == patches) & (np.arange(len(self.units)) != self.sink)]
        high = float(abs(values).max(initial=0))
        # Scores that differ little would be one flat colour on a scale from 0.
        return -high if self.signed else float(values[values != 0].min(initial=high)), high

    @property
    def strengths(self) -> np.ndarray:
        """From 0 to 1, or −1 to 1 where signed. Scores that all tie get one middling strength."""
        low, high = np.where(self.is_patch[:, None], self.limits(True), self.limits(False)).T
        if self.signed:
            return np.clip(self.values / np.where(high > 0, high, 1), -1, 1)
        flat = np.isclose(low, high, rtol=TIE_TOLERANCE, atol=0)
        spread = np.clip((self.values - low) / np.where(flat, 1, high - low), 0, 1)
        return np.where(flat, 0.5, spread) * (self.values != 0)

    @property
    def order(self) -> np.ndarray:
        """Strongest first."""
        return ranked(abs(self.values) if self.signed else self.values)

    @property
    def tied_at_top(self) -> int:
        return int((tie_groups(self.values) == 0).sum())


def is_additive(result: Explanation, method: str) -> bool:
    """A word's tokens share attention flow's bottlenecks, so it takes their largest flow, not the sum."""
    return method == "evidence" or not (method == "flow" or result.settings.relative)


def is_signed(result: Explanation, method: str) -> bool:
    """Where evidence against counts for little, a score's sign means nothing of its own."""
    evidence = result.record.evidence
    return method == "evidence" and evidence is not None and evidence.against_weight > 0.5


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
    signed = is_signed(result, method)
    sink = 0 if has_sink(result, method, shown) and values[0] > values[1:].max() else None
    return Scored(shown, values, signed, sink)


def is_instant(result: Explanation, method: str) -> bool:
    """Whether every pair can be solved while the user watches."""
    count, settings = len(result.record.tokens), result.settings
    # An unpruned vision transformer's pairs are all proved at once.
    proved = method == "flow" and not result.record.causal and result.record.picture is not None
    proved &= settings == Settings(target=settings.target) and len(result.record.content) >= count - 1
    return count <= (260 if proved else 64 if method in ("flow", "evidence") else 600)
