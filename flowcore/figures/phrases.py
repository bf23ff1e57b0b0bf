"""Numbers, tokens and answers as a sentence names them. They are text: escape them before showing them."""

import math
from collections.abc import Sequence

import numpy as np

from flowcore.core.tokens import NINTHS, SENTENCE, Token, ninth, visible
from flowcore.record import Answer

MOST_DECIMALS = 6


def quoted(label: str) -> str:
    return f"“{visible(label)}”"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."


def percent(share: float) -> str:
    """Never a false 0% or 100%."""
    if share > 0.9995:
        return "over 99.9%"
    if share < 0.0005:
        return "under 0.1%"
    return f"{share:.1%}" if not 0.095 < share < 0.99 else f"{share:.0%}"


def number(value: float, digits: int = 4) -> str:
    return f"{value:z,.{max(0, digits - 4)}f}" if abs(value) >= 1000 else f"{value:z.{digits}g}"


def change(before: Answer, after: Answer, *others: Answer) -> tuple[str, ...]:
    """Values of one output, with as many digits as it takes to tell the first two apart."""
    answers = before, after, *others
    values, compared = [answer.value for answer in answers], (before.value, after.value)
    if not before.is_probability:
        spellings = [[number(value, digits) for value in values] for digits in range(4, 10)]
    else:
        spellings = [[percent(value) for value in values]]
        # Near either end, "over 99.9%" beside "99.9%" would show no change either.
        if max(compared) < 0.01 or min(compared) > 0.99:
            spellings = []
        nearest = min(min(value, 1 - value) for value in compared)
        fewest = max(1, math.ceil(-math.log10(nearest or 1e-300)) - 2)
        spellings += [
            [f"{value:.{places}%}" for value in values] for places in range(fewest, MOST_DECIMALS + 1)
        ]
        spellings += [[f"log-odds {answer.output:z.2f}" for answer in answers]]
    return tuple(next((spelled for spelled in spellings if spelled[0] != spelled[1]), spellings[0]))


def place_label(token: Token) -> str:
    """A token's label, or where in the picture a patch lies."""
    return ninth(token) if token.kind == "patch" and token.extent else token.label


def token_name(token: Token) -> str:
    if token.kind == "span":
        return f"the span starting {token.label.split(' to ')[0]}"
    if token.kind == "patch":
        return f"a patch at the {ninth(token)}"
    return quoted(token.label) if token.kind == "text" and token.part != SENTENCE else token.label


def answer_name(answer: Answer) -> str:
    if not answer.is_probability:
        return f"the {answer.heading[:1].lower()}{answer.heading[1:]}"
    return quoted(answer.label) + (
        f" rather than {quoted(answer.against)}" if answer.against is not None else ""
    )


def region(patches: Sequence[Token], weights: Sequence[float] | np.ndarray) -> str:
    """The ninth of the picture in which these patches weigh most."""
    places = [NINTHS.index(ninth(patch)) for patch in patches]
    return NINTHS[np.bincount(places, weights, len(NINTHS)).argmax()]
