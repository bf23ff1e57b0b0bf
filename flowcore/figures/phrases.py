"""Numbers, tokens and answers as a sentence names them. They are text: escape them before showing them."""

import math
from collections.abc import Sequence

import numpy as np

from flowcore.core.tokens import Token, visible
from flowcore.record import Answer

REGIONS = (
    ("upper left", "top", "upper right"),
    ("left", "centre", "right"),
    ("lower left", "bottom", "lower right"),
)
MOST_DECIMALS = 6


def quoted(label: str) -> str:
    return f"“{visible(label)}”"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def percent(share: float) -> str:
    """Never a false 0% or 100%."""
    if share > 0.9995:
        return "over 99.9%"
    if share < 0.0005:
        return "under 0.1%"
    return f"{share:.1%}" if not 0.095 < share < 0.99 else f"{share:.0%}"


def number(value: float, digits: int = 4) -> str:
    return f"{value:z,.{max(0, digits - 4)}f}" if abs(value) >= 1000 else f"{value:z.{digits}g}"


def change(before: Answer, after: Answer) -> tuple[str, str]:
    """Two values of one output, with as many digits as it takes to tell them apart."""
    values = before.value, after.value
    if not before.is_probability:
        spellings = [[number(value, digits) for value in values] for digits in range(4, 10)]
    else:
        spellings = [[percent(value) for value in values]]
        # Near either end, "over 99.9%" beside "99.9%" would show no change either.
        if max(values) < 0.01 or min(values) > 0.99:
            spellings = []
        nearest = min(min(value, 1 - value) for value in values)
        fewest = max(1, math.ceil(-math.log10(nearest or 1e-300)) - 2)
        spellings += [
            [f"{value:.{places}%}" for value in values] for places in range(fewest, MOST_DECIMALS + 1)
        ]
        spellings += [[f"log-odds {answer.output:z.2f}" for answer in (before, after)]]
    first, second = next((pair for pair in spellings if pair[0] != pair[1]), spellings[0])
    return first, second


def token_name(token: Token) -> str:
    if token.kind == "span":
        return f"the span starting {token.label.split(' to ')[0]}"
    return quoted(token.label) if token.kind == "text" else token.label


def answer_name(answer: Answer) -> str:
    if not answer.is_probability:
        return f"the {answer.heading.lower()}"
    return quoted(answer.label) + (
        f" rather than {quoted(answer.against)}" if answer.against is not None else ""
    )


def region(patches: Sequence[Token], weights: Sequence[float] | np.ndarray) -> str:
    """The ninth of the picture in which these patches weigh most."""
    totals = np.zeros((3, 3))
    for patch, weight in zip(patches, weights, strict=True):
        left, top, right, bottom = patch.extent
        column, row = (min(2, max(0, int(1.5 * total))) for total in (left + right, top + bottom))
        totals[row, column] += weight
    return str(np.ravel(REGIONS)[totals.argmax()])
