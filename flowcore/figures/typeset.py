"""The coloured text as a Plotly figure, so that it exports like any other. Its type is of fixed width."""

import unicodedata

import plotly.graph_objects as go

from flowcore.errors import InputError
from flowcore.figures import style
from flowcore.figures.scales import ScaledScores
from flowcore.figures.style import plain, score_colour
from flowcore.figures.text import STRONGEST

COLUMNS, SIZE, LINE = 72, 18, 34
FONT = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
# A character of those fonts is 0.6 of their size wide.
WIDTH = round(COLUMNS * SIZE * 0.6)


def text_figure(found: ScaledScores) -> go.Figure:
    shown = [
        (unit.token, strength)
        for unit, strength in zip(found.units, found.strengths, strict=True)
        if unit.token.kind in ("text", "special")
    ]
    if not shown:
        raise InputError("This input has no text; draw its “scores” instead.")
    directions = (unicodedata.bidirectional(character) for token, _ in shown for character in token.text)
    is_mirrored = next((one for one in directions if one in ("L", "R", "AL")), "L") != "L"
    boxes, places, words, line, column, part = [], [], [], 0, 0, shown[0][0].part
    for token, strength in shown:
        whole = token.text.strip() or token.label
        column += bool(column and token.text[:1].isspace())
        starts_line = "\n" in token.text or token.part != part
        for word in (whole[start : start + COLUMNS] for start in range(0, len(whole), COLUMNS)):
            if column and (starts_line or column + _width(word) > COLUMNS):
                line, column = line + 1, 0
            colour = score_colour(strength, found.signed, STRONGEST * abs(strength))
            boxes.append(
                style.box(
                    column - 0.2,
                    line - 0.42,
                    column + _width(word) + 0.2,
                    line + 0.42,
                    fillcolor=colour,
                    layer="below",
                )
            )
            places.append((column + _width(word) / 2, line))
            words.append(plain(word))
            column, part = column + _width(word), token.part
    xs, ys = zip(*places, strict=True)
    return style.figure(
        [
            go.Scatter(
                x=xs, y=ys, text=words, mode="text", textfont={"family": FONT, "size": SIZE}, hoverinfo="skip"
            )
        ],
        22 + LINE * (line + 1),
        width=WIDTH + 32,
        shapes=boxes,
        xaxis={"visible": False, "range": [-0.5, COLUMNS + 0.5][:: -1 if is_mirrored else 1]},
        yaxis={"visible": False, "range": [line + 0.5, -0.5]},
    )


def _width(word: str) -> int:
    letters = (letter for letter in word if unicodedata.category(letter) not in ("Mn", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters) or 1
