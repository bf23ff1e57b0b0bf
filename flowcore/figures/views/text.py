"""How a text's scores are shown. The other views change what differs for their kind of input."""

from collections.abc import Collection

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis.result import Result
from flowcore.figures import style
from flowcore.figures.phrases import number
from flowcore.figures.scales import ScaledScores
from flowcore.figures.style import GREY, plain, rgba, shortened, signed_colour

MOST_BARS, MOST_PANEL_BARS = 8, 5


class TextView:
    clickable = "a word"
    draws_input = False
    """Whether the figure shows the input itself, rather than standing beside the coloured text."""
    is_overlay = False
    full_colour, marking = "full colour is", "underlined"

    def __init__(self, result: Result) -> None:
        self.result, self.record = result, result.record

    def figure(self, found: ScaledScores, height: int = 380, removed: Collection[int] = ()) -> go.Figure:
        return bars(found, MOST_BARS)

    def panel(self, found: ScaledScores, large: bool) -> go.Figure:
        """The figure, at a size to stand beside those of other methods."""
        return bars(found, MOST_PANEL_BARS)

    def input_figure(self, height: int) -> go.Figure | None:
        """The input with no scores."""
        return None

    def static_html(self, found: ScaledScores) -> str:
        """What a notebook shows beside the coloured text, with no JavaScript."""
        return ""

    def step_names(self) -> list[str]:
        """The outputs to choose from, where the model gives several at once."""
        return []

    def legend(self, found: ScaledScores) -> str:
        low, high = found.limits(patches=self.is_overlay)
        if not found.values.any():
            return "Every score is 0."
        if found.signed:
            scale = f"{found.sides} ({self.full_colour} {number(high, 3)}{found.unit})."
        elif f"{low:.6g}" == f"{high:.6g}":
            scale = f"Everything that reaches the target ties, at {high:.3g}."
        else:
            scale = f"Stronger colour is a higher score ({low:.3g} to {high:.3g})."
        sink = f"The first token, where spare attention goes, is off the scale at {found.values[0]:.3g}."
        notes = {
            f"The first removal named above is {self.marking}.": found.outlined,
            "Words have their own scale.": self.is_overlay and not found.is_patch.all(),
            "The answer's own words are off the scale.": found.quoted,
            sink: found.sink is not None,
        }
        return " ".join([scale, *(note for note, applies in notes.items() if applies)])


def bars(found: ScaledScores, most: int) -> go.Figure:
    """The largest scores. Where the next one ties with the last one drawn, a line says how many more do."""
    order = found.order
    top, values = order[:most], found.values[order[:most]]
    hidden_ties = int(np.isclose(found.values[order[most:]], values[-1], rtol=1e-7, atol=0).sum())
    every = [unit.token.label for unit in found.units]
    # A repeated word says which of its occurrences it is.
    labels = [
        shortened(every[at]) + f" #{every[: at + 1].count(every[at])}" * (every.count(every[at]) > 1)
        for at in top
    ]
    trace = go.Bar(
        x=values,
        y=np.arange(len(top)),
        orientation="h",
        marker_color=[signed_colour(value) for value in values],
        text=[f"{value:z.2f}" if found.unit else f"{value:z.3g}" for value in values],
        textposition="outside",
        cliponaxis=False,
        customdata=[found.units[index].positions[0] for index in top],
        hovertext=[plain(found.units[index].token.label) for index in top],
        hovertemplate="%{hovertext}: %{x:.4g}<extra></extra>",
    )
    low, high = min(0.0, values.min()), max(0.0, values.max())
    high = max(high, low + found.least_limit)  # a trifle gets a short bar
    room = 0.35 * (high - low or 1)
    rest = f"top {most} of {len(order)}" if len(order) > most else ""
    rest = f"{hidden_ties} more tie with the last" if hidden_ties else rest
    return style.figure(
        [trace],
        height=60 + 28 * len(top),
        xaxis={
            "range": [low - room * (low < 0), high + room],
            "showticklabels": False,
            "showgrid": False,
            "zerolinecolor": rgba(GREY, 0.5),
            "title": {"text": rest, "font": {"size": 13}, "standoff": 4},
        },
        yaxis={"autorange": "reversed", **style.ticks(labels)},
    )
