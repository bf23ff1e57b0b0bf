"""One score for each token: as bars, over a photo, or under a time series."""

import base64
import io
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from flowcore.analysis.display import PLAIN, Look
from flowcore.figures import style
from flowcore.figures.scales import ScaledScores
from flowcore.figures.style import BLUE, GREY, ORANGE, plain, rgba, shortened
from flowcore.record import Record

MOST_BARS = 8
SHADE, GLOW = (8, 10, 24), (70, 225, 255)


def bars(found: ScaledScores, most: int = MOST_BARS) -> go.Figure:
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
        marker={"color": [rgba(ORANGE if value < 0 else BLUE, 0.85) for value in values]},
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
    rest = (
        f"{hidden_ties} more tie with the last"
        if hidden_ties
        else f"top {most} of {len(order)}"
        if len(order) > most
        else ""
    )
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
        yaxis={
            "autorange": "reversed",
            **style.ticks(labels),
        },
    )


def overlay(
    record: Record,
    found: ScaledScores | None,
    look: Look = PLAIN,
    marked: Collection[int] = (),
    removed: Collection[int] = (),
    height: int = 380,
) -> go.Figure:
    """The photo at its own aspect ratio, lit where scores are high. What the model never saw is greyed."""
    assert record.picture is not None
    rows, columns = record.picture.shape[:2]
    patches = [position for position, token in enumerate(record.tokens) if token.kind == "patch"]
    boxes = {
        position: np.multiply(record.tokens[position].extent, (columns, rows) * 2).tolist()
        for position in patches
    }
    corners = np.array(list(boxes.values()))
    xs, ys = ([*np.unique(corners[:, axis]), corners[:, axis + 2].max()] for axis in (0, 1))
    grid = (len(ys) - 1, len(xs) - 1)
    values = strengths = np.zeros(len(patches))
    if found:
        values, strengths = found.values[found.is_patch], found.strengths[found.is_patch]
    lit = [
        (0.0, rgba(SHADE, 0.75)),
        (0.22, rgba(SHADE, 0.55)),
        (0.48, rgba(BLUE, 0.75)),
        (0.75, rgba(GLOW)),
        (1.0, "rgb(240,255,255)"),
    ]
    signed = bool(found and found.signed)
    if signed:
        lit = [
            (0.0, rgba(ORANGE)),
            (0.225, rgba(ORANGE, 0.6)),
            (0.4, rgba(SHADE, 0.6)),
            *((0.5 + at / 2, colour) for at, colour in lit),
        ]
    trace = go.Heatmap(
        z=strengths.reshape(grid),
        x=xs,
        y=ys,
        zmin=-1 if signed else 0,
        zmax=1,
        colorscale=lit,
        opacity=look.opacity if found else 0,
        zsmooth="fast" if look.smooth else False,
        showscale=False,
        customdata=np.reshape(patches, grid).tolist(),
        text=np.reshape(
            [
                f"{record.tokens[at].label}" + (f": {value:.4g}" if found else "")
                for at, value in zip(patches, values, strict=True)
            ],
            grid,
        ).tolist(),
        hovertemplate="%{text}<extra></extra>",
    )
    unseen = [
        (0, 0, columns, ys[0]),
        (0, ys[-1], columns, rows),
        (0, ys[0], xs[0], ys[-1]),
        (xs[-1], ys[0], columns, ys[-1]),
    ]
    shapes = [
        _box(box, fillcolor="rgba(45,45,50,0.88)") for box in unseen if box[2] > box[0] and box[3] > box[1]
    ]
    shapes += [_box(boxes[at], fillcolor="rgb(128,128,128)") for at in removed if at in boxes]
    shapes += [_box(boxes[at], line={"color": "white", "width": 3}) for at in marked if at in boxes]
    if found and not removed and (named := [boxes[at] for at in found.outlined if at in boxes]):
        shapes.append({"type": "path", "path": _outline(named), "line": {"color": "white", "width": 2}})
    photo = {"source": jpeg_url(record.picture, 2 * height), "x": 0, "y": 0, "sizex": columns, "sizey": rows}
    fixed = {"visible": False, "constrain": "domain", "fixedrange": True}
    return style.figure(
        [trace],
        height,
        images=[photo | {"xref": "x", "yref": "y", "sizing": "stretch", "layer": "below"}],
        shapes=shapes,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        xaxis=fixed | {"range": [0, columns]},
        yaxis=fixed | {"range": [rows, 0], "scaleanchor": "x", "constraintoward": "top"},
    )


