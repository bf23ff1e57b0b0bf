"""Score passages: one AttnLRP pass ranks them, and the few that matter are deleted in reruns.

The output is the log-probability of the explained words. As elsewhere, the scores add up to a measured total.
"""

import math
from collections.abc import Callable

import numpy as np

from flowcore.methods.ablation import fitting
from flowcore.record import NOTICEABLE_LOG_ODDS

# A removal matters if it halves or doubles the probability, and has this share of the largest effect.
HALVING, NOTABLE = math.log(2), 0.15
# Sentences that repeat each other cost nothing alone, so the pass keeps this much of the say.
PASS_WEIGHT = 0.25
# Deleting more than this shows only that the documents as a whole matter.
MOST_BACKERS = 5


def least_notable(falls: np.ndarray) -> float:
    return max(HALVING, NOTABLE * float(np.nanmax(abs(falls), initial=0)))


def measure(
    guide: np.ndarray, total: float, fall_without: Callable[[int], float], fewest: int, most: int
) -> np.ndarray:
    """[part]: scores that sum to `total`, from the pass's `guide[part]` and `fewest` to `most` reruns."""
    falls, order = np.full(len(guide), np.nan), np.argsort(-abs(guide), kind="stable").tolist()
    for tried, part in enumerate(order[:most]):
        if tried >= fewest and abs(_effects(guide, falls, total)[part]) < least_notable(falls):
            break
        falls[part] = fall_without(part)
    # No part may lead untried.
    while most and np.isnan(falls[leader := int(_scores(guide, falls, total).argmax())]):
        falls[leader] = fall_without(leader)
    return _scores(guide, falls, total)


def backing_sets(guide: np.ndarray, most: int) -> list[list[int]]:
    """Ever larger sets of the parts that the pass ranks near the top, which may stand in for one another."""
    order = np.argsort(-guide, kind="stable")[: min(most, MOST_BACKERS, max(2, len(guide) - 1))]
    order = order[guide[order] > NOTABLE * guide.max()].tolist()
    return [sorted(order[:size]) for size in sorted({2, 3, len(order)}) if 1 < size <= len(order)]


def _effects(guide: np.ndarray, falls: np.ndarray, total: float) -> np.ndarray:
    """What was measured; and for the other parts the pass, on the scale of what was measured."""
    is_tried = ~np.isnan(falls)
    if not (size := abs(guide[is_tried]).sum()):
        return np.where(is_tried, falls, _shares(guide, total))
    return np.where(is_tried, falls, guide * abs(falls[is_tried]).sum() / size)


def _scores(guide: np.ndarray, falls: np.ndarray, total: float) -> np.ndarray:
    blended = (1 - PASS_WEIGHT) * _effects(guide, falls, total) + PASS_WEIGHT * _shares(guide, total)
    reach = float(np.ptp([0, total, *falls[~np.isnan(falls)]]))
    return fitting.shares(blended, total, reach, falls, NOTICEABLE_LOG_ODDS)


def _shares(guide: np.ndarray, total: float) -> np.ndarray:
    return guide * abs(total) / (abs(guide).sum() or 1)
