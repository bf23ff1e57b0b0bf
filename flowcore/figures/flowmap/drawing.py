"""A map as a Plotly figure. Its `layout.meta.flowmap` tells assets/flowmap.js what to light up and say."""

import textwrap
from typing import Any

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis.flowmap import Band, FlowMap
from flowcore.analysis.lanes import REST
from flowcore.analysis.result import Result
from flowcore.core.tokens import visible
from flowcore.figures import phrases, style
from flowcore.figures.flowmap.geometry import LEAD_IN, NODE, ROW, MapGeometry, Ribbon
from flowcore.figures.flowmap.wording import MapWording
from flowcore.figures.scales import scaled
from flowcore.figures.style import BLUE, GREY, ORANGE, RED, VIOLET, plain, rgba, shortened
from flowcore.figures.views import view_of

HEIGHT = 400
# The bottom margin holds the layers' numbers, and the play button with its sentence.
TOP, BOTTOM, RIGHT = 26, 74, 124
INSET, INSET_LABELS = 0.38, 0.17
INSET_PIXELS = 290
BRIEF_LABELS = {"the answer forms here": "the answer", "everything else": "the rest"}
MUTED = rgba(GREY)


def map_figure(result: Result, found: FlowMap, height: int = HEIGHT, size: int = 15) -> go.Figure:
    """`size` is that of the labels, in pixels."""
    words, grow = MapWording(result, found), size / 15
    margin = {"l": 8, "r": round(RIGHT * grow), "t": round(TOP * grow), "b": round(BOTTOM * grow)}
    room = (height - margin["t"] - margin["b"]) / grow
    shape = MapGeometry(found, room, words.method.signed and found.source is None)
    has_inset, lanes = view_of(result).draws_input, range(len(found.lanes))
    labels = [_label(words, shape, at, brief=has_inset) for at in lanes]
    ticks, few_ticks = (_ticks(words, shape, apart) for apart in (0.028 if has_inset else 0.015, 0.05))
    fixed = {"showgrid": False, "zeroline": False, "fixedrange": True, "ticks": ""}
    figure = style.figure(
        _traces(words, shape),
        height,
        margin=margin,
        font={"size": size},
        shapes=_shapes(words, shape),
        annotations=_notes(words, shape, size) + _callouts(words, shape, size),
        xaxis=fixed
        | {"range": [0, 1], "automargin": False, "tickangle": 0, "tickfont": {"size": size - 1}}
        | {"tickvals": ticks[0], "ticktext": ticks[1]},
        yaxis=fixed
        | {"range": [room, 0], "tickvals": shape.label_heights, "ticktext": labels, "ticklabelstandoff": 4}
        | {"tickfont": {"size": size * min(1, 1.1 * shape.squeeze)}},
    )
    narrow = {f"annotations[{at}].visible": False for at in range(3, len(figure.layout.annotations))} | {
        "margin.r": 74,
        "yaxis.ticktext": [_label(words, shape, at, brief=True) for at in lanes],
        "yaxis.tickfont.size": 13,
        "xaxis.tickvals": few_ticks[0],
        "xaxis.ticktext": few_ticks[1],
        "annotations[0].font.size": 12,
        "annotations[0].text": _answer(words, 9),
        "annotations[1].text": _legend(words, brief=True),
        "annotations[1].font.size": 12,
        "annotations[2].text": "Layer",
    }
    boxes = _add_inset(figure, words, narrow, room)
    return figure.update_layout(meta={"flowmap": _script(words, shape) | {"boxes": boxes, "narrow": narrow}})


def _colour(words: MapWording, amount: float) -> style.Colour:
    return VIOLET if words.method.reads_attention else ORANGE if amount < 0 else BLUE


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
        colour = _colour(words, band.amount)
        hatched = {
            "fillpattern": {
                "shape": "/",
                "fgcolor": rgba(colour, 0.8),
                "bgcolor": rgba(colour, 0.16),
                "size": 7,
            }
        }
        look = {} if band.is_traced else hatched
        traces.append(filled(shape.ribbon(number), rgba(colour, 0.82), number, words.band(band), **look))
    for number, band in enumerate(found.faint, start=len(found.bands)):
        thread = filled(shape.thread(band), rgba(_colour(words, band.amount)), number, "", opacity=0)
        traces.append(thread.update(hoverinfo="skip"))
    return traces + _marks(words, shape)


