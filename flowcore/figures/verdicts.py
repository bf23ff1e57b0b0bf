"""The trust check in words, with the same numbers as its table."""

from typing import Literal, NamedTuple

import numpy as np

from flowcore.analysis.trust import Trust
from flowcore.figures.phrases import number

Grade = Literal["good", "mixed", "poor"]


class Verdict(NamedTuple):
    grade: Grade
    brief: str
    detail: str

    @property
    def sentence(self) -> str:
        return self.brief + self.detail


def loss(trust: Trust, amount: float) -> str:
    """In percentage points, or in the value's own units."""
    return f"{100 * amount:z.0f}" if trust.is_probability else number(amount, 3)


def verdict(trust: Trust, method: str) -> Verdict:
    """How far a method got from random removal towards the best method tried."""
    own, chance = trust.checks[method], trust.checks["random"].comprehensiveness
    best = max(check.comprehensiveness for check in trust.checks.values())
    agreement = ""
    if own.correlation is not None:
        agreement = f" Its rank correlation with leave-one-out is {own.correlation:z.2f}."
    if best < trust.noticeable:
        curves = [check.deletion + check.insertion for check in trust.checks.values()]
        reason = "the answer barely moves, whichever parts are removed"
        if np.ptp(curves) >= trust.noticeable:
            verb = "raises" if trust.rejected else "lowers" if trust.is_probability else "changes"
            reason = f"no method finds parts whose removal {verb} the answer much, within half of the input"
        return Verdict("mixed", f"Cannot tell: {reason}.", agreement)

    grade: Grade
    name = trust.titles[method]
    gained, possible = own.comprehensiveness - chance, best - chance
    if possible < 0.1 * best:
        grade, opening = "mixed", "Cannot tell, as no method beats chance here"
    elif gained >= 0.7 * possible:
        grade, opening = "good", f"{name} holds up on this input"
    elif gained >= 0.3 * possible:
        grade, opening = "mixed", f"{name} holds up only partly"
    else:
        grade, opening = "poor", f"{name} is not reliable here"
    amount = loss(trust, own.comprehensiveness)
    effect = f"what it highlights moves the output by {amount}"
    if trust.rejected:
        effect = f"what it counts against this answer raises its probability by {amount} percentage points"
    elif trust.is_probability:
        effect = f"what it highlights cuts the answer's probability by {amount} percentage points"
    brief = f"{opening}: removing {effect}, against {loss(trust, chance)} at random."
    return Verdict(grade, brief, f"{agreement} The best method here reaches {loss(trust, best)}.")


def table(trust: Trust) -> tuple[tuple[str, ...], list[list[str]]]:
    """The header, and a row for each method from the best down."""
    unit = ", in points" * trust.is_probability
    lost = "gained" if trust.rejected else "lost" if trust.is_probability else "moved"
    header = (
        "Method",
        f"Comprehensiveness{unit}: {lost} without its top parts (higher is better)",
        f"Sufficiency{unit}: {lost} with only those (lower is better)",
        "ρ with leave-one-out",
    )

    def shown(amount: float) -> float:
        """Methods that the table shows as equal keep their usual order."""
        return float(loss(trust, amount).replace(",", ""))

    return header, [
        [
            trust.titles[method],
            loss(trust, check.comprehensiveness),
            loss(trust, check.sufficiency),
            "" if check.correlation is None else f"{check.correlation:z.2f}",
        ]
        for method, check in sorted(
            trust.checks.items(), key=lambda entry: -shown(entry[1].comprehensiveness)
        )
    ]
