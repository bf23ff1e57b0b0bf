"""The lesson on circuits: why one made-up head prefers one token, from the query's side."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from flowcore.figures.captions import listed, quoted
from flowcore.figures.style import BLUE, GREY, ORANGE
from flowcore.learn import drawing
from flowcore.learn.lesson import Lesson, Option, Puzzle, Scene, amount, numeric_options

WORDS = ("Mary", "John", "gave", "to")
SOURCE = 0
# A key's score is query @ FORM @ key. A diagonal form keeps the arithmetic within reach of a pencil.
FORM = np.diag([3.0, 2.5, 2.0, 1.5, 1.0, 0.5])
KEYS = np.array([[1, 1, 0, 1, 1, 0], [1, 0, 1, 0, 0, 1], [1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, 1]])
WRITES = {
    "The word": (1.6, 0.0, 0.1, 0.1, 0.0, 0.1),
    "Head A": (0.1, 0.0, 0.2, 0.0, 0.15, 0.2),
    "Head B": (0.3, 0.6, 0.0, 0.7, 0.0, 0.0),
}


class Decomposed(NamedTuple):
    terms: np.ndarray
    """[singular vector]: its part of the source's score minus the other keys' mean score."""
    selected: np.ndarray
    writers: np.ndarray
    attention: np.ndarray
    ablated: float
    control: float
    """The mean over every equally large choice of unselected vectors."""


def read() -> Decomposed:
    # flowcore.circuits.signals does this for real heads, and importing it loads torch.
    vectors = np.linalg.svd(FORM).U
    writes = np.array(list(WRITES.values()))
    query = writes.sum(axis=0)
    pull = FORM @ (KEYS[SOURCE] - np.delete(KEYS, SOURCE, axis=0).mean(axis=0))
    parts = (writes @ vectors) * (pull @ vectors)
    terms = parts.sum(axis=0)
    order = np.argsort(-terms)
    selected, others = np.split(order, [np.argmax(terms[order].cumsum() >= terms.sum()) + 1])

    def without(removed: list[int]) -> np.ndarray:
        gone = vectors[:, removed]
        weights = np.exp((query - gone @ (query @ gone)) @ FORM @ KEYS.T)
        return weights / weights.sum()

    control = np.mean([without(list(draw))[SOURCE] for draw in combinations(others, len(selected))])
    writers = parts[:, selected].sum(axis=1)
    return Decomposed(terms, selected, writers, without([]), without(list(selected))[SOURCE], control)


def _directions(found: Decomposed) -> Puzzle:
    terms, count, name = found.terms, len(found.selected), quoted(WORDS[SOURCE])
    labels = [f"direction {index + 1}" for index in range(len(terms))]
    chosen = listed([str(index + 1) for index in sorted(found.selected)])
    total, helpful = amount(terms.sum()), int((terms > 1e-9).sum())
    enough = (
        f"Directions {chosen} give {amount(terms[found.selected].sum())}, which covers the lead of {total}."
    )
    guesses = (
        (count, enough),
        (1, f"The best one gives only {amount(terms.max())} of the lead of {total}."),
        (helpful, f"That many help, but the small gains are cancelled by small losses. {enough}"),
        (len(terms), f"The head can read them all, but here most add little or count against {name}."),
    )
    colours = [BLUE if index in found.selected else GREY for index in range(len(terms))]
    return Puzzle(
        Scene(
            f"At {quoted(WORDS[-1])}, this made-up head attends to {name}, whose score leads the "
            f"others' average by {total}. It compares tokens along {len(terms)} separate directions, "
            "its singular vectors.",
            drawing.columns(WORDS, found.attention, "Attention", spec=".0%"),
        ),
        f"How few of the {len(terms)} directions are enough to give {name} that whole lead?",
        numeric_options(count, guesses),
        (
            Scene(
                f"The blue directions are the signal. The head's strongest direction, the first, adds "
                f"{amount(terms[0])}: strength is no use where the tokens look alike.",
                drawing.columns(labels, terms, f"Part of the lead of {name}", colours),
            ),
        ),
    )


def _writers(found: Decomposed) -> Puzzle:
    names, name = list(WRITES), quoted(WORDS[SOURCE])
    sizes = np.linalg.norm(list(WRITES.values()), axis=1)

    def option(index: int) -> Option:
        share = f"It supplies {amount(found.writers[index])} of the signal's {amount(found.writers.sum())}."
        if index == found.writers.argmax():
            return Option(names[index], True, f"It writes along the directions that matter. {share}")
        size = "It writes the most overall" if index == sizes.argmax() else "It writes in several directions"
        return Option(names[index], False, f"{size}, but hardly along the starred ones. {share}")

    header = [f"{index + 1}{' ★' * (index in found.selected)}" for index in range(len(found.terms))]
    measured = np.array([found.attention[SOURCE], found.ablated, found.control])
    cases = ("untouched", "signal removed", "as many other directions<br>removed at random")
    return Puzzle(
        Scene(
            f"What the head reads at {quoted(WORDS[-1])} is the sum of what earlier parts of the model wrote "
            "there. The starred directions are the signal.",
            table=(
                ("Writer, by direction", *header),
                *((writer, *map(amount, write)) for writer, write in WRITES.items()),
            ),
        ),
        f"Which writer does most to make the head attend to {name}?",
        tuple(map(option, range(len(names)))),
        (
            Scene(
                "The main writer becomes an edge of the circuit. Tracing it in turn gives the next.",
                drawing.columns(names, found.writers, "Part of the signal"),
            ),
            Scene(
                f"The test is ablation: remove the signal, and attention goes from {measured[0]:.0%} to "
                f"{measured[1]:.0%}. Remove other directions instead, and it averages {measured[2]:.0%}.",
                drawing.columns(cases, measured, f"Attention to {name}", (BLUE, ORANGE, GREY), ".0%"),
            ),
        ),
    )


def circuit() -> Lesson:
    found = read()
    return Lesson(
        "Flow takes attention as given. A circuit asks why a head looks where it does, and tests the answer.",
        (_directions(found), _writers(found)),
        "A few directions, a few writers, and a test beside a random control. In real models an edit does "
        "not always go the expected way, so measure it.",
    )
