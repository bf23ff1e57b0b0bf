"""Test an explanation against the model: remove what it ranks highest, and see whether the answer goes.

Comprehensiveness and sufficiency follow DeYoung et al. (ACL 2020), over the top 10, 20 and 50%.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowcore.errors import InputError
from flowcore.query import Live
from flowcore.ranking import rank_correlation, ranked
from flowcore.record import Record

SCORED = (0.1, 0.2, 0.5)
CURVE = (0.0, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
RANDOM_DRAWS = 3
TOP_FEW = 3


class Check(NamedTuple):
    """One method's results. A loss is a fall in probability, or the size of a change in a forecast."""

    deletion: tuple[float, ...]
    """The output with each fraction of the top tokens removed."""
    insertion: tuple[float, ...]
    """The output with only that fraction kept."""
    comprehensiveness: float
    """The loss without the top tokens. Higher is better."""
    sufficiency: float
    """The loss with only the top tokens. Lower is better."""
    top_few: float
    """The loss without the top three tokens, in log-probability."""
    correlation: float | None
    """Spearman's ρ with leave-one-out."""


@dataclass(frozen=True)
class Trust:
    fractions: tuple[float, ...]
    checks: dict[str, Check]
    is_probability: bool
    seed: int


def removable(record: Record) -> int:
    """The most tokens that can go: a model needs at least one left."""
    most = min(len(record.content), len(record.tokens) - 1)
    if most < 1:
        raise InputError("There is nothing to remove from an input of one token; try a longer one.")
    return most


def leave_one_out(record: Record, live: Live, hide: bool = False) -> np.ndarray:
    """[token]: the fall in log-odds, or the size of the change in a value, when that token alone goes."""
    removable(record)
    content, count = record.content, len(record.tokens)
    removed = np.zeros((len(content) + 1, count), bool)
    removed[np.arange(len(content)), content] = True
    *without, whole = live.outputs(removed, hide)
    scores = np.zeros(count)
    scores[content] = whole - np.array(without)
    return scores if record.answer and record.answer.is_probability else abs(scores)


def check(
    record: Record,
    live: Live,
    scores: dict[str, np.ndarray],
    fractions: tuple[float, ...],
    seed: int,
    hide: bool,
) -> Trust:
    """Curves and measures for each method in `scores`, and for random orders."""
    content, most = record.content, removable(record)
    rng = np.random.default_rng(seed)
    rankings = [values[content] for values in scores.values()] + list(
        rng.random((RANDOM_DRAWS, len(content)))
    )
    counts = np.array([max(fraction > 0, round(fraction * len(content))) for fraction in fractions])
    rank = np.array([ranked(values, seed).argsort() for values in rankings])[:, None]
    deleted = rank < np.minimum([0, TOP_FEW, *counts], most)[:, None]
    not_inserted = rank >= np.maximum(counts, len(content) - most)[:, None]
    removed = np.zeros((len(rankings), 2 + 2 * len(counts), len(record.tokens)), bool)
    removed[..., content] = np.concatenate([deleted, not_inserted], axis=1)
    cases, where = np.unique(removed.reshape(-1, len(record.tokens)), axis=0, return_inverse=True)
    raw = live.outputs(cases, hide)[where].reshape(removed.shape[:2])

    is_probability = bool(record.answer and record.answer.is_probability)
    logs = -np.logaddexp(0, -raw)
    outputs = np.exp(logs) if is_probability else raw
    losses = outputs[:, :1] - outputs if is_probability else abs(outputs[:, :1] - outputs)
    top_few = logs[:, 0] - logs[:, 1] if is_probability else losses[:, 1]
    scored = np.flatnonzero(np.isin(fractions, SCORED)) + 2
    reference = scores["occlusion"][content] if "occlusion" in scores else None

    def summary(rows: list[int]) -> Check:
        deletion, insertion = outputs[rows, 2:].mean(axis=0).reshape(2, -1).tolist()
        agreement = (
            None
            if reference is None
            else float(np.mean([rank_correlation(rankings[row], reference) for row in rows]))
        )
        return Check(
            tuple(deletion),
            tuple(insertion),
            float(losses[rows][:, scored].mean()),
            float(losses[rows][:, scored + len(counts)].mean()),
            float(top_few[rows].mean()),
            agreement,
        )

    checks = {method: summary([row]) for row, method in enumerate(scores)}
    checks["random"] = summary(list(range(len(scores), len(rankings))))
    return Trust(fractions, checks, is_probability, seed)
