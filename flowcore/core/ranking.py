"""Orders of scores, and how two orders agree. Scores that differ only by rounding count as tied."""

from typing import NamedTuple

import numpy as np

# Attention comes in single precision, so its rows sum to 1 only this closely.
TIE_TOLERANCE = 1e-7


class Estimate(NamedTuple):
    mean: float
    error: float
    """The standard error of the mean."""

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}} ± {self.error:{spec}}"


def estimate(samples: np.ndarray) -> Estimate:
    """Of the samples that are defined."""
    values = np.asarray(samples, float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else np.nan, np.nan)
    return Estimate(float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values))))


def tie_groups(scores: np.ndarray) -> np.ndarray:
    """Each score's group of equals, counted from 0 at the highest."""
    order = np.argsort(-scores, kind="stable")
    falling = scores[order]
    lower = ~np.isclose(falling[1:], falling[:-1], rtol=TIE_TOLERANCE, atol=0)
    groups = np.zeros(len(scores), int)
    groups[order[1:]] = lower.cumsum()
    return groups


def ranked(scores: np.ndarray, seed: int | None = None) -> np.ndarray:
    """Positions from the highest score down. Ties go by position, or at random given a seed."""
    draw = np.arange(len(scores)) if seed is None else np.random.default_rng(seed).permutation(len(scores))
    return np.lexsort((draw, tie_groups(scores)))


def tied(scores: np.ndarray) -> int:
    """How many share their score with another."""
    sizes = np.bincount(tie_groups(scores))
    return int(sizes[sizes > 1].sum())


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's ρ, with ties sharing their mean rank; 0 where either side has no order."""
    ranks = []
    for scores in (first, second):
        groups = tie_groups(scores)
        sizes = np.bincount(groups)
        if len(sizes) < 2:
            return 0.0
        ranks.append((sizes.cumsum() - sizes / 2)[groups])
    return float(np.corrcoef(*ranks)[0, 1])


def top_overlap(first: np.ndarray, second: np.ndarray, k: int) -> float:
    """Intersection over union of the first `k` of two orders."""
    one, other = set(first[:k].tolist()), set(second[:k].tolist())
    return len(one & other) / len(one | other)


def first_divergence(first: np.ndarray, second: np.ndarray) -> float:
    """The share of ranks that two orders agree on before they first differ; 1 if they never do."""
    differing = np.flatnonzero(first != second)
    return float(differing[0] / len(first)) if len(differing) else 1.0
