"""Which parts of two inputs match: words joined by bands, or a photo lit up for each word of its caption."""

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis.result import Result
from flowcore.core.tokens import joined
from flowcore.figures import style
from flowcore.figures.phrases import listed, quoted, region
from flowcore.figures.style import BLUE, GREY, plain, rgba, shortened
from flowcore.figures.views.picture import PictureView
from flowcore.methods.matching import Matches, Positions

MOST_ROWS, MOST_PHOTOS, MOST_NAMED, WIDEST_BAND, LONGEST_NAME = 12, 3, 3, 20, 48
MEANING = "A match is the similarity that needs both parts. It is measured by removing each, and then both."


def summary(result: Result) -> str:
    found = result.matches()
    pairs = found.strongest(MOST_NAMED) if result.record.picture is None else _best_regions(found)
    if not pairs:
        return "No part of one input matches a part of the other."
    named = [
        f"{_name(result, second)} with {_name(result, first)}"
        if result.record.picture is not None
        else f"{_name(result, first)} with {_name(result, second)}"
        for first, second, _ in pairs
    ]
    return f"The model matches {listed(named)}."


def figure(result: Result, height: int = 380) -> go.Figure:
    draw = _bands if result.record.picture is None else _photos
    return draw(result, result.matches(), height)


def _name(result: Result, positions: Positions) -> str:
    tokens = result.record.tokens
    if tokens[positions[0]].kind == "patch":
        return f"the {region([tokens[at] for at in positions], np.ones(len(positions)))} of the picture"
    label = joined(tokens, positions).label
    return quoted(label if len(label) <= LONGEST_NAME else label[: LONGEST_NAME - 1] + "…")


def _best_regions(found: Matches) -> list[tuple[Positions, Positions, float]]:
    """For the words that match most."""
    best = {
        second: (first, second, value) for first, second, value in found.strongest(found.values.size)[::-1]
    }
    return sorted(best.values(), key=lambda pair: -pair[2])[:MOST_PHOTOS]


def _bands(result: Result, found: Matches, height: int) -> go.Figure:
    """A long text shows only the parts that have a band."""
    pairs, tokens = found.strongest(), result.record.tokens
    traces, notes, rows = [], [], []
    for side, parts in enumerate((found.first, found.second)):
        matched = {pair[side] for pair in pairs}
        shown = [part for part in parts if len(parts) <= MOST_ROWS or part in matched]
        rows.append({part: (row + 0.5) / len(shown) for row, part in enumerate(shown)})
        title = tokens[parts[0][0]].part + f" ({len(shown)} of {len(parts)} parts)" * (
            len(shown) < len(parts)
        )
        place = {"x": side, "xanchor": ("right", "left")[side], "xshift": (-10, 10)[side], "showarrow": False}
        notes.append(place | {"y": -0.05, "text": plain(title), "font": {"size": 14, "color": rgba(GREY)}})
        for part, y in rows[side].items():
            label = shortened(joined(tokens, part).label, LONGEST_NAME)
            look = {"text": f"<b>{label}</b>"} if part in matched else {"text": label, "opacity": 0.6}
            notes.append(place | look | {"y": y, "font": {"size": 19 if len(label) < 24 else 14}})
    x = np.linspace(0, 1, 24)
    for first, second, value in pairs[::-1]:
        share, y = (
            value / pairs[0][2],
            rows[0][first] + (rows[1][second] - rows[0][first]) * (3 - 2 * x) * x**2,
        )
        line = {"width": max(2, WIDEST_BAND * share), "color": rgba(BLUE, 0.25 + 0.55 * share)}
        about = plain(f"{_name(result, first)} with {_name(result, second)}: {value:.3f}")
        traces.append(go.Scatter(x=x, y=y, mode="lines", line=line, hovertext=about, hoverinfo="text"))
    hidden = {"visible": False, "fixedrange": True}
    return style.figure(
        traces,
        height,
        annotations=notes,
        xaxis=hidden | {"range": [-1, 2]},
        yaxis=hidden | {"range": [1, -0.1]},
    )


def _photos(result: Result, found: Matches, height: int) -> go.Figure:
    words = [second for _, second, _ in _best_regions(found)] or list(found.second[:1])
    values, titles = np.zeros((len(words), len(result.tokens))), [_name(result, word) for word in words]
    for row, word in zip(values, words, strict=True):
        for positions, value in zip(found.first, found.values[:, found.second.index(word)], strict=True):
            row[list(positions)] = value
    return PictureView(result).side_by_side(values, titles, height)
