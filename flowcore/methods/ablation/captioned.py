"""Evidence for the similarity of a photo and a caption.

The rest of a photo makes up for almost any part that is removed, so a fit to removals would be noise. Instead
each region and word is removed alone, and kept alone on its side, and scores the mean of those two effects.
"""

from typing import TYPE_CHECKING

import numpy as np

from flowcore.methods import parts
from flowcore.methods.ablation import checking, fitting
from flowcore.methods.ablation.attribution import Attribution
from flowcore.methods.matching import REGIONS_ACROSS

if TYPE_CHECKING:
    from flowcore.models.reruns import Reruns


def attribute(reruns: "Reruns", effort: float) -> Attribution:
    words = parts.words(reruns.record)
    each = parts.regions(words, max(2, round(REGIONS_ACROSS * effort**0.5)))
    is_patch, alone = each.is_patch, np.eye(len(each), dtype=bool)
    own_side = is_patch[:, None] == is_patch

    def outputs(removed: np.ndarray) -> np.ndarray:
        return reruns.outputs(each.removing(removed))

    ends = np.array([np.zeros_like(is_patch), is_patch, ~is_patch, np.ones_like(is_patch)])
    whole, no_photo, no_caption, empty = outputs(ends)
    falls = whole - outputs(alone)
    scores = (falls + outputs(own_side & ~alone) - np.where(is_patch, no_photo, no_caption)) / 2
    # The two sides divide the total as their Shapley values do.
    for side, without, other in ((is_patch, no_photo, no_caption), (~is_patch, no_caption, no_photo)):
        scores[side] = _adding_up(scores[side], (whole - without + other - empty) / 2)
    by_token = each.shared(scores)
    seen = fitting.Observations(each.removing(alone)[:, words.firsts], falls)
    finding = checking.find(reruns, words, words.totals(by_token), seen)
    [baseline] = reruns.answers(each.removing(ends[-1:]))
    return Attribution(by_token, baseline, effort, 2 * len(each) + len(ends) - 1, finding)


def _adding_up(effects: np.ndarray, total: float) -> np.ndarray:
    """Parts that back each other up are scaled down together. What is missing goes to them by size."""
    if effects.sum() * total > total**2:
        return effects * total / effects.sum()
    sizes = abs(effects) if effects.any() else np.ones(len(effects))
    return effects + (total - effects.sum()) * sizes / sizes.sum()
