"""The parts of an input that are removed and scored as one: words, patches and spans, or groups of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flowcore.core.tokens import Token, of_kind, patch_cells, units
from flowcore.inputs.sentences import sentence_spans
from flowcore.record import Record

LONGEST_SENTENCE, MOST_SENTENCES = 40, 64
# A single patch is too small for its removal to show.
BLOCK_SIDE = 2


@dataclass(frozen=True, eq=False)
class Parts:
    of_token: np.ndarray
    """[token]: its part, counted from 0; or −1 for a special token, which always stays."""
    tokens: Sequence[Token]

    def __len__(self) -> int:
        return int(self.of_token.max()) + 1

    @cached_property
    def firsts(self) -> np.ndarray:
        """[part]: the position of its first token."""
        numbers, positions = np.unique(self.of_token, return_index=True)
        return positions[numbers >= 0]

    @cached_property
    def is_patch(self) -> np.ndarray:
        return of_kind(self.tokens, "patch")[self.firsts]

    def removing(self, removed: np.ndarray) -> np.ndarray:
        """[..., token] from [..., part]"""
        return np.insert(removed, len(self), False, axis=-1)[..., self.of_token]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """[..., part]: the sums of `values[..., token]`."""
        return values @ (self.of_token[:, None] == np.arange(len(self)))

    def largest(self, values: np.ndarray) -> np.ndarray:
        """[part], from [token]"""
        return np.array([values[self.of_token == part].max() for part in range(len(self))])

    def shared(self, values: np.ndarray) -> np.ndarray:
        """[token]: each part's value, divided equally among its tokens."""
        each = values / self.totals(np.ones(len(self.of_token)))
        return np.append(each, 0.0)[self.of_token]

    def grouped(self, groups: np.ndarray) -> "Parts":
        """Parts with equal `groups[part]` become one."""
        numbers = np.unique(groups, return_inverse=True)[1]
        return Parts(np.append(numbers, -1)[self.of_token], self.tokens)


def words(record: Record) -> Parts:
    """Each word, patch and span."""
    of_token = np.full(len(record.tokens), -1)
    for part, unit in enumerate(units(record.tokens)):
        of_token[list(unit.positions)] = part
    return Parts(of_token, record.tokens)


def sentences(parts: Parts) -> Parts:
    """Words joined into sentences. A run-on sentence is cut, and very many short ones are paired up."""
    is_text = of_kind(parts.tokens, "text")[parts.firsts]
    starts, length = np.ones(len(parts), bool), 0
    ends = np.cumsum([len(token.text) for token in parts.tokens])
    openings = [start for start, _ in sentence_spans("".join(token.text for token in parts.tokens))]
    numbered = np.searchsorted(openings, ends[parts.firsts])
    for part in np.flatnonzero(is_text[1:] & is_text[:-1]) + 1:
        token, before = parts.tokens[parts.firsts[part]], parts.tokens[parts.firsts[part] - 1]
        length += 1
        starts[part] = (
            numbered[part] > numbered[part - 1] or token.part != before.part or length >= LONGEST_SENTENCE
        )
        length *= not starts[part]
    together = -(-int((starts & is_text).sum()) // MOST_SENTENCES) or 1
    numbers = ((starts & is_text).cumsum() - 1) // together
    return parts.grouped(np.where(is_text, len(parts) + numbers, np.arange(len(parts))))


def blocks(parts: Parts) -> Parts:
    """Patches joined into squares."""
    groups = np.arange(len(parts))
    groups[parts.is_patch] = len(parts) + (patch_cells(parts.tokens) // BLOCK_SIDE) @ [1, len(parts)]
    return parts.grouped(groups)


def regions(parts: Parts, across: int) -> Parts:
    """Patches joined into a grid of at most `across` by `across`."""
    groups, cells = np.arange(len(parts)), patch_cells(parts.tokens)
    groups[parts.is_patch] = len(parts) + ((cells + 0.5) * across // (cells.max(axis=0) + 1)) @ [1, across]
    return parts.grouped(groups)