def _marks(words: MapWording, shape: MapGeometry) -> list[go.Scatter]:
    found, traces = words.found, []
    for number, band in enumerate(found.bands):
        if band.cut is not None and band.cut < len(found.spans):
            x, y = shape.middle(number, band.cut)
            marker = {
                "symbol": "diamond",
                "size": 11,
                "color": rgba(RED),
                "line": {"width": 1, "color": "white"},
            }
            traces.append(
                go.Scatter(
                    x=[x], y=[y], mode="markers", marker=marker, meta={"band": number}, hoverinfo="skip"
                )
            )
        if band.cancelled is not None:
            (x, y), size = shape.end(number), float(np.clip(shape.widths[number], 7, 14))
            marker = {"symbol": "x", "size": size, "color": rgba(GREY)}
            traces.append(
                go.Scatter(
                    x=[x], y=[y], mode="markers", marker=marker, meta={"band": number}, hoverinfo="skip"
                )
            )
    return traces


def _callouts(words: MapWording, shape: MapGeometry, size: int) -> list[dict[str, Any]]:
    """The main hand-over, and why a wide band has none."""
    found, notes = words.found, []
    look = {
        "showarrow": False,
        "bgcolor": "rgba(20,24,32,0.72)",
        "font": {"size": size - 3, "color": "white"},
    }
    if found.source is None and not words.method.reads_attention and (main := found.main_handover):
        x, y = shape.middle(found.handovers()[main][0], main[0])
        # On the side that the band has left empty, so that it hides nothing.
        away = {
            "ax": -60 if x > 0.25 else 60,
            "ay": 26 * np.sign(main[2] - main[1]) * (1 if x > 0.25 else -1),
        }
        arrow = {"showarrow": True, "arrowhead": 6, "arrowwidth": 1.5, "arrowcolor": "rgb(70,76,90)"}
        notes.append(look | arrow | away | {"x": x, "y": y, "text": "main hand-over"})
    for number, band in enumerate(found.bands):
        if not band.is_traced and shape.widths[number] > ROW and words.is_read(band):
            y = shape.tops[number, 0] + shape.widths[number] / 2
            notes.append(look | {"x": 0.6, "y": y, "text": "no route to trace: the answer is read here"})
    return notes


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
            rgba(_colour(words, found.quiet[at]) if shape.is_empty[at] else GREY, 0.3),
        )
        shapes.append(
            style.box(0, top, LEAD_IN / 2, top + shape.stubs[at] * shape.scale, fillcolor=colour, **below)
        )
    top, bottom = shape.answer_height + np.array([-1, 1]) * max(14, shape.arriving_width / 2)
    return [*shapes, style.box(1 - NODE, top, 1, bottom, fillcolor="rgb(95,103,118)")]


def _label(words: MapWording, shape: MapGeometry, at: int, brief: bool) -> str:
    found, (before, own) = words.found, words.label(at)
    if found.lanes[at].token == REST and not shape.is_quiet_to_scale:
        own = f"the other {words.quiet_share}"
    own = shortened(BRIEF_LABELS.get(own, own), 16) if brief else shortened(own, 24)
    if found.lanes[at].token.kind == "special" and not any(band.lanes[0] == at for band in found.bands):
        return f'<span style="color:{MUTED}"><i>{own}</i></span>'
    lead = f'<span style="color:{MUTED}">{plain(before)}</span> ' * bool(before and not brief)
    return f"{lead}{own}" if shape.is_empty[at] else f"{lead}<b>{own}</b>"


def _ticks(words: MapWording, shape: MapGeometry, apart: float) -> tuple[list[float], list[str]]:
    """The widest layers whose numbers stay `apart`."""
    middles, kept = (shape.xs[1:] + shape.xs[:-1]) / 2, list[int]()
    for at in np.argsort(-np.diff(shape.xs).round(6), kind="stable").tolist():
        if all(abs(middles[at] - middles[other]) > apart * (1 + len(words.tick(at))) for other in kept):
            kept.append(at)
    return middles[kept].tolist(), [plain(words.tick(at)) for at in kept]


