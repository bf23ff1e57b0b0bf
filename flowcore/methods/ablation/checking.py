"""Check before stating: really remove what a headline would name, and keep what the model then said."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from flowcore.methods.ablation.attribution import Finding, Removal
from flowcore.methods.ablation.fitting import Observations
from flowcore.methods.parts import Parts
from flowcore.record import Answer

if TYPE_CHECKING:
    from flowcore.models.reruns import Reruns

# A photo is named in regions: its highest-scoring tenth, then the next, and so on.
REGIONS = 10
# A removal matters if it moves the probability by this much, or halves or doubles a smaller one.
TELLING_CHANGE, SMALLEST_TELLING = 0.1, 0.005
MOST_NAMED, MOST_TO_TRIM = 2, 8


def matters(before: Answer, after: Answer) -> bool:
    if not before.is_probability:
        return abs(after.value - before.value) > before.noticeable
    low, high = sorted((before.value, after.value))
    return (
        after.rejected != before.rejected
        or high - low >= TELLING_CHANGE
        or high > max(2 * low, SMALLEST_TELLING)
    )


def find(reruns: "Reruns", parts: Parts, scores: np.ndarray, seen: Observations) -> Finding:
    """`scores` and `seen` are by part. That an answer goes with the words it quotes is not worth saying."""
    answer, quoted = reruns.record.answer, reruns.record.quoted
    assert answer is not None
    groups = np.arange(len(parts))
    patches = np.flatnonzero(parts.is_patch)
    ranks = (-scores[patches]).argsort(kind="stable").argsort()
    groups[patches] = len(parts) + ranks * REGIONS // max(1, len(patches))
    named = parts.grouped(groups)
    strengths = named.totals(parts.shared(scores))
    is_tried = ~np.isnan(seen.alone[parts.of_token[named.firsts]]) & ~named.is_patch
    is_fit = ~np.isin(np.arange(len(named)), named.of_token[list(quoted)])
    is_fit |= not is_fit.any()
    search = RemovalSearch(answer, reruns, named)

    # Every word that was tried alone, and a photo's two extreme regions.
    regions = np.flatnonzero(named.is_patch)
    candidates = np.union1d(np.flatnonzero(is_tried & is_fit), [*regions[:1], *regions[-1:]]).astype(int)
    is_for = (strengths > 0) & answer.is_probability
    ranking = sorted(candidates.tolist(), key=lambda part: -abs(strengths[part]))
    telling = [part for part in ranking if search.tells(search.remove([part]), np.sign(strengths[part]))]
    # The strongest reason for the answer leads, and then the strongest of the rest on either side.
    lead = next((part for part in telling if is_for[part]), None)
    telling.sort(key=lambda part: part != lead)
    exhaustive = bool(is_tried.all())
    if telling:
        return Finding(tuple(search.remove([part]) for part in telling[:MOST_NAMED]), True, exhaustive)

    side = -1 if answer.rejected or (not answer.is_probability and strengths.sum() < 0) else 1
    order = np.argsort(-side * strengths, kind="stable")
    order = order[is_fit[order]]
    helping = order[side * strengths[order] > 0].tolist()
    first = search.remove(order[:1].tolist())

    def overturns(removal: Removal) -> bool:
        return removal.answer.rejected != answer.rejected

    def halves(removal: Removal) -> bool:
        return _distance(answer, removal) > max(abs(strengths.sum()) / 2, answer.noticeable)

    together = search.smallest_set(helping, overturns if answer.is_probability else halves)
    # A model that leans this way with no input at all may never be overturned.
    is_slight = _distance(answer, first) < max(abs(strengths.sum()) / 4, answer.noticeable)
    if together is None and answer.is_probability and is_slight:
        together = search.smallest_set(helping, halves)
    return Finding((first,), False, exhaustive, together)


def _distance(answer: Answer, removal: Removal) -> float:
    return abs((answer.output or 0) - (removal.answer.output or 0))


class RemovalSearch:
    def __init__(self, answer: Answer, reruns: "Reruns", parts: Parts) -> None:
        self.answer, self.reruns, self.parts = answer, reruns, parts

    def remove(self, chosen: Sequence[int]) -> Removal:
        return self._remove_each([chosen])[0]

    def tells(self, removal: Removal, side: int) -> bool:
        return side * (self.answer.value - removal.answer.value) > 0 and matters(self.answer, removal.answer)

    def smallest_set(self, order: list[int], changes: Callable[[Removal], bool]) -> Removal | None:
        """Remove ever more from the front of `order` until the answer changes; then put back what can be."""
        too_few, enough = 1, min(2, len(order))
        while enough > too_few and not changes(self.remove(order[:enough])):
            too_few, enough = enough, min(len(order), enough + max(1, enough // 2))
        if enough <= too_few:
            return None
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if changes(self.remove(order[:middle])) else (middle, enough)
        chosen = order[:enough]
        while 2 < len(chosen) <= MOST_TO_TRIM and not self.parts.is_patch[chosen].any():
            fewer = [[part for part in chosen if part != spared] for spared in chosen[::-1]]
            still = [
                parts for parts, found in zip(fewer, self._remove_each(fewer), strict=True) if changes(found)
            ]
            if not still:
                break
            chosen = still[0]
        return self.remove(chosen)

    def _remove_each(self, sets: Sequence[Sequence[int]]) -> list[Removal]:
        removed = np.array([np.isin(self.parts.of_token, chosen) for chosen in sets])
        answers = self.reruns.answers(removed)
        return [
            Removal(tuple(np.flatnonzero(row).tolist()), answer)
            for row, answer in zip(removed, answers, strict=True)
        ]
