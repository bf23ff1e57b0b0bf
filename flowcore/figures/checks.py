"""Figures that test or compare explanations: removal curves, FlowPrune's layers and errors, differences."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis.comparison import AlignedWord
from flowcore.analysis.pruning import LayerChoice
from flowcore.analysis.trust import Trust
from flowcore.figures import style
from flowcore.figures.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    SKY,
    YELLOW,
    plain,
    rgba,
    score_colour,
    shortened,
)

LINES = {
    "evidence": (BLUE, "solid"),
    "flow": (GREEN, "solid"),
    "rollout": (YELLOW, "dash"),
    "attention": (PINK, "longdash"),
    "gradient-rollout": (PINK, "dashdot"),
    "column-sum": (SKY, "dashdot"),
    "integrated-gradients": (GREEN, "dot"),
    "attnlrp": (SKY, "longdash"),
    "occlusion": (ORANGE, "dash"),
    "random": (GREY, "dot"),
}
MARKERS = ((BLUE, "circle"), (ORANGE, "x"), (GREEN, "diamond"), (PINK, "square"), (YELLOW, "cross"))


def trust_curves(trust: Trust, leading: str, only: Sequence[str] = (), height: int = 380) -> go.Figure:
    """Deletion on the left and insertion on the right, for every method or for `only`."""
    others = cycle((colour, "longdashdot") for colour in (YELLOW, ORANGE, GREEN, GREY))
    traces = []
    for method, check in trust.checks.items():
        colour, dash = LINES.get(method) or next(others)
        line = {"color": rgba(colour), "dash": dash, "width": 4.5 if method == leading else 2}
        named = {"name": plain(trust.titles[method]), "legendgroup": method}
        curve = partial(go.Scatter, x=trust.fractions, mode="lines", line=line, **named)
        if method in only or not only:
            traces.append(curve(y=check.deletion, xaxis="x", showlegend=True))
            traces.append(curve(y=check.insertion, xaxis="x2", showlegend=False))
    share = {"tickformat": ".0%", "zeroline": False}
    output: dict[str, Any] = {"title": "Output"}
    if trust.is_probability:
        output = share | {"title": "Probability of the answer", "rangemode": "tozero"}
    return style.figure(
        traces,
        height,
        legend=style.TOP_LEGEND,
        xaxis=share | {"domain": [0, 0.455], "title": "Top share removed: should change fast"},
        xaxis2=share | {"domain": [0.545, 1], "title": "Only the top share kept: should recover fast"},
        yaxis=output,
    )


def layer_votes(layers: LayerChoice) -> go.Figure:
    positions, votes = np.arange(len(layers.names)), layers.votes / max(1, layers.votes.sum())
    kept, cut, bar = layers.kept, layers.cut_share > 0, partial(go.Bar, width=0.7)
    hatched = {"color": rgba(GREY, 0.6), "pattern_shape": "/"}
    diamonds = {"mode": "markers", "marker": {"symbol": "diamond", "size": 15, "color": rgba(style.RED)}}
    traces = [
        bar(x=positions[kept], y=votes[kept], name="Votes: kept", marker_color=rgba(style.VIOLET, 0.85)),
        bar(x=positions[~kept], y=votes[~kept], name="Votes: bridged", marker=hatched),
        go.Scatter(x=positions[cut], y=layers.cut_share[cut], name="True minimum cuts", **diamonds),
    ]
    shade = {"yref": "paper", "layer": "below", "fillcolor": rgba(GREY, 0.13)}
    return style.figure(
        traces,
        320,
        legend=style.TOP_LEGEND,
        barmode="overlay",
        shapes=[style.box(at - 0.5, 0, at + 0.5, 1, **shade) for at in positions[~kept].tolist()],
        xaxis={
            "title": "Layer",
            **style.ticks([plain(name.removeprefix("Layer ")) for name in layers.names]),
        },
        yaxis={"tickformat": ".0%", "title": "Share", "rangemode": "tozero"},
    )


def errors_by_value(exact: np.ndarray, pruned: dict[str, np.ndarray], relative: bool) -> go.Figure:
    """Each source's error against its true flow, for several prunings."""
    errors = {name: (values - exact) / (exact if relative else 1) for name, values in pruned.items()}
    points, traces = partial(go.Scatter, x=exact, mode="markers", marker_size=8), []
    for (name, error), (colour, symbol) in zip(errors.items(), MARKERS, strict=False):
        traces.append(points(y=error, name=name, marker_color=rgba(colour, 0.7), marker_symbol=symbol))
    # Rounding alone must not fill the axis.
    reach = max(1e-3, *(float(abs(error).max()) for error in errors.values())) * 1.1
    yaxis: dict[str, Any] = {"title": "Pruned minus exact", "range": [-reach, reach]}
    if relative:
        yaxis |= {"title": "Relative error", "tickformat": ".2~%"}
    return style.figure(traces, 320, legend=style.TOP_LEGEND, xaxis={"title": "Exact flow"}, yaxis=yaxis)


def difference(rows: Sequence[AlignedWord], names: tuple[str, str]) -> go.Figure:
    """Both sides' shares by word, above the second minus the first."""
    hover = {
        "hovertext": [plain(row.word) for row in rows],
        "hovertemplate": "%{hovertext}: %{y:.1%}<extra></extra>",
    }
    bar, changes = partial(go.Bar, x=list(range(len(rows))), **hover), [row.difference for row in rows]
    traces = [
        bar(y=[row.first for row in rows], name=shortened(names[0], 48), marker_color=rgba(GREY, 0.8)),
        bar(y=[row.second for row in rows], name=shortened(names[1], 48), marker_color=rgba(GREEN, 0.85)),
        bar(y=changes, yaxis="y2", showlegend=False, marker_color=list(map(score_colour, changes))),
    ]
    share = {"tickformat": ".1~%"}
    return style.figure(
        traces,
        440,
        legend={"orientation": "h", "x": 0, "y": 0, "yanchor": "top", "font": {"size": 15}},
        xaxis={"side": "top", **style.ticks([shortened(row.word, 16) for row in rows])},
        yaxis=share | {"domain": [0.52, 1], "title": "Share"},
        yaxis2=share | {"domain": [0, 0.44], "title": "B minus A"},
    )