def _answer(words: MapWording, characters: int) -> str:
    answer = words.result.answer
    name, value = words.goal, ""
    if answer and words.result.settings.target is None:
        name = visible(answer.label) if answer.is_probability else answer.heading
        value = phrases.percent(answer.value) if answer.is_probability else phrases.number(answer.value)
        value += f" against {visible(answer.against)}" if answer.against is not None else ""
    lines = [
        f"<b>{plain(line)}</b>" for line in textwrap.wrap(name, characters, max_lines=4, placeholder="…")
    ]
    return "<br>".join([*lines, *map(plain, textwrap.wrap(value, characters + 1))])


def _legend(words: MapWording, brief: bool) -> str:
    found, answer = words.found, words.result.answer
    sides = ("for", "against") if brief else ("for the answer", "against it")
    if answer and not answer.is_probability:
        sides = ("raises", "lowers") if brief else (f"raises {phrases.answer_name(answer)}", "lowers it")
    keys = [("■", rgba(BLUE), sides[0]), ("■", rgba(ORANGE), sides[1])]
    if words.method.reads_attention:
        keys = [("■", rgba(VIOLET), words.method.label.lower() + ", whatever the answer" * (not brief))]
    keys += [("▨", MUTED, "untraced")] * any(not band.is_traced for band in found.bands)
    keys += [("✖", MUTED, "cancelled" + " out" * (not brief))] * any(
        band.cancelled is not None for band in found.bands
    )
    is_cut = any(band.cut is not None and band.cut < len(found.spans) for band in found.bands)
    keys += [("◆", rgba(RED), "minimum cut")] * is_cut
    return "   ".join(
        f'<span style="color:{colour}">{mark}</span> {plain(name)}' for mark, colour, name in keys
    )


def _notes(words: MapWording, shape: MapGeometry, size: int) -> list[dict[str, Any]]:
    is_coded = any(words.tick(at)[0] in "ED" for at in range(len(words.found.spans)))
    small, domain = {"font": {"size": size - 1}}, {"xref": "x domain", "yref": "y domain"}
    name = "E encoder,<br>D decoder" if is_coded else "Layer"
    return [
        style.note(
            _answer(words, 11),
            1,
            1 - shape.answer_height / shape.height,
            "left middle",
            xshift=4,
            align="left",
            font={"size": size + 4},
        )
        | domain,
        style.note(_legend(words, brief=False), 1, 1, "right bottom", xshift=60, yshift=2, **small) | domain,
        style.note(name, 0, 0, "right top", yshift=-1, font={"size": size - 1 - 3 * is_coded}) | domain,
    ]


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


def _script(words: MapWording, shape: MapGeometry) -> dict[str, Any]:
    found = words.found

    def turns(band: Band) -> list[dict[str, Any]]:
        """Where it changes lanes, and the connection that a click there would cut."""
        ends = [
            (layer, found.connection(layer, *band.lanes[layer : layer + 2]))
            for layer in np.flatnonzero(np.diff(band.lanes)).tolist()
        ]
        return [
            {
                "x": shape.xs[at : at + 2].mean(),
                "cut": one.key,
            }
            for at, one in ends
            if REST not in (one.sender.token, one.receiver.token)
        ]

    rest = len(found.lanes) - 1
    bands = [
        {"lanes": list(dict.fromkeys(band.lanes)), "say": plain(words.band(band)), "turns": turns(band)}
        for band in (*found.bands, *found.faint)
    ]
    lanes = [
        {
            "bottom": shape.borders[at + 1],
            "positions": lane.positions * (at < rest),
            "say": plain(words.lane(at)),
        }
        for at, lane in enumerate(found.lanes)
    ]
    steps = [
        {"x": shape.xs[key[0] + 1], "bands": passing, "say": plain(words.handover(*key, passing))}
        for key, passing in sorted(found.handovers().items(), key=lambda entry: entry[0][0])
    ]
    quiet = {"lanes": [rest], "say": plain(words.quiet()), "turns": []}
    return {"lanes": lanes, "bands": [*bands, quiet], "steps": steps, "say": plain(words.summary())}
