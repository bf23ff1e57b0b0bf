"""Heatmaps: token to token, answer to prompt, and layer by head."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis.answers import AnswerMap
from flowcore.analysis.heads import BEHAVIOURS, HeadSummary
from flowcore.analysis.pairs import Pairs
from flowcore.analysis.result import Result
from flowcore.core.tokens import Token, Unit, unit_scores, units
from flowcore.figures import scales, style
from flowcore.figures.phrases import place_label
from flowcore.figures.style import plain, shortened

MOST_TICKS = 32
FRAME = {"color": style.rgba(style.PINK), "width": 3}
BEHAVIOUR_MARKS = ("○", "←", "●", "↔", "∿")


def heatmap(result: Result, found: Pairs) -> go.Figure:
    """A row for each target and a column for each source."""
    applied = result.view(target=None).method(found.method)
    sink = scales.has_sink(result, found.method, found.columns)
    figure = _grid(found.cells, found.rows, found.columns, applied.signed, sink, ("From", "Into"))
    if applied.is_measured:
        # The answer takes so much that, on its scale, every other row would be blank.
        others = [not result.record.readout[list(unit.positions)].any() for unit in found.rows]
        high = max(abs(found.cells[others]).max(initial=0), abs(found.cells).max() / 4) or 1.0
        figure.update_traces(zmin=-high, zmax=high)
    return figure.update_layout(shapes=_marks(result, found))


def head_heatmap(result: Result, weights: np.ndarray) -> go.Figure:
    """One head's attention, [query, key]."""
    shown = result.units
    by_source = unit_scores(shown, weights, additive=True)
    cells = np.array([by_source[list(unit.positions)].mean(axis=0) for unit in shown])
    # One head of an encoder-decoder fills one block of the matrix.
    rows, columns = (np.flatnonzero(cells.any(axis=axis)) if cells.any() else np.arange(1) for axis in (1, 0))
    ends = [shown[row] for row in rows], [shown[column] for column in columns]
    sink = scales.has_sink(result, "attention", shown) and len(columns) > 1
    return _grid(cells[np.ix_(rows, columns)], *ends, False, sink, ("Attends to", "Token"))


def _marks(result: Result, found: Pairs) -> list[dict[str, Any]]:
    """A frame around the chosen target's row, and another around the chosen source's cell in it."""
    if result.settings.target is None:
        return []
    shown, marks = [unit.positions for unit in found.columns], []
    spans = [
        (0, len(shown) - 1),
        *((at, at) for at, one in enumerate(shown) if result.display.route_source in one),
    ]
    for row in (at for at, one in enumerate(found.rows) if np.isin(one.positions, result.targets).any()):
        marks += [
            style.box(first - 0.5, row - 0.5, last + 0.5, row + 0.5, line=FRAME) for first, last in spans
        ]
    return marks


def answer_heatmap(found: AnswerMap, method: str) -> go.Figure:
    """A row for each generated token, scaled to its own largest score. A photo is one column."""
    record = found.last.record
    prompt_length = len(record.tokens) - len(record.generated) + 1
    shown = [unit for unit in found.last.units if unit.positions[0] < prompt_length]
    if patches := [unit for unit in shown if unit.token.kind == "patch"]:
        photo = Unit(Token("picture", "patch"), tuple(unit.positions[0] for unit in patches))
        shown = [photo, *(unit for unit in shown if unit.token.kind != "patch")]
    cells = unit_scores(shown, found.scores, found.last.method(method).additive)
    sink = scales.has_sink(found.last, method, shown)
    largest = abs(cells[:, int(sink) :]).max(axis=1, keepdims=True)
    rows = units(record.generated, words=False, specials=True)
    signed = found.last.method(method).signed
    return _grid(
        cells / np.where(largest > 0, largest, 1), rows, shown, signed, sink, ("Prompt", "Generated")
    )


def _grid(
    cells: np.ndarray,
    rows: Sequence[Unit],
    columns: Sequence[Unit],
    signed: bool,
    sink: bool,
    titles: tuple[str, str],
) -> go.Figure:
    scale = cells[:, 1:] if sink else cells
    high = float(abs(scale).max()) or 1.0
    axes: dict[str, Any] = {}
    names = {}
    for axis, shown, title in (("x", columns, titles[0]), ("y", rows, titles[1])):
        # The position in each name keeps repeated words in cells of their own.
        names[axis] = [f"{shortened(place_label(unit.token), 60)} ({unit.positions[0]})" for unit in shown]
        every = -(-len(shown) // MOST_TICKS) * (1 if len(shown) <= 2 * MOST_TICKS else 2)
        labels = [shortened(_start(unit.token), 18) for unit in shown[::every]]
        axes[f"{axis}axis"] = {
            "type": "category",
            "tickvals": names[axis][::every],
            "ticktext": labels,
            "title": title,
            "showgrid": False,
            "tickfont": {"size": 13},
        }
    axes["xaxis"] |= {"tickangle": -45, "side": "top"}
    axes["yaxis"]["autorange"] = "reversed"
    trace = go.Heatmap(
        z=cells.astype(np.float32),
        **names,
        **style.colour_range(high, signed),
        colorbar={"thickness": 10, "outlinewidth": 0, "tickfont": {"size": 12}},
        meta={
            "rows": [unit.positions for unit in rows],
            "columns": [unit.positions for unit in columns],
        },
        hovertemplate="%{x} → %{y}: %{z:.4g}<extra></extra>",
    )
    return style.figure([trace], min(620, max(340, 150 + 20 * len(rows))), **axes)


def _start(token: Token) -> str:
    return token.label.split(" to ")[0] if token.kind == "span" else place_label(token)


def behaviour_key(summary: HeadSummary) -> str:
    return "  ·  ".join(
        f"{BEHAVIOUR_MARKS[kind]} {BEHAVIOURS[kind]}" for kind in np.unique(summary.behaviour)
    )


def head_grid(
    summary: HeadSummary, layer_names: Sequence[str], selected: tuple[int, int] = (-1, -1)
) -> go.Figure:
    layers, heads = summary.carried.shape
    high, signed = float(abs(summary.carried).max()) or 1.0, summary.kind != "rollout"
    described = np.empty((layers, heads), object)
    for (layer, head), share in np.ndenumerate(summary.share):
        behaviour = f"{BEHAVIOURS[summary.behaviour[layer, head]]} ({share:.0%} of its attention)"
        described[layer, head] = f"{plain(layer_names[layer])}, head {head + 1}<br>{behaviour}"
    trace = go.Heatmap(
        z=summary.carried,
        **style.colour_range(high, signed),
        opacity=0.6,  # so that the marks read on every cell
        colorbar={"thickness": 10, "outlinewidth": 0},
        xgap=2,
        ygap=2,
        text=np.take(BEHAVIOUR_MARKS, summary.behaviour).tolist(),
        texttemplate="%{text}",
        textfont={"size": 17, "color": "rgb(110,115,125)"},
        hovertext=described.tolist(),
        meta={"rows": list(range(layers)), "columns": list(range(heads))},
        hovertemplate="%{hovertext}<br>carries %{z:.3g}<extra></extra>",
    )
    layer, head = selected
    return style.figure(
        [trace],
        max(320, 80 + 26 * layers),
        shapes=[style.box(head - 0.5, layer - 0.5, head + 0.5, layer + 0.5, line=FRAME)]
        if layer >= 0
        else [],
        xaxis={"title": "Head", "tickangle": 0, **style.ticks([str(head + 1) for head in range(heads)])},
        yaxis=style.ticks([plain(name) for name in layer_names]),
    )
