"""How well scores predict the model, by reruns of their own, drawn apart from those of any fit."""

from collections.abc import Mapping

import numpy as np

from flowcore import Explanation
from flowcore.core.ranking import rank_correlation, ranked
from flowcore.methods import parts

TEXT_SUBSETS, TEXT_KEPT = 48, (0.5, 0.9)
PHOTO_SUBSETS, PHOTO_KEPT = 24, (0.6, 0.6)
DROP_SHARES = (0.1, 0.2, 0.5)

Measures = dict[str, dict[str, float]]
"""By method, and then by measure."""


def measure(result: Explanation, scores: Mapping[str, np.ndarray], seed: int, top_three: bool) -> Measures:
    """With `top_three`, the drop is the fall in log-odds without the three highest-scoring parts."""
    assert result.answer is not None and result.answer.output is not None
    each, whole, is_probability = (
        parts.words(result.record),
        result.answer.output,
        result.answer.is_probability,
    )
    subsets = _subsets(each, np.random.default_rng(seed))
    outputs = result.outputs(subsets)
    counts = [3] if top_three else [max(1, round(share * len(each))) for share in DROP_SHARES]
    costs = None if each.is_patch.any() else each.totals(result.scores("occlusion"))
    found: Measures = {}
    for name, values in scores.items():
        by_part = each.largest(values) if name == "flow" else each.totals(values)
        rank = ranked(by_part if is_probability else abs(by_part), seed).argsort()
        without = result.outputs(each.removing(rank < np.array(counts)[:, None]))
        falls = _sigmoid(whole) - _sigmoid(without) if is_probability and not top_three else whole - without
        found[name] = {
            "Subset correlation": rank_correlation(~subsets[:, each.firsts] @ by_part, outputs),
            "Drop": float((falls if is_probability else abs(falls)).mean()),
        }
        if costs is not None and is_probability:
            found[name]["Contradictions"] = contradicts(by_part, costs)
    return found


def contradicts(scores: np.ndarray, costs: np.ndarray) -> bool:
    """Whether deleting a single word, at `costs` in log-odds, belies the scores."""
    misses_the_reason = costs.max() > 2 and scores[costs.argmax()] <= 0
    top_is_against = scores.max() > 0 and costs[scores.argmax()] < -1
    lowest_is_for = scores.min() < -abs(scores).max() / 4 and costs[scores.argmin()] > 1
    return bool(misses_the_reason or top_is_against or lowest_is_for)


def _subsets(each: parts.Parts, rng: np.random.Generator) -> np.ndarray:
    groups = parts.blocks(each)
    count, kept = (PHOTO_SUBSETS, PHOTO_KEPT) if each.is_patch.any() else (TEXT_SUBSETS, TEXT_KEPT)
    sizes = np.round(len(groups) * (1 - rng.uniform(*kept, count))).clip(1, max(1, len(groups) - 1))
    return groups.removing(np.array([rng.permutation(len(groups)) < size for size in sizes]))


def _sigmoid(log_odds: np.ndarray | float) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))
