"""Figures small enough to carry every number: a network, a matrix product and a row of bars."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from flowcore.engine.network import Network
from flowcore.engine.pair import PairFlow
from flowcore.figures import style
from flowcore.figures.style import plain, rgba
from flowcore.learn.lesson import amount

Edge = tuple[int, int, int]
"""(layer, query, key)"""
Colour = tuple[int, int, int]

HEIGHT = 340
# Dark enough for white numbers, and visible on both themes.
SLATE = (100, 108, 122)


def edges_of(mask: np.ndarray) -> list[Edge]:
    return [(layer, query, key) for layer, query, key in np.argwhere(mask).tolist()]


def cut_edges(found: PairFlow) -> list[Edge]:
    return [(layer, query, key) for layer, query, key in found.edges[found.in_cut].tolist()]


def between(net: Network, sources: Collection[int], target: int) -> Network:
    """Only the edges on some path from the sources to the target, which is all that a learner must read."""
    kept = net.capacity > 0
    reached = np.isin(np.arange(net.tokens), list(sources))
    for layer in kept:
        layer &= reached
        reached = layer.any(axis=1)
    useful = np.arange(net.tokens) == target
    for layer in kept[::-1]:
        layer &= useful[:, None]
        useful = layer.any(axis=0)
    return Network(net.capacity * kept, net.spans)


def network(
    net: Network,
    tokens: Sequence[str],
    colours: Mapping[Edge, Colour] | None = None,
    flow: np.ndarray | None = None,
    notes: Sequence[str] = (),
) -> go.Figure:
    """Input on the left. A token's name may hold {row}; `notes` go under the layers' names."""
    places = [net.spans[0][0], *(stop for _, stop in net.spans)]
    lines, labels, nodes = [], [], set()
    for layer, query, key in edges_of(net.capacity > 0):
        width, colour = net.capacity[layer, query, key], (colours or {}).get((layer, query, key), SLATE)
        left, right = places[layer : layer + 2]
        nodes |= {(left, key), (right, query)}
        line = {
            "color": rgba(colour, 0.45 if colour == SLATE else 0.8),
            "width": 2 + 9 * width / net.capacity.max(),
        }
        lines.append(go.Scatter(x=[left, right], y=[key, query], mode="lines", line=line, hoverinfo="skip"))
        # Edges cross half way, so numbers sit before that, or after it where a long edge has more room.
        along = (0.5 if net.tokens == 2 else 0.3, 0.3, 0.7)[abs(query - key)]
        sent = "" if flow is None else f"{amount(flow[layer, query, key])}/"
        labels.append(
            {"x": left + along * (right - left), "y": key + along * (query - key)}
            | {"text": sent + amount(width), "bgcolor": rgba(colour), "showarrow": False}
            | {"font": {"color": "white", "size": 18}, "borderpad": 3}
        )
    rows, positions = zip(*sorted(nodes), strict=True) if nodes else ((), ())
    circles = go.Scatter(
        x=rows,
        y=positions,
        mode="markers+text",
        text=[plain(tokens[token].format(row=row)) for row, token in sorted(nodes)],
        textfont={"color": "white", "size": 17},
        marker={"size": 54 if net.layers < 4 and net.tokens > 2 else 38, "color": "rgb(52,62,82)"}
        | {"line": {"color": rgba(SLATE), "width": 2}},
        hoverinfo="skip",
    )
    names = [
        f"layer {stop}" if stop - first == 1 else f"bridge over layers {first + 1} to {stop}"
        for first, stop in net.spans
    ]
    names = [f"{name}<br>{note}" for name, note in zip(names, notes, strict=True)] if notes else names
    room = 0.06 * places[-1]
    return style.figure(
        [*lines, circles],
        HEIGHT,
        annotations=labels,
        xaxis=_axis(names)
        | {"tickvals": [sum(span) / 2 for span in net.spans], "range": [-room, places[-1] + room]},
        yaxis={"visible": False, "range": [net.tokens - 0.72, -0.28]},
    )


def product(matrices: Mapping[str, np.ndarray], tokens: Sequence[str]) -> go.Figure:
    """Three titled matrices, as first × second = third."""
    traces, layout, words = [], dict[str, Any](), []
    pale = style.colour_range(2, signed=False)  # half strength at most, to keep the numbers readable
    for index, (title, matrix) in enumerate(matrices.items()):
        suffix, left = str(index + 1) if index else "", 0.36 * index
        traces.append(
            go.Heatmap(
                z=matrix, xaxis=f"x{suffix}", xgap=3, ygap=3, showscale=False, hoverinfo="skip", **pale
            )
        )
        layout[f"xaxis{suffix}"] = _axis(tokens) | {"domain": [left, left + 0.28]}
        # A heatmap's own text picks its colour as if the cells were opaque.
        words += [
            {"x": column, "y": row, "xref": f"x{suffix}", "text": amount(value), "font": {"size": 19}}
            for (row, column), value in np.ndenumerate(matrix)
        ]
        words.append(style.note(title, left + 0.14, 1, "center bottom"))
        if index:
            words.append(style.note("×="[index - 1], left - 0.04, 0.5, "center middle", font={"size": 28}))
    return style.figure(
        traces,
        HEIGHT - 40,
        annotations=[word | {"showarrow": False} for word in words],
        margin={"l": 10, "r": 10, "t": 40, "b": 10},
        yaxis=_axis(tokens) | {"autorange": "reversed"},
        **layout,
    )


def columns(
    labels: Sequence[str], values: np.ndarray, title: str, colours: Sequence[Colour] = (), spec: str = ".2f"
) -> go.Figure:
    """Bars in the order given. Without `colours`, they have the colours of scores."""
    crowded, signed = len(labels) > 8, bool((np.asarray(values) < 0).any())
    trace = go.Bar(
        y=values,
        marker={"color": [rgba(c, 0.85) for c in colours] or [style.score_colour(v, signed) for v in values]},
        text=None if crowded else [format(round(value, 9) + 0.0, spec) for value in values],
        textposition="outside",
        textfont={"size": 17},
        cliponaxis=False,
        hoverinfo="y" if crowded else "skip",
        showlegend=False,
    )
    return style.figure(
        [trace],
        HEIGHT,
        margin={"l": 10, "r": 10, "t": 30, "b": 10},
        xaxis=_axis(labels) | {"tickangle": -45 if crowded else 0},
        yaxis={"title": title, "showticklabels": crowded, "showgrid": crowded},
    )


def _axis(labels: Sequence[str]) -> dict[str, Any]:
    shown = ["<br>".join(map(plain, label.split("<br>"))) for label in labels]
    return style.ticks(shown) | {"tickfont": {"size": 15}, "automargin": True, "tickangle": 0}
