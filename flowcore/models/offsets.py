"""Which characters of a text each token stands for, whether or not the tokenizer can say."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

Span = tuple[int, int]
# How many characters a tokenizer may drop between two tokens: spaces, and for some, punctuation.
MOST_SKIPPED = 32


class Located(NamedTuple):
    ids: list[int]
    spans: list[Span]
    sides: list[int | None]
    """Which text a token is from; None for one that the tokenizer added."""
    types: list[int] | None


def located(tokenizer: Any, texts: Sequence[str], add_special: bool, as_typed: bool = True) -> Located:
    """`as_typed` reads anything that spells a special token as plain text."""
    # Lengths are checked elsewhere, so the tokenizer need not warn of them.
    options = {"split_special_tokens": as_typed, "verbose": False}
    if tokenizer.is_fast:
        found = tokenizer(*texts, add_special_tokens=add_special, return_offsets_mapping=True, **options)
        return Located(
            found.input_ids, found.offset_mapping, found.sequence_ids(), found.get("token_type_ids")
        )
    found = tokenizer(*texts, add_special_tokens=add_special, **options)
    ids, start = found.input_ids, 0
    spans: list[Span] = [(0, 0)] * len(ids)
    sides: list[int | None] = [None] * len(ids)
    for side, text in enumerate(texts):
        own = tokenizer(text, add_special_tokens=False, **options).input_ids
        start = next(at for at in range(start, len(ids) + 1) if ids[at : at + len(own)] == own)
        pieces = [tokenizer.convert_tokens_to_string([one]) for one in tokenizer.convert_ids_to_tokens(own)]
        spans[start : start + len(own)] = aligned(text, pieces)
        sides[start : start + len(own)] = [side] * len(own)
        start += len(own)
    return Located(ids, spans, sides, found.get("token_type_ids"))


def aligned(text: str, pieces: Sequence[str]) -> list[Span]:
    """Find the pieces in order, whatever became of their case and accents. An unknown one takes a letter."""
    plain, spans, done = _plain(text), [], 0
    for piece in pieces:
        wanted, start = _plain(piece.strip().removeprefix("##")), done
        while wanted and plain[start : start + 1].isspace():
            start += 1
        if not wanted:
            stop = start + plain[start : start + 1].isspace()
        elif (found := plain.find(wanted, start, start + len(wanted) + MOST_SKIPPED)) >= 0:
            start, stop = found, found + len(wanted)
        else:
            stop = min(len(text), start + 1)
        spans.append((start, done := stop))
    return spans


def _plain(text: str) -> str:
    return "".join(unicodedata.normalize("NFKD", character)[0].lower()[0] for character in text)
