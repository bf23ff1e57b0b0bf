"""Plotly figures of a circuit, a head and an intervention."""

from collections import defaultdict
from functools import partial
from typing import Any

import plotly.graph_objects as go

from flowcore.circuits.circuit import Circuit, Edge, Node
from flowcore.circuits.layout import BOX_WIDTH, Layout, Strip, box_height, lay_out
from flowcore.circuits.reports import HeadReport, Intervention
from flowcore.figures import style
from flowcore.figures.style import plain, rgba, shortened

SIDE_COLOURS = {"destination": style.BLUE, "source": style.ORANGE, "answer": style.GREEN}
SIDE_NAMES = {"destination": "Query side", "source": "Key side", "answer": "Into the answer"}
# Colour is never the only difference between the sides.
_HANDLES = {"destination": "circle", "source": "diamond", "answer": "square"}
# Opaque and mid-dark, so that white text reads on them and they stand out on either theme.
_FILLS = {"head": "rgb(78,88,122)", "answer": "rgb(0,125,92)"}
_OTHER_FILL = "rgb(108,112,120)"
_LEGEND = {
    "orientation": "h",
    "x": 0,
    "y": 1,
    "yanchor": "bottom",
    "itemclick": False,
    "itemdoubleclick": False,
}
_AXIS_MARGIN = 86
# In a narrower slot there is no room for text, and the hover label has to do.
_LABELLED_SLOT = 50
_PANEL_MARGIN = {"l": 10, "r": 10, "t": 34, "b": 10}


def circuit_figure(
    circuit: Circuit, edges: int = 25, selected: str | None = None, width: int = 900
) -> go.Figure:
    """The strongest `edges` edges of `circuit`, by token and layer, for a plot at least `width` pixels wide.

    Clickable markers carry "node:12" or "edge:40" as `customdata`; pass one as `selected` to highlight it.

    >>> circuit_figure(circuit, edges=10).write_html("circuit.html")
    """
    shown = circuit.strongest(edges)
    layout = lay_out(shown, max(width - _AXIS_MARGIN, 100))
    traces = [*_lines(shown, layout, selected), *_handles(shown, layout, selected)]
    traces.append(_nodes(shown, layout, selected))
    labelled = layout.slot >= _LABELLED_SLOT
    top = layout.rows[-1].end
    shade = {"layer": "below", "fillcolor": rgba(style.GREY, 0.1)}
    row_names = {-1: "input", shown.nodes[0].layer: "output"}
    tokens = [_token_tick(shown.tokens, strip, labelled) for strip in layout.columns]
    layers = [row_names.get(strip.key, f"layer {strip.key + 1}") for strip in layout.rows]
    return style.figure(
        traces,
        height=int(top) + 100,
        shapes=[style.box(strip.start, 0, strip.end, top, **shade) for strip in layout.columns[::2]],
        annotations=_boxes(shown, layout, selected) if labelled else [],
        legend=_LEGEND,
        hovermode="closest",
        # From a node's marker to the corners of its box.
        hoverdistance=30,
        margin={"l": _AXIS_MARGIN - 10, "r": 10, "t": 40, "b": 60},
        xaxis=_strip_axis(layout.columns, tokens) | {"tickangle": 0 if labelled else -90},
        yaxis=_strip_axis(layout.rows, layers),
    )


def _strip_axis(strips: list[Strip], labels: list[str]) -> dict[str, Any]:
    places = {"range": [0, strips[-1].end], "tickvals": [strip.middle for strip in strips]}
    return style.ticks(labels) | places | {"fixedrange": True, "ticklabelstandoff": 5}


def _token_tick(tokens: tuple[str, ...], column: Strip, level: bool) -> str:
    if not level:
        return shortened(tokens[column.key], 8)
    # A bare position under a token such as “73” would read as part of it.
    position = f"token {column.key}" if column.size >= 70 else f"#{column.key}"
    return f"<b>{shortened(tokens[column.key], column.size / 9)}</b><br>{position}"


def _lines(circuit: Circuit, layout: Layout, selected: str | None) -> list[go.Scatter]:
    # One trace for each look rather than for each edge, since Plotly slows with the number of traces.
    largest = max((edge.influence for edge in circuit.edges), default=1.0)
    touched = {e.index for e in circuit.edges if selected in _keys(e)}
    looks: dict[tuple[bool, str, int], list[Any]] = defaultdict(list)
    for edge in circuit.edges:
        thickness = round(1 + 6 * (edge.influence / largest) ** 0.5)
        points = [(point.real, point.imag) for point in layout.routes[edge.index].points.round(1).tolist()]
        looks[edge.index in touched, edge.side, thickness] += [*points, (None, None)]
    traces, line = [], partial(go.Scatter, mode="lines", hoverinfo="skip", showlegend=False)
    for (lit, side, width), points in sorted(looks.items()):
        colour = rgba(SIDE_COLOURS[side], 0.95 if lit else 0.3 if touched else 0.55)
        xs, ys = zip(*points, strict=True)
        traces.append(line(x=xs, y=ys, line_color=colour, line_width=width))
    return traces


