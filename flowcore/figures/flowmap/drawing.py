"""A map as a Plotly figure. Its `layout.meta.flowmap` tells assets/flowmap.js what to light up and say."""

import textwrap
from functools import partial
from typing import Any

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis.flowmap import FlowMap
from flowcore.analysis.result import Result
from flowcore.figures import style
from flowcore.figures.flowmap import labels
from flowcore.figures.flowmap.geometry import LEAD_IN, NODE, MapGeometry, Ribbon
from flowcore.figures.flowmap.script import script
from flowcore.figures.flowmap.wording import MapWording
from flowcore.figures.scales import scaled
from flowcore.figures.style import GREY, RED, plain, rgba
from flowcore.figures.views import view_of

HEIGHT = 400
# The bottom margin holds the layers' numbers, and the play button with its sentence.
TOP, BOTTOM, RIGHT = 26, 74, 124
INSET, INSET_LABELS = 0.38, 0.17
INSET_PIXELS = 290


def map_figure(result: Result, found: FlowMap, height: int = HEIGHT, size: int = 15) -> go.Figure:
    """`size` is that of the labels, in pixels."""
    words, grow = MapWording(result, found), size / 15
    margin = {"l": 8, "r": round(RIGHT * grow), "t": round(TOP * grow), "b": round(BOTTOM * grow)}
    room = (height - margin["t"] - margin["b"]) / grow
    shape = MapGeometry(found, room, words.method.signed and found.source is None)
    has_inset, lanes = view_of(result).draws_input, range(len(found.lanes))
    names = [labels.lane_label(words, shape, at, brief=has_inset) for at in lanes]
    ticks, few_ticks = (
        labels.layer_ticks(words, shape, apart) for apart in (0.028 if has_inset else 0.015, 0.05)
    )
    fixed = {"showgrid": False, "zeroline": False, "fixedrange": True, "ticks": ""}
    figure = style.figure(
        _traces(words, shape),
        height,
        margin=margin,
        font={"size": size},
        shapes=_shapes(words, shape),
        annotations=labels.notes(words, shape, size) + labels.callouts(words, shape, size),
        xaxis=fixed
        | {"range": [0, 1], "automargin": False, "tickangle": 0, "tickfont": {"size": size - 1}}
        | {"tickvals": ticks[0], "ticktext": ticks[1]},
        yaxis=fixed
        | {"range": [room, 0], "tickvals": shape.label_heights, "ticktext": names, "ticklabelstandoff": 4}
        | {"tickfont": {"size": size * min(1, 1.1 * shape.squeeze)}},
    )
    narrow = {f"annotations[{at}].visible": False for at in range(3, len(figure.layout.annotations))} | {
        "margin.r": 74,
        "yaxis.ticktext": [labels.lane_label(words, shape, at, brief=True) for at in lanes],
        "yaxis.tickfont.size": 13,
        "xaxis.tickvals": few_ticks[0],
        "xaxis.ticktext": few_ticks[1],
        "annotations[0].font.size": 12,
        "annotations[0].text": labels.answer_label(words, 9),
        "annotations[1].text": labels.legend(words, brief=True),
        "annotations[1].font.size": 12,
        "annotations[2].text": "Layer",
    }
    boxes = _add_inset(figure, words, narrow, room)
    return figure.update_layout(meta={"flowmap": script(words, shape) | {"boxes": boxes, "narrow": narrow}})


def _colour(words: MapWording, amount: float, alpha: float) -> str:
    return style.score_colour(amount, not words.method.reads_attention, alpha)


def _traces(words: MapWording, shape: MapGeometry) -> list[go.Scatter]:
    found = words.found

    def filled(ribbon: Ribbon, colour: str, number: int, said: str, **look: Any) -> go.Scatter:
        look = {"fillcolor": colour, "line": {"width": 0.6, "color": "rgba(128,128,128,0.18)"}} | look
        hover = {
            "hoveron": "fills",
            "hoverinfo": "text",
            "text": "<br>".join(map(plain, textwrap.wrap(said, 50))),
        }
        return go.Scatter(
            x=ribbon.x, y=ribbon.y, mode="lines", fill="toself", meta={"band": number}, **hover, **look
        )

    quiet = len(found.bands) + len(found.faint)
    traces = [filled(shape.ribbon(-1), rgba(GREY, 0.2), quiet, words.quiet(), line={"width": 0})]
    for number, band in enumerate(found.bands):
        colour = partial(_colour, words, band.amount)
        hatched = {
            "fillpattern": {
                "shape": "/",
                "fgcolor": colour(0.8),
                "bgcolor": colour(0.16),
                "size": 7,
            }
        }
        look = {} if band.is_traced else hatched
        traces.append(filled(shape.ribbon(number), colour(0.82), number, words.band(band), **look))
    for number, band in enumerate(found.faint, start=len(found.bands)):
        thread = filled(shape.thread(band), _colour(words, band.amount, 1), number, "", opacity=0)
        traces.append(thread.update(hoverinfo="skip"))
    return traces + _marks(words, shape)


