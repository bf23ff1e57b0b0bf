"""Which parts of two inputs match: words joined by bands, or a photo lit up for each word of its caption."""

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis.result import Result
from flowcore.core.tokens import Token, joined, ninth
from flowcore.figures import style
from flowcore.figures.phrases import listed, quoted
from flowcore.figures.style import BLUE, GREY, plain, rgba, shortened
from flowcore.figures.views.picture import PictureView
from flowcore.methods.matching import Matches, Positions

MOST_ROWS, MOST_PHOTOS, MOST_NAMED, WIDEST_BAND, LONGEST_NAME = 12, 3, 3, 20, 48
# Only a word with this share of the strongest word's match gets a photo.
SLIGHTEST_WORD = 0.22


def key(result: Result) -> str:
    if result.record.picture is None:
        return (
            "A wider band is a stronger match: more of the similarity needs both parts. "
            "That is measured by removing each, and then both."
        )
    return (
        "Blue matches the word, and orange clashes with it. "
        "That is measured by showing each region alone, with and without the word."
    )


def summary(result: Result) -> str:
    found = result.matches()
    if result.record.picture is None:
        named = [
            f"{_name(result, first)} with {_name(result, second)}"
            for first, second, _ in found.strongest(MOST_NAMED)
        ]
    else:
        named = [
            f"{_name(result, word)} with the {_place(result, row)} of the picture"
            for word, row in _by_word(result).items()
        ]
    return (
        f"The model matches {listed(named)}."
        if named
        else "No part of one input matches a part of the other."
    )


def figure(result: Result, height: int = 380) -> go.Figure:
    return (
        _bands(result, result.matches(), height) if result.record.picture is None else _photos(result, height)
    )


def _name(result: Result, positions: Positions) -> str:
    label = joined(result.record.tokens, positions).label
    return quoted(label if len(label) <= LONGEST_NAME else label[: LONGEST_NAME - 1] + "…")


def _by_word(result: Result) -> dict[Positions, np.ndarray]:
    """For the words that tell a photo's regions apart most: each patch's match, as [token]."""
    found = result.matches()
    spread = np.ptp(found.values.clip(min=0), axis=0)
    words = {}
    for column in np.argsort(-spread, kind="stable")[:MOST_PHOTOS]:
        if spread[column] > SLIGHTEST_WORD * spread.max():
            words[found.second[column]] = row = np.zeros(len(result.tokens))
            for positions, value in zip(found.first, found.values[:, column], strict=True):
                row[list(positions)] = value
    return words


def _place(result: Result, row: np.ndarray) -> str:
    """Where the middle of its best regions lies."""
    best = np.flatnonzero(row >= row.max() / 2)
    middle = np.average([result.record.tokens[at].extent for at in best], axis=0, weights=row[best])
    return ninth(Token("", "patch", extent=tuple(middle)))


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
        for part, level in rows[side].items():
            label = shortened(joined(tokens, part).label, LONGEST_NAME)
            look = {"text": f"<b>{label}</b>"} if part in matched else {"text": label, "opacity": 0.6}
            notes.append(place | look | {"y": level, "font": {"size": 19 if len(label) < 24 else 14}})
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


def _photos(result: Result, height: int) -> go.Figure:
    """Each word has its own scale."""
    view, words = PictureView(result), _by_word(result)
    if not words:
        return view.input_figure(height)
    values = np.array([row / abs(row).max() for row in words.values()])
    return view.side_by_side(values, [_name(result, word) for word in words], height)
