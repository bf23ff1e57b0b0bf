"""One maximum flow through the layers: a lane for each busy token, and one for the rest."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis.result import Result
from flowcore.analysis.routes import WordRoute, own_side, word_route
from flowcore.figures import captions, style
from flowcore.figures.style import BLUE, GREY, PINK, plain, rgba, shortened
from flowcore.methods.settings import Settings

MOST_LANES = 7
OTHER, UNSEEN = -1, "rgba(0,0,0,0)"
# As shares of the whole flow: the least room for a lane, so that its label fits, and the space between two.
NARROWEST_LANE, LANE_GAP = 0.2, 0.06


def sankey(found: WordRoute, height: int, as_shares: bool) -> go.Figure:
    """Flow is conserved at every node.

    Plotly scales a column to fill the height. The last link, unseen and of no length, takes up the rest
    of it, which leaves each token a lane of its own.
    """
    if not 0 < found.value < np.inf:
        return style.figure([], 60, xaxis={"visible": False}, yaxis={"visible": False})
    if as_shares:
        found = found._replace(value=1.0, amounts=found.amounts / found.value)
    labels, names = [unit.token.label for unit in found.lanes], found.layer_names
    layer, query, key = found.edges.T
    passing = np.zeros((len(names) + 1, len(labels)))
    np.add.at(passing, (layer + 1, query), found.amounts)
    passing[0, found.source] = found.value
    ends = list(dict.fromkeys((found.source, found.target)))
    busiest = np.argsort(-passing.sum(axis=0), kind="stable").tolist()
    between, room = [at for at in busiest if at not in ends and passing[:, at].any()], MOST_LANES - len(ends)
    lanes = [ends[0], *between[:room], *[OTHER] * (len(between) > room), *ends[1:]]
    lane_of = np.array([token if token in lanes else OTHER for token in range(len(labels))])

    links: dict[tuple[int, int, int, bool], float] = defaultdict(float)
    columns = (layer, lane_of[key], lane_of[query], found.in_cut)
    for *link, amount in zip(*(column.tolist() for column in columns), found.amounts.tolist(), strict=True):
        links[tuple(link)] += amount
    nodes = sorted({node for row, start, end, _ in links for node in ((row, start), (row + 1, end))})
    index = {node: position for position, node in enumerate(nodes)}

    fullest = [passing[:, lane_of == lane].sum(axis=1).max() / found.value for lane in lanes]
    widths = np.maximum(NARROWEST_LANE, fullest) + LANE_GAP
    centres = dict(zip(lanes, (widths.cumsum() - widths / 2) / widths.sum(), strict=True))
    lane_names = {lane: f"{len(between) - room} other" if lane == OTHER else labels[lane] for lane in lanes}
    xs = np.linspace(0.004, 0.988, len(names) + 1)
    node_rows = [
        (xs[row], centres[lane], rgba(GREY if lane == OTHER else BLUE), plain(lane_names[lane]))
        for row, lane in nodes
    ] + [(1, 0.5, UNSEEN, "")] * 2
    link_rows = [
        (
            index[row, start],
            index[row + 1, end],
            amount,
            rgba(PINK, 0.9) if cut else rgba(GREY if OTHER in (start, end) else BLUE, 0.45),
            plain(f"{names[row]}: {lane_names[start]} → {lane_names[end]}") + " (minimum cut)" * cut,
        )
        for (row, start, end, cut), amount in links.items()
    ] + [(len(nodes), len(nodes) + 1, (widths.sum() - 1) * found.value, UNSEEN, "")]
    hover = {"hovertemplate": "%{customdata}<br>%{value}<extra></extra>"}
    trace = go.Sankey(
        arrangement="fixed",
        valueformat=".0%" if as_shares else ".3g",
        node=_columns(node_rows, "x", "y", "color", "customdata")
        | hover
        | {"pad": 0, "thickness": 7, "line": {"width": 0}},
        link=_columns(link_rows, "source", "target", "value", "color", "customdata") | hover,
    )
    lane_labels = {lane: shortened(name.split(" to ")[0], 17) for lane, name in lane_names.items()}
    notes = [style.note(lane_labels[lane], 0, 1 - centres[lane], "right middle", xshift=-6) for lane in lanes]
    short, small = [name if len(names) <= 6 else _abbreviated(name) for name in names], {"size": 13}
    for middle, name in zip((xs[:-1] + xs[1:]) / 2, short, strict=True):
        notes.append(style.note(plain(name), middle, 0, "center top", font=small))
    is_coded = short != list(names) and names[0].startswith("Encoder")
    legend = "E encoder, S self-, C cross-attention." if is_coded else "Layers run left to right."
    legend += f'  <span style="color:{rgba(PINK)}">■</span> the bottleneck (minimum cut)'
    notes.append(style.note(legend, 0, 1, "left bottom", font=small))
    return style.figure([trace], height, annotations=notes, margin={"l": 150, "r": 12, "t": 28, "b": 28})


def _columns(rows: Sequence[tuple[Any, ...]], *names: str) -> dict[str, Any]:
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def _abbreviated(name: str) -> str:
    kind, _, count = name.partition(" ")
    return count if kind in ("Layer", "Bridge") else kind[0] + count


def route_figure(
    result: Result, method: str, source: int, side: int | None = None, height: int = 420
) -> tuple[go.Figure, str]:
    """The Sankey, and its sentence."""
    applied = result.method(method)
    Settings(target=source).check(result.record)
    side = own_side(result, method, source) if side is None else side
    found = word_route(result, method, source, side)
    carried = "flow" if applied.reads_attention else f"evidence {'against' if side else 'for'} the answer"
    if result.answer and not result.answer.is_probability and not applied.reads_attention:
        carried = f"evidence for a {'lower' if side else 'higher'} {result.answer.heading.lower()}"
    # Evidence's scores are measured, or net of both sides, so a route's own number would contradict them.
    estimated = not applied.reads_attention
    return sankey(found, height, as_shares=estimated), captions.route(result, found, carried, estimated)
