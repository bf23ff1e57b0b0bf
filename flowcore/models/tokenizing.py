"""Turn a user's text into token ids and readable tokens. What a user types never becomes a special token."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from flowcore.core.tokens import Token, special, text_tokens
from flowcore.errors import InputError
from flowcore.models.offsets import Span, located

TEMPLATE = "Template"


@dataclass
class Encoded:
    ids: list[int]
    tokens: list[Token]
    extras: dict[str, list[int]] = field(default_factory=dict)
    """Further inputs with one value per token, such as token_type_ids."""

    def without(self, positions: Collection[int]) -> "Encoded":
        def kept(values: list[Any]) -> list[Any]:
            return [value for position, value in enumerate(values) if position not in positions]

        return Encoded(
            kept(self.ids), kept(self.tokens), {name: kept(one) for name, one in self.extras.items()}
        )


def encode(tokenizer: Any, texts: Sequence[str], parts: Sequence[str], add_special: bool = True) -> Encoded:
    """One text or a pair, with the tokenizer's own special tokens around them."""
    found = located(tokenizer, texts, add_special)
    tokens: list[Token] = []
    part = parts[0]
    for side, group in groupby(enumerate(found.sides), lambda entry: entry[1]):
        positions = [position for position, _ in group]
        if side is None:
            tokens += [special(tokenizer.decode([found.ids[position]]), part) for position in positions]
        else:
            part = parts[side]
            tokens += text_tokens(texts[side], [found.spans[position] for position in positions], part)
    if set(parts[: len(texts)]) - {token.part for token in tokens if token.kind == "text"}:
        raise InputError("The text holds nothing that this model can read; type a few words.")
    return Encoded(found.ids, tokens, {"token_type_ids": found.types} if found.types else {})


def framed_entries(
    tokenizer: Any, whole: str, typed: Sequence[Span], add_special: bool
) -> list[tuple[int, Span, bool]]:
    """Each token's id, its span, and whether it was typed. Special tokens count only where it was not."""
    found = located(tokenizer, [whole], add_special, as_typed=False)
    reserved = {
        index: token.content for index, token in tokenizer.added_tokens_decoder.items() if token.special
    }
    entries: list[tuple[int, Span, bool]] = []
    for index, (start, stop) in zip(found.ids, found.spans, strict=True):
        is_typed = any(first < stop <= end for first, end in typed)
        if is_typed and whole[start:stop].strip() == reserved.get(index):
            again = located(tokenizer, [whole[start:stop]], add_special=False)
            spans = [(start + first, start + end) for first, end in again.spans]
            entries += [(piece, span, True) for piece, span in zip(again.ids, spans, strict=True)]
        else:
            entries.append((index, (start, stop), is_typed))
    return entries


def encode_framed(tokenizer: Any, whole: str, typed: Sequence[Span], part: str, add_special: bool) -> Encoded:
    """Text in which special tokens count only outside the `typed` spans: a chat template, or a mask."""
    entries = framed_entries(tokenizer, whole, typed, add_special)
    tokens: list[Token] = []
    done = 0
    for is_typed, grouped in groupby(entries, lambda entry: entry[2]):
        group = list(grouped)
        if is_typed:
            spans = [(max(0, start - done), stop - done) for _, (start, stop), _ in group]
            tokens += text_tokens(whole[done : group[-1][1][1]], spans, part)
        else:
            tokens += [
                special(tokenizer.decode([index]), TEMPLATE if not add_special else part)
                for index, *_ in group
            ]
        done = max(done, *(stop for _, (_, stop), _ in group))
    return Encoded([index for index, *_ in entries], tokens)


def generated_tokens(tokenizer: Any, ids: Sequence[int], part: str) -> list[Token]:
    """Readable tokens for ids that came with no offsets."""

    def decoded(count: int) -> str:
        return tokenizer.decode(ids[:count], clean_up_tokenization_spaces=False)

    text, spans, done = decoded(len(ids)), [], 0
    for count in range(1, len(ids) + 1):
        so_far = decoded(count)
        whole = len(so_far.rstrip("\ufffd"))
        spans.append((done, min(len(text), whole + (whole < len(so_far)))))
        done = whole
    tokens = text_tokens(text, spans, part)
    return [
        replace(token, kind="special", continues=False) if index in tokenizer.all_special_ids else token
        for index, token in zip(ids, tokens, strict=True)
    ]
