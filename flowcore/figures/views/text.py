"""A text's largest scores, as bars. They stand beside the coloured text of `figures/text.py`."""

from collections.abc import Collection

import numpy as np
import plotly.graph_objects as go

from flowcore.figures import style
from flowcore.figures.scales import ScaledScores
from flowcore.figures.style import GREY, plain, rgba, score_colour, shortened
from flowcore.figures.views.view import View

MOST_BARS, MOST_PANEL_BARS = 8, 5


class TextView(View):
    clickable = "a word"

    def figure(
        self, scores: ScaledScores | None, height: int = 380, removed: Collection[int] = ()
    ) -> go.Figure:
        assert scores is not None
        return bars(scores, MOST_BARS)

    def panel(self, scores: ScaledScores, large: bool) -> go.Figure:
        return bars(scores, MOST_PANEL_BARS)


def bars(scores: ScaledScores, most: int) -> go.Figure:
    """The largest scores. Where the next one ties with the last one drawn, a line says how many more do."""
    order = scores.order
    top, values = order[:most], scores.values[order[:most]]
    hidden_ties = int(np.isclose(scores.values[order[most:]], values[-1], rtol=1e-7, atol=0).sum())
    every = [unit.token.label for unit in scores.units]
    # A repeated word says which of its occurrences it is.
    labels = [
        shortened(every[at]) + f" #{every[: at + 1].count(every[at])}" * (every.count(every[at]) > 1)
        for at in top
    ]
    trace = go.Bar(
        x=values,
        y=np.arange(len(top)),
        orientation="h",
        marker_color=[score_colour(value, scores.signed) for value in values],
        text=[f"{value:z.2f}" if scores.unit else f"{value:z.3g}" for value in values],
        textposition="outside",
        cliponaxis=False,
        customdata=[scores.units[index].positions for index in top],
        hovertext=[plain(scores.units[index].token.label) for index in top],
        hovertemplate="%{hovertext}: %{x:.4g}<extra></extra>",
    )
    low, high = min(0.0, values.min()), max(0.0, values.max())
    high = max(high, low + scores.least_limit)  # a trifle gets a short bar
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
