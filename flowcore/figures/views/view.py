"""What every kind of input must be able to show."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import plotly.graph_objects as go

from flowcore.analysis.result import Result
from flowcore.core.tokens import Unit
from flowcore.figures.phrases import number
from flowcore.figures.scales import ScaledScores


class Inset(NamedTuple):
    figure: go.Figure
    boxes: dict[int, list[float]]
    """By position: each part's least x and y and greatest x and y, in the figure's own units."""


class View(ABC):
    clickable: str
    draws_input = False
    """Whether the figure shows the input itself, rather than standing beside the coloured text."""
    is_overlay = False
    full_colour, marking = "full colour is", "underlined"

    def __init__(self, result: Result) -> None:
        self.result, self.record = result, result.record

    @abstractmethod
    def figure(
        self, scores: ScaledScores | None, height: int = 380, removed: Collection[int] = ()
    ) -> go.Figure:
        """The scores, or with None the input alone. Parts in `removed` are greyed out."""

    @abstractmethod
    def panel(self, scores: ScaledScores, large: bool) -> go.Figure:
        """The figure, at a size to stand beside those of other methods."""

    def input_figure(self, height: int) -> go.Figure | None:
        """The input with no scores."""
        return None

    def inset(self, scores: ScaledScores, lanes: Sequence[Unit], letters: Mapping[int, str]) -> Inset:
        """For a view that `draws_input`: the input, small, to stand beside a map's lanes."""
        raise NotImplementedError

    def thumbnail(self, scores: ScaledScores, height: int) -> go.Figure:
        """For a view that `draws_input`: the scores on the input, at their smallest."""
        figure = (
            self.inset(scores, (), {})
            .figure.update_xaxes(visible=False)
            .update_yaxes(visible=False, ticklabelposition=None)
        )
        figure.update_traces(colorbar={"thickness": 5, "ypad": 2}, selector={"type": "heatmap"})
        return figure.update_layout(height=height, margin={"l": 0, "r": 0, "t": 0, "b": 28 * self.is_overlay})

    def static_html(self, scores: ScaledScores) -> str:
        """What a notebook shows beside the coloured text, with no JavaScript."""
        return ""

    def step_names(self) -> list[str]:
        """The outputs to choose from, where the model gives several at once."""
        return []

    def legend(self, scores: ScaledScores) -> str:
        low, high = scores.limits(patches=self.is_overlay)
        if not scores.values.any():
            return "Every score is 0."
        if scores.signed:
            scale = f"{scores.sides} ({self.full_colour} {number(high, 3)}{scores.unit})."
        elif f"{low:.6g}" == f"{high:.6g}":
            scale = f"Everything that reaches the target ties, at {high:.3g}."
        else:
            scale = f"Stronger colour is a higher score ({low:.3g} to {high:.3g})."
        sink = f"The first token, where spare attention goes, is off the scale at {scores.values[0]:.3g}."
        notes = {
            f"The first removal named above is {self.marking}.": scores.outlined,
            "Words have their own scale.": self.is_overlay and not scores.is_patch.all(),
            "The answer's own words are off the scale.": scores.quoted,
            sink: scores.sink is not None,
        }
        return " ".join([scale, *(note for note, applies in notes.items() if applies)])