def _outline(boxes: list[list[float]]) -> str:
    """An SVG path along the sides that no two of the boxes share."""
    sides = Counter(
        side
        for left, top, right, bottom in np.round(boxes, 1).tolist()
        for side in (
            (left, top, right, top),
            (left, bottom, right, bottom),
            (left, top, left, bottom),
            (right, top, right, bottom),
        )
    )
    return "".join("M{},{}L{},{}".format(*side) for side, count in sides.items() if count == 1)


def _box(box: Any, **look: Any) -> dict[str, Any]:
    return {
        "type": "rect",
        "line": {"width": 0},
        **dict(zip(("x0", "y0", "x1", "y1"), box, strict=True)),
        **look,
    }


def jpeg_url(picture: np.ndarray, height: int) -> str:
    file, image = io.BytesIO(), Image.fromarray(picture)
    image.thumbnail((image.width, height))
    image.save(file, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def series(
    record: Record,
    found: ScaledScores | None,
    removed: Collection[int] = (),
    height: int = 400,
    compact: bool = False,
) -> go.Figure:
    """History and forecast on the real time axis, above each span's score, or its share if unsigned."""
    assert record.forecast is not None
    forecast, count = record.forecast, len(record.forecast.history)
    steps = np.arange(1, count + forecast.bands.shape[1] + 1)
    # Plotly reads numbers on a date axis as milliseconds, which lets bars have uneven widths.
    times = steps if forecast.times is None else forecast.times.astype("M8[us]").astype(float) / 1000
    past, future = times[:count], times[count:]
    low, median, high = forecast.bands
    band = {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip"}
    traces: list[Any] = [
        go.Scatter(
            x=past, y=forecast.history, name="History", mode="lines", line={"color": rgba(GREY), "width": 1.5}
        ),
        go.Scatter(x=future, y=low, showlegend=False, **band),
        go.Scatter(
            x=future, y=high, name="80% interval", fill="tonexty", fillcolor=rgba(style.GREEN, 0.2), **band
        ),
        go.Scatter(
            x=future,
            y=median,
            name="Forecast",
            mode="lines",
            line={"color": rgba(style.GREEN)},
            customdata=[f"step:{step}" for step in range(len(future))],
        ),
        go.Scatter(
            x=future[[record.step]],
            y=median[[record.step]],
            name="Step explained",
            mode="markers",
            marker={"size": 12, "color": rgba(ORANGE)},
            hoverinfo="skip",
        ),
    ]
    signed = bool(found and found.signed)
    if found:
        traces.append(_span_bars(record, found, times, removed))
    return style.figure(
        traces,
        height,
        showlegend=not compact,
        legend=style.TOP_LEGEND,
        xaxis={"type": "linear" if forecast.times is None else "date", "anchor": "y2" if found else "y"},
        yaxis={
            "domain": [0.36 if found else 0, 1],
            "title": {"text": shortened(forecast.name, 28)},
            "zeroline": False,
        },
        yaxis2={
            "domain": [0, 0.3],
            "tickformat": "" if signed else ".0%",
            "title": {"text": "Effect" if signed else "Share"},
            "autorangeoptions": {"include": found.least_limit if found else 0},
            "automargin": True,
            "gridcolor": rgba(GREY, 0.2),
        },
    )


def _span_bars(record: Record, found: ScaledScores, times: np.ndarray, removed: Collection[int]) -> go.Bar:
    spans = [position for position, token in enumerate(record.tokens) if token.kind == "span"]
    edges = (
        times[np.array([record.tokens[position].extent for position in spans], int)]
        - (times[1] - times[0]) / 2
    )
    values = found.values[[unit.token.kind == "span" for unit in found.units]]
    if not found.signed:
        values = abs(values) / (abs(values).sum() or 1)
    return go.Bar(
        x=edges.mean(axis=1),
        width=0.94 * np.diff(edges)[:, 0],
        y=values,
        yaxis="y2",
        showlegend=False,
        marker={
            "color": [
                rgba(GREY, 0.3) if position in removed else rgba(ORANGE if value < 0 else BLUE, 0.85)
                for position, value in zip(spans, values, strict=True)
            ]
        },
        customdata=spans,
        hovertext=[plain(record.tokens[position].label) for position in spans],
        hovertemplate=f"%{{hovertext}}: %{{y:{'.4g' if found.signed else '.1%'}}}<extra></extra>",
    )