def _keys(edge: Edge) -> tuple[str, str, str]:
    return f"edge:{edge.index}", f"node:{edge.upstream}", f"node:{edge.downstream}"


def _clickable(
    points: list[complex], keys: list[str], hovers: list[str], selected: str | None, **marker: Any
) -> go.Scatter:
    ring = {"color": rgba(style.PINK), "width": [4 if key == selected else 0 for key in keys]}
    at = {"x": [point.real for point in points], "y": [point.imag for point in points]}
    marker |= {"opacity": 1, "line": ring}
    return go.Scatter(
        **at, mode="markers", marker=marker, customdata=keys, hovertext=hovers, hoverinfo="text"
    )


def _handles(circuit: Circuit, layout: Layout, selected: str | None) -> list[go.Scatter]:
    names = {node.index: plain(node.describe(circuit.tokens, titled=True)) for node in circuit.nodes}
    traces = []
    for side, colour in SIDE_COLOURS.items():
        edges = [edge for edge in circuit.edges if edge.side == side]
        keys = [f"edge:{edge.index}" for edge in edges]
        sizes = [20 if key == selected else 11 for key in keys]
        hovers = [
            f"from {names[edge.upstream]}<br>to {names[edge.downstream]}<br>"
            f"weight {edge.weight:.3g}, influence {edge.influence:.1%}"
            for edge in edges
        ]
        points = [layout.routes[edge.index].handle for edge in edges]
        trace = _clickable(
            points, keys, hovers, selected, color=rgba(colour), symbol=_HANDLES[side], size=sizes
        )
        traces.append(trace.update(name=SIDE_NAMES[side]))
    return traces


def _nodes(circuit: Circuit, layout: Layout, selected: str | None) -> go.Scatter:
    """What takes the clicks. Where there is room for boxes, they cover these markers."""
    nodes = circuit.nodes
    return _clickable(
        [layout.places[node.index] for node in nodes],
        [f"node:{node.index}" for node in nodes],
        [_node_hover(circuit, node) for node in nodes],
        selected,
        size=min(max(layout.slot - 4, 6), 20),
        symbol=["circle" if node.kind in _FILLS else "square" for node in nodes],
        color=[_FILLS.get(node.kind, _OTHER_FILL) for node in nodes],
    ).update(showlegend=False)


def _boxes(circuit: Circuit, layout: Layout, selected: str | None) -> list[dict[str, Any]]:
    """Labels on an opaque ground, so that no edge runs through their text."""
    width = min(BOX_WIDTH, layout.slot - 6)
    boxes = []
    for node in circuit.nodes:
        place, fill = layout.places[node.index], _FILLS.get(node.kind, _OTHER_FILL)
        chosen = selected == f"node:{node.index}"
        box = {
            "x": place.real,
            "y": place.imag,
            "text": "emb." if node.kind == "embedding" else node.title,
            "width": width - 2,
            "height": box_height(node) - 2,
            "font": {"color": "white", "size": 13},
            "bgcolor": fill,
            "bordercolor": rgba(style.PINK) if chosen else fill,
            "borderwidth": 4 if chosen else 1,
            "borderpad": 0,
            "showarrow": False,
        }
        if node.kind == "head":
            read = shortened(circuit.tokens[node.source], width / 7.5 - 2)
            box["text"] = f'<b>{node.title}</b><br><span style="font-size:13px">←{read}</span>'
        elif node.kind == "answer":
            # It is alone in its row, so it may grow as far as the plot's nearer side.
            contrast = circuit.prompt.contrast
            needed = 8.5 * len(contrast) + 16
            if needed <= 2 * min(place.real, layout.columns[-1].end - place.real):
                box |= {"text": f"<b>{plain(contrast)}</b>", "width": needed}
        boxes.append(box)
    return boxes


def _node_hover(circuit: Circuit, node: Node) -> str:
    if node.kind == "answer":
        return f"{plain(circuit.prompt.contrast)}<br>logit difference {circuit.logit_difference:.2f}"
    attention = "" if node.attention is None else f"attention {node.attention:.2f}, "
    return f"{plain(node.describe(circuit.tokens, titled=True))}<br>{attention}influence {node.influence:.1%}"


def _axis(title: str | None = None, **settings: Any) -> dict[str, Any]:
    if title:
        settings["title"] = {"text": title, "font": {"size": 15}, "standoff": 8}
    return {"fixedrange": True, "zerolinecolor": rgba(style.GREY, 0.6), **settings}


