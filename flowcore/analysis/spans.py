"""From words that a person chose in an answer to the tokens that spell them."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from flowcore.errors import InputError


def token_span(pieces: Sequence[str], span: Any) -> range:
    """`span` is words of the answer, (start, stop) characters, or None for all. It grows to whole tokens."""
    if span is None:
        return range(len(pieces))
    answer = "".join(pieces)
    start, stop = find_words(answer, span) if isinstance(span, str) else _checked(answer, span)
    start += len(answer[start:stop]) - len(answer[start:stop].lstrip())
    ends = np.cumsum([len(piece) for piece in pieces])
    # A character's later bytes have empty pieces, which belong to it.
    last = ends[np.searchsorted(ends, stop)]
    return range(
        int(np.searchsorted(ends, start, "right")) * bool(start), int(np.searchsorted(ends, last, "right"))
    )


def find_words(answer: str, words: str) -> tuple[int, int]:
    """Their first place in the answer: as whole words if they occur so, and in any letter case if need be."""
    pattern = r"\s+".join(map(re.escape, words.split()))
    for one in (rf"(?<!\w){pattern}(?!\w)", rf"(?i)(?<!\w){pattern}(?!\w)", f"(?i){pattern}"):
        if pattern and (found := re.search(one, answer)):
            return found.span()
    raise InputError(f"“{words[:80]}” is not in the answer, “{answer[:200]}”; copy a few words from it.")


def _checked(answer: str, span: Any) -> tuple[int, int]:
    is_pair = (
        isinstance(span, tuple | list) and len(span) == 2 and all(isinstance(at, Integral) for at in span)
    )
    if not (is_pair and 0 <= span[0] < span[1] <= len(answer) and answer[span[0] : span[1]].strip()):
        raise InputError(
            f"A span is words of the answer, or (start, stop) from 0 to {len(answer)}, not {span!r}."
        )
    return int(span[0]), int(span[1])
