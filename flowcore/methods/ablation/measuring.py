"""Measure evidence: choose the reruns, and fit scores that add up to the change in the output.

1. The whole input is removed, for the baseline, and then the few parts that gradients rank highest.
   A fit to those is the quick estimate.
2. Random subsets are removed, which shows the parts that back each other up. For a photo some of these
   passes also give gradients, since no affordable number of reruns could tell every patch apart.
3. Each word or span is removed alone: all of them if that is affordable, and otherwise those that
   the fit so far ranks highest.
4. If none of that moved the answer much, each word is kept alone, to see which could carry it by itself.
5. Sets of the leading parts are removed together, which settles their order.
"""

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from flowcore.core.tokens import patch_cells
from flowcore.errors import InputError
from flowcore.methods import parts
from flowcore.methods.ablation import captioned, checking, fitting
from flowcore.methods.ablation.attribution import Attribution
from flowcore.record import Record

if TYPE_CHECKING:
    from flowcore.models.reruns import Reruns

QUICK, DEFAULT_EFFORT, MOST_EFFORT = 0.0, 1.0, 32
SUBSETS, SUBSET_SHARES = 32, (0.15, 0.5)
GRADIENT_PASSES = 8
LEADER_ROUNDS, LEADER_SUBSETS, LEADER_SHARES = 2, 6, (0.1, 0.5)
# Where parts are too many to try alone, the fit is noisy, and AttnLRP is added at this much of its size.
GUIDE_WEIGHT = 0.6
# Multiplications to spend on removing parts alone. They are counts, not times, so that results repeat.
QUICK_WORK, USUAL_WORK = 8e9, 5e11
MOST_QUICK, FEWEST_ALONE = 4, 8
SEED = 0


def checked_effort(effort: float) -> float:
    if not (isinstance(effort, Real) and 0 <= effort <= MOST_EFFORT):
        raise InputError(f"The effort must be a number from 0 (quick) to {MOST_EFFORT}, not {effort!r}.")
    return float(effort)


def attribute(reruns: "Reruns", effort: float) -> Attribution:
    record = reruns.record
    if not len(record.content):  # a mask, with no words around it
        assert record.answer is not None
        return Attribution(np.zeros(len(record.tokens)), record.answer, effort, 0, None)
    if record.apart and record.picture is not None and effort > QUICK:
        return captioned.attribute(reruns, effort)
    estimator, finding = Estimator(record, reruns), None
    if effort > QUICK:
        estimator.refine(effort)
    scores = estimator.scores()
    if effort > QUICK:
        finding = checking.find(reruns, estimator.parts, scores, estimator.seen)
    return Attribution(
        estimator.parts.shared(scores), estimator.baseline, effort, len(estimator.seen.falls) + 1, finding
    )


