"""What inspecting a head and intervening on a signal return, as plain data."""

from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from flowcore.circuits.circuit import Component, Side

Action = Literal["ablate", "boost"]
Scope = Literal["local", "global"]


@dataclass(frozen=True)
class Writer:
    component: Component
    weight: float
    """What it adds to the head's relative attention through the selected vectors."""


@dataclass(frozen=True)
class SideReport:
    """One side of a head's score, by singular vector in order of falling singular value."""

    side: Side
    singular_values: tuple[float, ...]
    terms: tuple[float, ...]
    """What each vector adds to the relative attention."""
    selected: tuple[int, ...]
    """The vectors that carry the signal, largest term first. Empty if the terms sum to zero or less."""
    writers: tuple[Writer, ...]
    """The largest upstream contributions of either sign, from most positive to most negative."""


@dataclass(frozen=True)
class HeadReport:
    component: Component
    tokens: tuple[str, ...]
    attention: float
    relative_attention: float
    """The source's score minus the mean score of the other keys."""
    destination: SideReport
    source: SideReport

    @property
    def sides(self) -> tuple[SideReport, SideReport]:
        return self.destination, self.source


@dataclass(frozen=True)
class Measurement:
    attention: float | None
    """The downstream head's attention to its source; None when the edge leads into the answer."""
    logit_difference: float


@dataclass(frozen=True)
class Intervention:
    action: Action
    scope: Scope
    vectors: int
    """How many directions the signal spans."""
    before: Measurement
    after: Measurement
    controls: tuple[Measurement, ...]
    """The same edit along randomly drawn directions that were not selected, one for each draw."""

    @property
    def control(self) -> Measurement:
        """The mean of the draws."""
        attentions = [draw.attention for draw in self.controls if draw.attention is not None]
        logit_difference = fmean(draw.logit_difference for draw in self.controls)
        return Measurement(fmean(attentions) if attentions else None, logit_difference)

    @property
    def logit_change(self) -> float:
        return self.after.logit_difference - self.before.logit_difference
