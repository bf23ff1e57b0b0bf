"""Colours, escaping and layout shared by every figure.

Blue always means "for" and orange "against", and they stay apart under the common colour-vision
deficiencies. A score with no sign is violet. Scales fade to transparent rather than to white, so one figure
serves the light and the dark theme.
"""

import html
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

Colour = tuple[int, int, int]

BLUE = (30, 125, 215)
ORANGE = (230, 120, 10)
GREEN = (0, 158, 115)
PINK = (204, 121, 167)
YELLOW = (200, 170, 20)
SKY = (86, 180, 233)
GREY = (135, 140, 150)
VIOLET = (150, 85, 190)
RED = (220, 45, 75)


def rgba(colour: Colour, alpha: float = 1.0) -> str:
    return f"rgba({colour[0]},{colour[1]},{colour[2]},{alpha:.3f})"


def score_colour(value: float, signed: bool = True, alpha: float = 0.85) -> str:
    return rgba(VIOLET if not signed else ORANGE if value < 0 else BLUE, alpha)


ONE_SIDED = [[0.0, rgba(VIOLET, 0.03)], [1.0, rgba(VIOLET)]]
TWO_SIDED = [[0.0, rgba(ORANGE)], [0.5, rgba(ORANGE, 0.0)], [0.5, rgba(BLUE, 0.0)], [1.0, rgba(BLUE)]]
TOP_LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "font": {"size": 15}}


def plain(text: str) -> str:
    """Text that Plotly draws as typed: no tags, no LaTeX, no hover-template fields."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def figure(traces: list[Any], height: int, **layout: Any) -> go.Figure:
    """A figure with the house layout; `layout` overrides it."""
    house = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 12, "b": 10},
        "font": {"size": 15},
        "showlegend": "legend" in layout,
        "dragmode": False,
        # Copying a full template into each figure costs more than drawing most of them.
        "template": {},
    }
    axis = {"automargin": True, "gridcolor": rgba(GREY, 0.2), "tickfont": {"size": 15}}
    for name in ("xaxis", "yaxis", *(layout.keys() & {"xaxis2", "yaxis2"})):
        layout[name] = axis | layout.get(name, {})
    return go.Figure(traces, house | layout)


def shortened(text: str, characters: float = 22) -> str:
    """An axis label, escaped. The hover label has the whole of it."""
    limit = max(int(characters), 2)
    return plain(text if len(text) <= limit else text[: limit - 1] + "…")


def ticks(labels: Sequence[str]) -> dict[str, Any]:
    """An axis by position, since a category axis would merge repeated words."""
    return {"tickvals": [*range(len(labels))], "ticktext": [*labels], "showgrid": False, "zeroline": False}


def note(text: str, x: float, y: float, anchor: str, **look: Any) -> dict[str, Any]:
    """Text at shares of the plot's width and height. `anchor` is its own corner, such as "left bottom"."""
    xanchor, yanchor = anchor.split()
    place = {"x": x, "y": y, "xref": "paper", "yref": "paper", "xanchor": xanchor, "yanchor": yanchor}
    return {"text": text, "showarrow": False, **place, **look}


def box(left: float, top: float, right: float, bottom: float, **look: Any) -> dict[str, Any]:
    return {"type": "rect", "x0": left, "y0": top, "x1": right, "y1": bottom, "line": {"width": 0}} | look


def colour_range(high: float, signed: bool) -> dict[str, Any]:
    """For a heatmap."""
    return {"zmin": -high if signed else 0, "zmax": high, "colorscale": TWO_SIDED if signed else ONE_SIDED}
