"""Scores by word or token, on the scale that they are drawn with."""

from dataclasses import dataclass, replace

import numpy as np

from flowcore.analysis.result import Result
from flowcore.core.ranking import TIE_TOLERANCE, ranked, tie_groups
from flowcore.core.tokens import Unit, of_kind, unit_scores
from flowcore.figures import findings
from flowcore.figures.phrases import answer_name
from flowcore.methods.ablation.checking import REGIONS

# Full colour stands for at least this many noticeable changes, so that a trifle is drawn as one.
FULL_COLOUR = 4
# Signed patches past this quantile get full colour, or one outlier would leave the whole photo dark.
BRIGHTEST_PATCHES = 0.97
# The lowest score with no sign keeps some colour, or it would read as none.
PALEST = 0.1


@dataclass(frozen=True, eq=False)
class ScaledScores:
    units: list[Unit]
    values: np.ndarray
    signed: bool
    sink: int | None
    """A unit whose score lies off the colour scale: a decoder's first token, where spare attention goes."""
    least_limit: float = 0.0
    unit: str = ""
    """To follow a number, such as " in log-odds"."""
    of_value: str = ""
    """What the scores move, if that is not a probability."""
    outlined: tuple[int, ...] = ()
    """Tokens that a sentence about these scores names without listing them."""
    quoted: tuple[int, ...] = ()
    """Units that the answer consists of. It cannot do without them, so they too lie off the scale."""

    @property
    def is_patch(self) -> np.ndarray:
        return of_kind([unit.token for unit in self.units], "patch")

    @property
    def sides(self) -> str:
        if self.of_value:
            return f"Blue raises {self.of_value} and orange lowers it"
        return "Blue speaks for the answer and orange against it"

    def limits(self, patches: bool) -> tuple[float, float]:
        """The ends of a colour scale. Patches have their own, being far smaller parts than words."""
        is_on_scale = [at != self.sink and at not in self.quoted for at in range(len(self.units))]
        values = self.values[(self.is_patch == patches) & is_on_scale]
        least = self.least_limit * (min(1, REGIONS / max(1, len(values))) if patches else 1)
        sizes = abs(values)
        if patches and self.signed and len(values):
            sizes = sizes.clip(max=np.quantile(sizes, BRIGHTEST_PATCHES) or None)
        high = float(sizes.max(initial=least))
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
        return np.where(flat, 0.5, PALEST + (1 - PALEST) * spread) * (self.values != 0)

    @property
    def order(self) -> np.ndarray:
        """Strongest first."""
        return ranked(abs(self.values) if self.signed else self.values)

    @property
    def tied_at_top(self) -> int:
        return int((tie_groups(self.values) == 0).sum())


def has_sink(result: Result, method: str, shown: list[Unit]) -> bool:
    record = result.record
    decoder_alone = record.causal and record.attention.idle is None
    shows_first = len(shown) > 2 and shown[0].positions[0] == 0
    return decoder_alone and shows_first and result.method(method).reads_attention


def scaled(result: Result, method: str, scores: np.ndarray | None = None) -> ScaledScores:
    """A method's scores; or any others for the result's tokens, treated as that method's are."""
    shown, applied, answer = result.units, result.method(method), result.answer
    scores = result.scores(method) if scores is None else scores
    values = unit_scores(shown, scores, applied.additive)
    sink = 0 if has_sink(result, method, shown) and values[0] > values[1:].max() else None
    found = ScaledScores(shown, values, applied.signed, sink)
    if answer and not answer.is_probability:
        found = replace(found, of_value=answer_name(answer))
    if answer and applied.in_output_units:
        unit = " in log-odds" * answer.is_probability
        quoted = tuple(at for at, one in enumerate(shown) if set(one.positions) & set(result.record.quoted))
        found = replace(found, least_limit=FULL_COLOUR * answer.noticeable, unit=unit, quoted=quoted)
    if applied.is_measured and result.attribution:
        found = replace(found, outlined=findings.outlined(result.record, result.attribution))
    return found
