"""Figures that test or compare explanations: removal curves, FlowPrune's layers and errors, differences."""

from collections.abc import Sequence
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
    shortened,
    signed_colour,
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


def trust_curves(trust: Trust, leading: str, only: Sequence[str] = (), height: int = 380) -> go.Figure:
    """Deletion on the left and insertion on the right, for every method or for `only`."""
    others = cycle((colour, "longdashdot") for colour in (YELLOW, ORANGE, GREEN, GREY))
    lines = {method: LINES.get(method) or next(others) for method in trust.checks}
    traces = [
        go.Scatter(
            x=trust.fractions,
            y=curve,
            xaxis=axis,
            name=plain(trust.titles[method]),
            legendgroup=method,
            showlegend=axis == "x",
            mode="lines",
            line={
                "color": rgba(lines[method][0]),
                "dash": lines[method][1],
                "width": 4.5 if method == leading else 2,
            },
        )
        for method, check in trust.checks.items()
        if method in only or not only
        for axis, curve in (("x", check.deletion), ("x2", check.insertion))
    ]
    share = {"tickformat": ".0%", "automargin": True, "gridcolor": rgba(GREY, 0.2), "zeroline": False}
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
    traces: list[Any] = [
        go.Bar(
            x=positions[which],
            y=votes[which],
            name=name,
            width=0.7,
            marker={"color": colour, "pattern": {"shape": shape}},
        )
        for which, name, colour, shape in (
            (layers.kept, "Votes: kept", rgba(BLUE, 0.85), ""),
            (~layers.kept, "Votes: bridged", rgba(GREY, 0.6), "/"),
        )
    ]
    cut = layers.cut_share > 0
    marker = {"symbol": "diamond", "size": 15, "color": rgba(PINK)}
    traces.append(
        go.Scatter(
            x=positions[cut], y=layers.cut_share[cut], name="True minimum cuts", mode="markers", marker=marker
        )
    )
    bridged = [
        {"type": "rect", "x0": at - 0.5, "x1": at + 0.5, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
        | {"fillcolor": rgba(GREY, 0.13), "line": {"width": 0}}
        for at in positions[~layers.kept].tolist()
    ]
    return style.figure(
        traces,
        320,
        legend=style.TOP_LEGEND,
        barmode="overlay",
        shapes=bridged,
        xaxis={
            "title": "Layer",
            **style.ticks([plain(name.removeprefix("Layer ")) for name in layers.names]),
        },
        yaxis={"tickformat": ".0%", "title": "Share", "rangemode": "tozero"},
    )


def errors_by_value(exact: np.ndarray, pruned: dict[str, np.ndarray], relative: bool) -> go.Figure:
    """Each source's error against its true flow, for several prunings."""
    looks = zip(
        (BLUE, ORANGE, GREEN, PINK, YELLOW), ("circle", "x", "diamond", "square", "cross"), strict=True
    )
    known = exact > 0 if relative else np.ones(len(exact), bool)
    traces = [
        go.Scatter(
            x=exact[known],
            y=(values - exact)[known] / (exact[known] if relative else 1),
            name=name,
            mode="markers",
            marker={"color": rgba(colour, 0.7), "symbol": symbol, "size": 8},
        )
        for (name, values), (colour, symbol) in zip(pruned.items(), looks, strict=False)
    ]
    error: dict[str, Any] = (
        {"title": "Relative error", "tickformat": ".2~%"} if relative else {"title": "Pruned minus exact"}
    )
    # Rounding alone must not fill the axis.
    reach = max(1e-3, *(float(abs(np.asarray(trace.y)).max(initial=0)) for trace in traces)) * 1.1
    return style.figure(
        traces,
        320,
        legend=style.TOP_LEGEND,
        xaxis={"title": "Exact flow"},
        yaxis=error | {"range": [-reach, reach]},
    )


def difference(rows: Sequence[AlignedWord], names: tuple[str, str]) -> go.Figure:
    """Both sides' shares by word, above the second minus the first."""
    positions, words = list(range(len(rows))), [plain(row.word) for row in rows]
    hover = {"hovertext": words, "hovertemplate": "%{hovertext}: %{y:.1%}<extra></extra>"}
    traces = [
        go.Bar(
            x=positions,
            y=[row.first for row in rows],
            name=shortened(names[0], 48),
            marker_color=rgba(GREY, 0.8),
            **hover,
        ),
        go.Bar(
            x=positions,
            y=[row.second for row in rows],
            name=shortened(names[1], 48),
            marker_color=rgba(GREEN, 0.85),
            **hover,
        ),
        go.Bar(
            x=positions,
            y=[row.difference for row in rows],
            yaxis="y2",
            showlegend=False,
            marker={"color": [signed_colour(row.difference) for row in rows]},
            **hover,
        ),
    ]
    share = {"tickformat": ".1~%", "automargin": True, "gridcolor": rgba(GREY, 0.2)}
    return style.figure(
        traces,
        440,
        legend={"orientation": "h", "x": 0, "y": 0, "yanchor": "top", "font": {"size": 15}},
        xaxis={"side": "top", **style.ticks([shortened(row.word, 16) for row in rows])},
        yaxis=share | {"domain": [0.52, 1], "title": "Share"},
        yaxis2=share | {"domain": [0, 0.44], "title": "B minus A"},
    )
