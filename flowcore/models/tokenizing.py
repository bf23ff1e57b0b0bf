"""Turn a user's text into token ids and readable tokens. What a user types never becomes a special token."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from flowcore.core.tokens import Token, special, text_tokens
from flowcore.errors import InputError
from flowcore.limits import MAX_TOKENS

Span = tuple[int, int]
TEMPLATE = "Template"
# Lengths are checked here, so the tokenizer need not warn of them.
OFFSETS = {"return_offsets_mapping": True, "verbose": False}


@dataclass
class Encoded:
    ids: list[int]
    tokens: list[Token]
    extras: dict[str, list[int]] = field(default_factory=dict)
    """Further inputs with one value per token, such as token_type_ids."""


def check_length(count: int, model: Any, generate: int = 0) -> None:
    positions = getattr(model.module.config.get_text_config(), "max_position_embeddings", None) or MAX_TOKENS
    # RoBERTa's positions start after its padding index.
    embeddings = getattr(model.module.base_model, "embeddings", None)
    if (padding := getattr(embeddings, "padding_idx", None)) is not None:
        positions -= padding + 1
    limit = min(MAX_TOKENS, model.tokenizer.model_max_length, positions if positions > 0 else MAX_TOKENS)
    if count + generate > limit:
        plus = f", plus {generate} to generate," if generate else ""
        raise InputError(
            f"The input has {count:,} tokens{plus} and the limit for {model.name} is {limit:,}; "
            f"shorten it by {count + generate - limit:,}."
        )


def as_typed(tokenizer: Any, *texts: str, add_special: bool = False) -> Any:
    """Ids and offsets, with anything that spells a special token read as plain text."""
    return tokenizer(*texts, add_special_tokens=add_special, split_special_tokens=True, **OFFSETS)


def encode(tokenizer: Any, texts: Sequence[str], parts: Sequence[str], add_special: bool = True) -> Encoded:
    """One text or a pair, with the tokenizer's own special tokens around them."""
    found = as_typed(tokenizer, *texts, add_special=add_special)
    tokens: list[Token] = []
    part = parts[0]
    for side, group in groupby(enumerate(found.sequence_ids()), lambda entry: entry[1]):
        positions = [position for position, _ in group]
        if side is None:
            tokens += [special(tokenizer.decode([found.input_ids[position]]), part) for position in positions]
        else:
            part = parts[side]
            tokens += text_tokens(
                texts[side], [found.offset_mapping[position] for position in positions], part
            )
    if set(parts[: len(texts)]) - {token.part for token in tokens if token.kind == "text"}:
        raise InputError("The text holds nothing that this model can read; type a few words.")
    extras = {"token_type_ids": found["token_type_ids"]} if "token_type_ids" in found else {}
    return Encoded(found.input_ids, tokens, extras)


def encode_framed(tokenizer: Any, whole: str, typed: Sequence[Span], part: str, add_special: bool) -> Encoded:
    """Text in which special tokens count only outside the `typed` spans: a chat template, or a mask."""
    found = tokenizer(whole, add_special_tokens=add_special, split_special_tokens=False, **OFFSETS)
    reserved = {
        index: token.content for index, token in tokenizer.added_tokens_decoder.items() if token.special
    }
    entries: list[tuple[int, Span, bool]] = []
    for index, (start, stop) in zip(found.input_ids, found.offset_mapping, strict=True):
        is_typed = any(first < stop <= end for first, end in typed)
        if is_typed and whole[start:stop].strip() == reserved.get(index):
            again = as_typed(tokenizer, whole[start:stop])
            spans = [(start + first, start + end) for first, end in again.offset_mapping]
            entries += [(piece, span, True) for piece, span in zip(again.input_ids, spans, strict=True)]
        else:
            entries.append((index, (start, stop), is_typed))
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
