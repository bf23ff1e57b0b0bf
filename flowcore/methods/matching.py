"""Which parts of two inputs match, when each is encoded alone and the answer is their cosine.

A pair's match is the similarity that needs both: what removing one part costs, less what it costs once the
other is gone. With unit vectors a and b that is (a − a without i) · (b − b without j), so one rerun for each
part measures every pair exactly.

The rest of an object makes up for any one region of a photo. So a region is shown alone instead, and its
change is (a with only i − a with nothing).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from flowcore.methods import parts

if TYPE_CHECKING:
    from flowcore.models.reruns import Reruns

Positions = tuple[int, ...]
# Longer texts are matched sentence by sentence.
MOST_WORDS = 80
# A photo is matched in this many regions across and down.
REGIONS_ACROSS = 4
# Of the strongest match.
SLIGHTEST = 0.2


@dataclass(frozen=True, eq=False)
class Matches:
    first: tuple[Positions, ...]
    """The tokens of each word, sentence or region of the first input."""
    second: tuple[Positions, ...]
    values: np.ndarray
    """[first, second], in units of the cosine."""

    def strongest(self, most: int = 8) -> list[tuple[Positions, Positions, float]]:
        """The pairs that stand out, from the strongest down."""
        order = np.argsort(-self.values, axis=None, kind="stable")[:most]
        return [
            (self.first[row], self.second[column], float(self.values[row, column]))
            for row, column in zip(*np.unravel_index(order, self.values.shape), strict=True)
            if self.values[row, column] > max(0, SLIGHTEST * self.values.max())
        ]


def measure(reruns: "Reruns") -> Matches:
    record, words = reruns.record, parts.words(reruns.record)
    assert record.attention.idle is not None
    sides, changes = [], []
    for side, is_own in enumerate((~record.attention.idle[0], record.attention.idle[0])):
        each, is_photo = words, bool(words.is_patch[is_own[words.firsts]].any())
        if is_photo:
            each = parts.regions(words, REGIONS_ACROSS)
        elif is_own[words.firsts].sum() > MOST_WORDS:
            each = parts.sentences(words)
        removed = each.of_token == np.flatnonzero(is_own[each.firsts])[:, None]
        cases = np.pad(removed, ((1, 0), (0, 0)))
        start, *changed = reruns.vectors(side, removed.any(axis=0) & ~cases if is_photo else cases)
        sides.append(tuple(tuple(np.flatnonzero(row).tolist()) for row in removed))
        changes.append((np.array(changed) - start) * (1 if is_photo else -1))
    return Matches(sides[0], sides[1], changes[0] @ changes[1].T)