class Estimator:
    def __init__(self, record: Record, reruns: "Reruns") -> None:
        assert record.answer is not None and record.answer.output is not None
        self.reruns, self.answer, self.output = reruns, record.answer, record.answer.output
        self.parts = parts.words(record)
        count = len(self.parts)
        guides = record.relevance.guides if record.relevance else None
        self.guides = np.ones((1, count)) if guides is None else self.parts.totals(guides)
        self.seen = fitting.Observations(np.zeros((0, count), bool), np.zeros(0))
        self.has_subsets, self.has_guides = False, guides is not None
        self.is_guided, self.backing = np.zeros(count, bool), self.guides[0]
        # What any patch costs. Left to the guides to explain, a negative cost would turn them upside down.
        self.patch_fall = 0.0
        self.likeness = np.eye(count)
        cells = patch_cells(record.tokens)
        distances = ((cells[:, None] - cells) ** 2).sum(axis=2)
        self.likeness[np.ix_(self.parts.is_patch, self.parts.is_patch)] = np.exp(-distances / 2)
        [self.baseline] = reruns.answers(self.parts.removing(np.ones((1, count), bool)))
        self.total = self.output - (self.baseline.output or 0)
        self._remove_alone(self._strongest(min(MOST_QUICK, int(QUICK_WORK // reruns.cost))))

    def scores(self) -> np.ndarray:
        """[part]"""
        prior = self.patch_fall * self.parts.is_patch
        if not self.has_subsets:  # so few reruns say nothing of most parts
            prior = self.guides[0] * abs(self.total) / (abs(self.guides[0]).sum() or 1)
        effects = fitting.effects(self.guides, prior, self.likeness, self.seen)
        if self.has_guides and self.is_guided.any():
            size = GUIDE_WEIGHT * np.sqrt(np.mean((effects - prior)[self.is_guided] ** 2))
            guide = self.guides[0] - np.where(self.parts.is_patch, self._patch_mean(self.guides[0]), 0)
            effects[self.is_guided] += size * fitting.unit_size(guide[self.is_guided])
        alone, noticeable = self.seen.alone, self.answer.noticeable
        if hidden := self._hidden():
            backing = np.maximum(np.sign(hidden) * self.backing, 0)
            effects = fitting.shares(effects, self.total - hidden, self._reach(), alone, noticeable)
            effects += hidden * backing / (backing.sum() or 1)
        return fitting.shares(effects, self.total, self._reach(self.total), alone, noticeable)

    def refine(self, effort: float) -> None:
        affordable = round(effort * max(FEWEST_ALONE, USUAL_WORK / self.reruns.cost))
        is_covered = self._untried().sum() <= affordable
        self.is_guided = self.parts.is_patch | (not is_covered)
        groups, rng = parts.blocks(self.parts), np.random.default_rng(SEED)
        # Words and patches apart, since losing a word of the question would drown what the patches do.
        for is_patch in (False, True):
            chosen = subsets(groups.is_patch == is_patch, round(effort * SUBSETS), rng)
            removed = groups.removing(chosen)[:, self.parts.firsts]
            with_gradients = round(effort * GRADIENT_PASSES) * is_patch
            self._remove_with_gradients(removed[:with_gradients])
            self._remove_together(removed[with_gradients:])
        if patches := self.seen.removed[:, self.parts.is_patch].sum():
            self.patch_fall = self.seen.falls[self.seen.removed @ self.parts.is_patch].sum() / patches
        if is_covered:
            self._remove_alone(np.flatnonzero(self._untried()))
        if self._hidden():
            self.backing = self._outputs(~np.eye(len(self.parts), dtype=bool)) - (self.output - self.total)
        for _ in range(LEADER_ROUNDS):
            self._remove_alone(self._strongest(-(-affordable // LEADER_ROUNDS)))
            support = self.answer.support(self.scores())
            self._remove_together(leader_subsets(support, round(effort * LEADER_SUBSETS), rng))
        # The leaders can change with each rerun, and no leader may go untried.
        while len(leaders := [at for at in self._leaders() if self._untried()[at]]):
            self._remove_alone(np.array(leaders))

    def _strongest(self, count: int) -> np.ndarray:
        strength = abs(self.scores()) if self.has_subsets else abs(fitting.unit_size(self.guides)).sum(axis=0)
        order = np.argsort(-strength, kind="stable")
        return order[self._untried()[order]][:count]

    def _patch_mean(self, values: np.ndarray) -> float:
        return float(values @ self.parts.is_patch / max(1, self.parts.is_patch.sum()))

    def _reach(self, *also: float) -> float:
        return float(np.ptp([0, *self.seen.falls, *also]))

    def _hidden(self) -> float:
        """How much of the total no removal has shown, because what was left always made up for it."""
        if self.parts.is_patch.any() or not len(self.seen.falls):
            return 0.0
        return float(np.sign(self.total) * max(0, abs(self.total) - 2 * self._reach()))

    def _untried(self) -> np.ndarray:
        return np.isnan(self.seen.alone) & ~self.parts.is_patch

    def _leaders(self) -> list[int]:
        scores = np.where(self.parts.is_patch, 0, self.scores())
        return sorted({int(scores.argmax()), int(scores.argmin())})

    def _remove_alone(self, chosen: np.ndarray) -> None:
        removed = chosen[:, None] == np.arange(len(self.parts))
        self._observe(removed, self._outputs(removed))

    def _remove_together(self, removed: np.ndarray) -> None:
        if len(removed := self._new(removed)):
            self._observe(removed, self._outputs(removed))
            self.has_subsets = True

    def _new(self, removed: np.ndarray) -> np.ndarray:
        known = len(self.seen.removed)
        firsts = np.unique(np.concatenate([self.seen.removed, removed]), axis=0, return_index=True)[1]
        return removed[np.sort(firsts[firsts >= known]) - known]

    def _remove_with_gradients(self, removed: np.ndarray) -> None:
        if not len(removed := self._new(removed)):
            return
        outputs, guides = self.reruns.guides(self.parts.removing(removed))
        self._observe(removed, outputs)
        if self.has_guides:
            # A pass says nothing of the parts that it removed.
            kept = np.concatenate([np.ones_like(removed[:1]), ~removed])[:, None]
            passes = fitting.unit_size(np.concatenate([self.guides[None], self.parts.totals(guides)]))
            self.guides = (passes * kept).sum(axis=0) / kept.sum(axis=0)

    def _outputs(self, removed: np.ndarray) -> np.ndarray:
        return self.reruns.outputs(self.parts.removing(removed))

    def _observe(self, removed: np.ndarray, outputs: np.ndarray) -> None:
        self.seen = fitting.Observations(
            np.concatenate([self.seen.removed, removed]),
            np.concatenate([self.seen.falls, self.output - outputs]),
        )


def subsets(eligible: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[subset, group]: sets of two or more eligible groups, each group about equally often."""
    members = np.flatnonzero(eligible)
    chosen = np.zeros((count if len(members) > 2 else 0, len(eligible)), bool)
    for subset in chosen:
        size = max(2, round(len(members) * rng.uniform(*SUBSET_SHARES)))
        turn = chosen[:, members].sum(axis=0) + rng.uniform(0, 4, len(members))
        subset[members[turn.argsort()[:size]]] = True
    return chosen


def leader_subsets(support: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[subset, part]: the strongest parts, by an order that is shaken enough to let their rivals in."""
    count *= len(support) > 2
    places = np.log1p((-support).argsort(kind="stable").argsort()) + 0.7 * rng.normal(
        size=(count, len(support))
    )
    sizes = np.round(len(support) * rng.uniform(*LEADER_SHARES, (count, 1))).clip(min=2)
    return places.argsort(axis=1).argsort(axis=1) < sizes
