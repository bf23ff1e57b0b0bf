"""What a lesson is made of: puzzles, each a scene to predict from and the scenes that reveal the answer."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import plotly.graph_objects as go


class Option(NamedTuple):
    label: str
    right: bool
    why: str


class Scene(NamedTuple):
    caption: str
    figure: go.Figure | None = None
    texts: tuple[tuple[str, str], ...] = ()
    """(title, HTML that is already escaped)"""
    table: tuple[tuple[str, ...], ...] = ()
    """The header, then the rows."""


class Puzzle(NamedTuple):
    setup: Scene
    question: str
    options: tuple[Option, ...]
    reveal: tuple[Scene, ...]


class Lesson(NamedTuple):
    lead: str
    puzzles: tuple[Puzzle, ...]
    takeaway: str
    command: str = ""
    """What regenerates the lesson's saved result."""


def amount(value: float) -> str:
    return f"{round(value, 3) + 0.0:g}"


def numeric_options(truth: float, guesses: Iterable[tuple[float, str]]) -> tuple[Option, ...]:
    """(value, why) in rising order, so that position gives nothing away. Of equal values the first stays."""
    distinct: dict[float, str] = {}
    for value, why in guesses:
        distinct.setdefault(round(value, 3), why)
    return tuple(
        Option(amount(value), math.isclose(value, round(truth, 3)), why)
        for value, why in sorted(distinct.items())
    )