def _marks(words: MapWording, shape: MapGeometry) -> list[go.Scatter]:
    found, marks = words.found, []
    diamond = {"symbol": "diamond", "size": 11, "color": rgba(RED), "line": {"width": 1, "color": "white"}}
    for number, band in enumerate(found.bands):
        if band.cut is not None and band.cut < len(found.spans):
            marks.append((number, shape.middle(number, band.cut), diamond))
        if band.cancelled is not None:
            cross = {"symbol": "x", "size": float(np.clip(shape.widths[number], 7, 14)), "color": rgba(GREY)}
            marks.append((number, shape.end(number), cross))
    return [
        go.Scatter(x=[x], y=[y], mode="markers", marker=marker, meta={"band": number}, hoverinfo="skip")
        for number, (x, y), marker in marks
    ]


def _shapes(words: MapWording, shape: MapGeometry) -> list[dict[str, Any]]:
    found, below = words.found, {"layer": "below"}
    shapes = [
        style.box(left, 0, right, shape.height, fillcolor=rgba(GREY, 0.07), **below)
        for left, right in zip(shape.xs[:-1:2], shape.xs[1::2], strict=True)
    ]
    if found.target is not None:
        top, bottom = shape.borders[found.target : found.target + 2]
        shapes.append(style.box(0, top, shape.xs[-1], bottom, fillcolor=rgba(GREY, 0.09), **below))
    for at, row in shape.first_rows.items():
        y, dotted = shape.label_heights[at], {"color": rgba(GREY, 0.7), "width": 1, "dash": "dot"}
        shapes.append(
            {"type": "line", "x0": 0, "x1": shape.xs[row], "y0": y, "y1": y, "line": dotted} | below
        )
    # What a lane gives to the quiet band fades out where it starts.
    for at in np.flatnonzero(shape.stubs * shape.scale >= 0.5).tolist():
        top, colour = (
            shape.stub_tops[at],
            _colour(words, found.quiet[at], 0.3) if shape.is_empty[at] else rgba(GREY, 0.3),
        )
        shapes.append(
            style.box(0, top, LEAD_IN / 2, top + shape.stubs[at] * shape.scale, fillcolor=colour, **below)
        )
    top, bottom = shape.answer_height + np.array([-1, 1]) * max(14, shape.arriving_width / 2)
    return [*shapes, style.box(1 - NODE, top, 1, bottom, fillcolor="rgb(95,103,118)")]


def _add_inset(
    figure: go.Figure, words: MapWording, narrow: dict[str, Any], room: float
) -> list[list[float]]:
    """The photo or the series, left of the lanes. Gives [left, top, right, bottom, lane] for its parts."""
    result, lanes = words.result.view(relative=False), words.found.lanes
    view = view_of(result)
    if not view.draws_input:
        return []
    inset, boxes = view.inset(scaled(result, words.found.method), lanes[:-1], words.letters)
    second = {"xref": "x2", "yref": "y2"}
    figure.add_traces(
        [trace.update(xaxis="x2", yaxis="y2", hoverinfo="skip", hovertemplate=None) for trace in inset.data]
    )
    picture = result.record.picture
    # A wide photo stands halfway up, with its colour bar under it.
    bottom = (
        0 if picture is None else max(0.1, (1 - INSET_PIXELS * len(picture) / picture.shape[1] / room) / 2)
    )
    under_inset = {"x": (INSET - 0.02) / 2, "len": 0.7 * INSET, "y": bottom}
    figure.update_traces(colorbar=under_inset, selector={"type": "heatmap"})
    layout, own = figure.layout, inset.layout
    layout.images = [image.update(second) for image in own.images]
    layout.shapes += tuple(shape.update(second) for shape in own.shapes)
    layout.annotations += tuple(note.update(second) for note in own.annotations)
    is_square = {"scaleanchor": "x2"} if own.yaxis.scaleanchor else {}
    figure.update_layout(
        xaxis={"domain": [INSET + INSET_LABELS, 1]},
        yaxis={"automargin": False},
        xaxis2=own.xaxis.to_plotly_json() | {"domain": [0, INSET - 0.02], "anchor": "y2"},
        yaxis2=own.yaxis.to_plotly_json() | {"anchor": "x2", "domain": [bottom, 1]} | is_square,
    )
    # On a phone it goes above them.
    narrow |= {"xaxis.domain": [0.4, 1], "xaxis2.domain": [0, 1], "xaxis2.visible": False, "margin.t": 0}
    narrow |= {"yaxis.domain": [0, 0.64], "yaxis2.domain": [0.72, 1], "yaxis.tickfont.size": 10}
    lane_of = {position: at for at, lane in enumerate(lanes) for position in lane.positions}
    return [[*np.round(box, 1).tolist(), lane_of[position]] for position, box in boxes.items()]
