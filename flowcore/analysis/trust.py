"""Test an explanation against the model: remove what it ranks highest, and see whether the answer goes.

Comprehensiveness and sufficiency follow DeYoung et al. (ACL 2020), over the top 10, 20 and 50%. For an answer
that the model rejects, the question is turned round: remove what counts against it, and see whether it comes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from flowcore.core.ranking import rank_correlation, ranked
from flowcore.core.tokens import of_kind
from flowcore.errors import InputError
from flowcore.methods import parts
from flowcore.methods.builtin.baselines import LEAVE_ONE_OUT, RANDOM, leave_one_out
from flowcore.methods.method import Method
from flowcore.methods.run import Run
from flowcore.record import Record

SCORED = (0.1, 0.2, 0.5)
CURVE = (0.0, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
RANDOM_DRAWS = 3
TOP_FEW = 3
# The check runs leave-one-out on its own parts, and draws its own random orders.
RUN_BY_CHECK = (LEAVE_ONE_OUT.name, RANDOM.name)
# Past this, leave-one-out by words would take minutes.
MOST_WORDS = 120
LEAST_PROBABILITY_CHANGE = 0.02


class Check(NamedTuple):
    """One method's results.

    A loss is a fall in the answer's probability, a rise in a rejected one's, or the size of a value's change.
    """

    deletion: tuple[float, ...]
    """The output with each fraction of the top parts removed."""
    insertion: tuple[float, ...]
    """The output with only that fraction kept."""
    comprehensiveness: float
    """The loss without the top parts. Higher is better."""
    sufficiency: float
    """The loss with only the top parts. Lower is better."""
    top_few: float
    """The loss without the top three parts, in log-probability."""
    correlation: float | None
    """Spearman's ρ with leave-one-out."""


@dataclass(frozen=True)
class Trust:
    fractions: tuple[float, ...]
    checks: dict[str, Check]
    titles: dict[str, str]
    is_probability: bool
    seed: int
    noticeable: float = LEAST_PROBABILITY_CHANGE
    """The least loss that counts as one."""
    rejected: bool = False
    by_sentence: bool = False


def tested_parts(record: Record) -> tuple[parts.Parts, bool]:
    """What the check removes, and whether that is sentences."""
    if not len(words := parts.words(record)):
        raise InputError("There is nothing to remove from this input; add a few words.")
    is_long = of_kind(record.tokens, "text")[words.firsts].sum() > MOST_WORDS
    return (parts.sentences(words) if is_long else words), bool(is_long)


def check(
    run: Run,
    scores: Sequence[tuple[Method, np.ndarray]],
    fractions: tuple[float, ...],
    seed: int,
    occlusion: bool = True,
    hide: bool = False,
) -> Trust:
    """Curves and measures for each method in `scores`, for leave-one-out and for random orders."""
    answer, (each, by_sentence) = run.answer, tested_parts(run.record)
    assert answer is not None
    scores = [*scores, (LEAVE_ONE_OUT, leave_one_out(run, each, hide))] if occlusion else scores
    direction = -1 if answer.rejected else 1

    def importance(method: Method, values: np.ndarray) -> np.ndarray:
        by_part = each.totals(values) if method.additive else each.largest(values)
        return answer.support(by_part) if method.signed else by_part

    rankings = [importance(*entry) for entry in scores]
    reference = rankings[-1]
    rankings += list(np.random.default_rng(seed).random((RANDOM_DRAWS, len(each))))
    counts = np.array([max(fraction > 0, round(fraction * len(each))) for fraction in fractions])
    rank = np.array([ranked(values, seed).argsort() for values in rankings])[:, None]
    deleted, not_inserted = rank < np.array([0, TOP_FEW, *counts])[:, None], rank >= counts[:, None]
    removed = each.removing(np.concatenate([deleted, not_inserted], axis=1))
    raw = run.outputs(removed.reshape(-1, removed.shape[2]), hide).reshape(removed.shape[:2])

    logs = -np.logaddexp(0, -raw)
    outputs = np.exp(logs) if answer.is_probability else raw
    falls = outputs[:, :1] - outputs
    losses = direction * falls if answer.is_probability else abs(falls)
    top_few = direction * (logs[:, 0] - logs[:, 1]) if answer.is_probability else losses[:, 1]
    scored = np.flatnonzero(np.isin(fractions, SCORED)) + 2

    def summary(rows: list[int]) -> Check:
        deletion, insertion = outputs[rows, 2:].mean(axis=0).reshape(2, -1).tolist()
        agreement = fmean(rank_correlation(rankings[row], reference) for row in rows) if occlusion else None
        return Check(
            tuple(deletion),
            tuple(insertion),
            float(losses[rows][:, scored].mean()),
            float(losses[rows][:, scored + len(counts)].mean()),
            float(top_few[rows].mean()),
            agreement,
        )

    checks = {method.name: summary([row]) for row, (method, _) in enumerate(scores)}
    checks[RANDOM.name] = summary(list(range(len(scores), len(rankings))))
    titles = {method.name: method.label for method, _ in scores} | {RANDOM.name: RANDOM.label}
    noticeable = LEAST_PROBABILITY_CHANGE if answer.is_probability else answer.noticeable
    return Trust(
        fractions, checks, titles, answer.is_probability, seed, noticeable, answer.rejected, by_sentence
    )