def spectrum_figure(report: HeadReport) -> go.Figure:
    """What each singular vector in a head's `report` adds to its relative attention.

    >>> figure = spectrum_figure(tracer.inspect(circuit, 1))
    """
    hover = "vector %{x} adds %{y:.3g}<br>singular value %{customdata:.3g}<extra></extra>"
    traces, titles, bar = [], [], partial(go.Bar, hovertemplate=hover)
    for side, axis, top in zip(report.sides, ("y", "y2"), (1.0, 0.42), strict=True):
        colour, faint = rgba(SIDE_COLOURS[side.side]), rgba(style.GREY, 0.45)
        colours = [colour if k in side.selected else faint for k in range(len(side.terms))]
        traces.append(bar(y=side.terms, yaxis=axis, marker_color=colours, customdata=side.singular_values))
        count = f"{len(side.selected)} of {len(side.terms)} vectors selected"
        titles.append(style.note(f"<b>{SIDE_NAMES[side.side]}</b>: {count}", 0, top, "left bottom"))
    return style.figure(
        traces,
        height=400,
        annotations=titles,
        # Plotly's own margins leave an axis title touching the edge.
        margin=_PANEL_MARGIN | {"l": 70, "b": 60},
        xaxis=_axis(
            anchor="y2", showgrid=False, zeroline=False, title="Singular vector, largest value first"
        ),
        yaxis=_axis(domain=[0.58, 1], title="Score added"),
        yaxis2=_axis(domain=[0, 0.42], title="Score added"),
    )


def writers_figure(report: HeadReport, count: int = 6) -> go.Figure:
    """The `count` largest writers, of either sign, on each side of a head's `report`.

    >>> figure = writers_figure(tracer.inspect(circuit, 1))
    """
    tokens = tuple(token if len(token) <= 12 else token[:11] + "…" for token in report.tokens)
    traces, bar = (
        [],
        partial(go.Bar, orientation="h", hovertemplate="%{hovertext}<br>adds %{x:.3g}<extra></extra>"),
    )
    rows: list[int] = []
    labels: list[str] = []
    row = 0
    for side in report.sides:
        largest = sorted(side.writers, key=lambda writer: -abs(writer.weight))[:count]
        largest.sort(key=lambda writer: -writer.weight)
        own = list(range(row, row + len(largest)))
        names = [plain(writer.component.describe(tokens, titled=True)) for writer in largest]
        trace = bar(x=[writer.weight for writer in largest], y=own, hovertext=names)
        traces.append(trace.update(name=SIDE_NAMES[side.side], marker_color=rgba(SIDE_COLOURS[side.side])))
        rows, labels, row = rows + own, labels + names, row + len(largest) + 1
    return style.figure(
        traces,
        height=100 + 24 * row,
        barmode="overlay",
        margin=_PANEL_MARGIN | {"b": 60},
        showlegend=True,
        # From the right, because long labels leave the plot narrower than its legend.
        legend=_LEGEND | {"x": 1, "xanchor": "right"},
        xaxis=_axis(title="Score added"),
        yaxis=_axis(tickvals=rows, ticktext=labels, autorange="reversed", showgrid=False, zeroline=False),
    )


def intervention_figure(result: Intervention) -> go.Figure:
    """An intervention's `result`, beside the mean and the range of its random controls.

    >>> figure = intervention_figure(tracer.intervene(circuit, 0))
    """
    measures = {"attention": "Attention", "logit_difference": "Logit difference"}
    if result.before.attention is None:
        del measures["attention"]
    names = ["Before", "Ablated" if result.action == "ablate" else "Boosted", "Random<br>control"]
    colours = [rgba(style.GREY, 0.7), rgba(style.BLUE), rgba(style.YELLOW, 0.8)]
    traces, titles, axes, hover = [], [], {}, "%{y:.4g}<extra></extra>"
    for panel, (measure, title) in enumerate(measures.items()):
        values = [getattr(each, measure) for each in (result.before, result.after, result.control)]
        draws = [getattr(each, measure) for each in result.controls]
        suffix, left = "2" if panel else "", 0.56 * panel
        on = {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}
        low, high = min(0, *values, *draws), max(0, *values, *draws)
        headroom = 0.18 * (high - low) or 1.0
        dots = {"mode": "markers", "marker": {"color": rgba(style.GREY), "size": 7}}
        # The numbers stand in a row above the bars, clear of the draws.
        numbers = {"y": [high + headroom / 2] * 3, "text": [f"{value:.3f}" for value in values]}
        traces += [
            go.Bar(x=names, y=values, marker_color=colours, hovertemplate=hover, **on),
            go.Scatter(x=names[2:] * len(draws), y=draws, hovertemplate=f"one draw: {hover}", **dots, **on),
            go.Scatter(x=names, mode="text", hoverinfo="skip", **numbers, **on),
        ]
        titles.append(style.note(f"<b>{title}</b>", left, 1, "left bottom"))
        domain = [left, left + 0.44] if len(measures) == 2 else [0, 1]
        axes[f"xaxis{suffix}"] = _axis(domain=domain, anchor=on["yaxis"], showgrid=False, tickangle=0)
        axes[f"yaxis{suffix}"] = _axis(
            anchor=on["xaxis"], range=[low * 1.05, high + headroom], showgrid=False
        )
    return style.figure(traces, height=300, annotations=titles, margin=_PANEL_MARGIN, **axes)
