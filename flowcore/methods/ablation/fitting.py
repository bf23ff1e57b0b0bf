"""From reruns with parts removed to one score for each part.

The change in the output is modelled as a Gaussian process: an effect for each part, plus one for each pair
of parts. Gradients give the prior. A part's score is the effect of removing it from a typical rerun.
"""

from typing import NamedTuple

import numpy as np

# Variances, relative to that of an average part's own effect.
LEAST_SIZE, GUIDE_VARIANCE, PAIR_VARIANCE, NOISE = 0.1, 1.0, 0.5, 0.3
# The share of the falls that single removals may leave unexplained, in a model that nearly adds up.
NEARLY_ADDITIVE = 0.05
# How far the sum may shrink all scores, and how far it may favour one sign over the other.
LEAST_SCALE, MOST_TILT = 0.5, 4.0


class Observations(NamedTuple):
    removed: np.ndarray
    """[rerun, part]"""
    falls: np.ndarray
    """[rerun]: the whole input's output, less the rerun's."""

    @property
    def alone(self) -> np.ndarray:
        """[part]: the fall when that part alone was removed, or NaN."""
        falls, singles = np.full(self.removed.shape[1], np.nan), self.removed.sum(axis=1) == 1
        falls[self.removed[singles].argmax(axis=1)] = self.falls[singles]
        return falls


def effects(guides: np.ndarray, prior: np.ndarray, likeness: np.ndarray, seen: Observations) -> np.ndarray:
    """[part]: the posterior mean effects.

    `guides[guide, part]` are patterns that the effects may follow, on any scale. `prior` is what to believe
    where no rerun says otherwise, and `likeness[part, part]` correlates neighbours.
    """
    if not len(seen.falls):
        return prior
    guides, removed = unit_size(guides), seen.removed.astype(float)
    expected = unit_size(abs(guides).mean(axis=0))
    size = LEAST_SIZE + np.fmax(expected, (expected + unit_size(abs(seen.alone))) / 2)
    covariance = GUIDE_VARIANCE * guides.T @ guides + likeness * np.sqrt(np.outer(size, size))
    # The more parts a rerun removes, the less any one pair of them can explain.
    tangle = _tangle(seen)
    pair = size * np.sqrt(tangle * PAIR_VARIANCE / (removed @ size).mean())
    shared = (removed * pair) @ removed.T
    kernel = removed @ covariance @ removed.T + (shared**2 - (removed * pair**2) @ removed.T) / 2
    noise = tangle * NOISE * np.einsum("rp,rp->r", removed @ likeness, removed)
    weights = np.linalg.solve(kernel + np.diag(noise), seen.falls - removed @ prior)
    with_others = pair * (weights @ (removed * ((removed @ pair)[:, None] - pair)))
    return prior + covariance @ (weights @ removed) + removed.mean() * with_others


def _tangle(seen: Observations) -> float:
    """1 as a rule, but near 0 where removals simply add up: such a model gets its own weights back."""
    together, alone = seen.removed.sum(axis=1) > 1, seen.alone
    if np.isnan(alone).any() or not seen.falls[together].any():
        return 1.0
    unexplained = ((seen.falls - seen.removed @ alone) ** 2).sum() / (seen.falls[together] ** 2).sum()
    return float(np.clip(unexplained / NEARLY_ADDITIVE, 1e-6, 1))


def unit_size(values: np.ndarray) -> np.ndarray:
    """Scaled along the last axis to a root mean square of 1, leaving out NaNs."""
    size = np.sqrt(np.nansum(values**2, axis=-1, keepdims=True) / max(1, values.shape[-1]))
    return values / np.where(size > 0, size, 1)


def shares(
    scores: np.ndarray, total: float, reach: float, alone: np.ndarray, noticeable: float
) -> np.ndarray:
    """Scores that sum to `total`, and have the sign of every noticeable effect in `alone` if they can.

    Effects do not add up by themselves: reasons that back each other up sum to too little, and words that
    need each other to too much. Scaling keeps their order, so it comes first. It stops where the largest
    would exceed `reach`, the widest change that any rerun showed.
    """
    firm = abs(alone) > noticeable
    scores = np.where(firm & (scores * alone <= 0), np.sign(alone) * np.fmin(abs(scores), abs(alone)), scores)
    if scores.sum() * total > 0:
        widest = max(abs(scores).max(), abs(scores).sum() / 4)
        scores = scores * np.clip(total / scores.sum(), LEAST_SCALE, max(1, reach / widest))
    # Multiply the positive scores by a tilt, and divide the negative ones by it.
    up, down = scores[scores > 0].sum(), -scores[scores < 0].sum()
    root = np.sqrt(total**2 + 4 * up * down)
    if up + down > 0 and root + abs(total) > 0:
        with np.errstate(divide="ignore"):
            tilt = (total + root) / (2 * up) if total > 0 else 2 * down / (root - total)
        tilt = np.clip(tilt, 1 / MOST_TILT, MOST_TILT)
        scores = scores * np.where(scores > 0, tilt, 1 / tilt)
    # What is still missing belongs to no part more than to another.
    missing = total - scores.sum()
    free = ~(firm & (alone * missing < 0))
    if not free.any():
        if total * missing < 0:
            return scores * total / scores.sum()
        free[abs(alone).argmin()] = True  # every part speaks against the total, so the least sure gives way
    return scores + missing * free / free.sum()
