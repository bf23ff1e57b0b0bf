"""Prompts and answers as tokens, with labels that a person can read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flowcore.circuits.circuit import TokenizedPrompt
from flowcore.core.tokens import text_tokens
from flowcore.errors import InputError
from flowcore.inputs.text import clean

START = "<|endoftext|>"


@dataclass(frozen=True)
class Encoded:
    ids: tuple[int, ...]
    labels: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]
    """The characters of the text that each token covers."""


def encode(tokenizer: Any, text: str, max_tokens: int) -> Encoded:
    """A start token that opens the text is the real token; any other special token stays text."""
    text = clean(text, "prompt")
    start_id, typed = _start(tokenizer, text)
    body = text[typed:]
    if not body.strip():
        raise InputError("The prompt is empty; type the words that come before the answer.")
    pieces = _tokenise(tokenizer, body, return_offsets_mapping=True)
    ids = list(pieces["input_ids"])
    spans = [(start + typed, end + typed) for start, end in pieces["offset_mapping"]]
    if start_id is not None:
        ids, spans = [start_id, *ids], [(0, typed), *spans]
    if len(ids) > max_tokens:
        raise InputError(f"The prompt has {len(ids):,} tokens and tracing takes {max_tokens}; shorten it.")
    return Encoded(tuple(ids), _labels(tokenizer, text, ids, spans), tuple(spans))


def tokenize_prompt(
    tokenizer: Any, text: str, good: str | Sequence[str], bad: str | Sequence[str], limit: int
) -> TokenizedPrompt:
    encoded = encode(tokenizer, text, limit)
    goods, bads = _answers(tokenizer, text, good, "good"), _answers(tokenizer, text, bad, "bad")
    for token, answer in goods.items():
        if token in bads:
            raise InputError(f"{answer!r} is both the good and the bad answer; give two different answers.")
    return TokenizedPrompt(
        text=text,
        tokens=encoded.labels,
        token_ids=encoded.ids,
        good=tuple(goods.values()),
        bad=tuple(bads.values()),
        good_ids=tuple(goods),
        bad_ids=tuple(bads),
    )


def _tokenise(tokenizer: Any, text: str, **options: bool) -> Any:
    return tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False, **options)


def _start(tokenizer: Any, text: str) -> tuple[int | None, int]:
    """The id of the start token, if the prompt has one, and the number of characters that spell it."""
    own = tokenizer.bos_token_id
    if own is not None and text.startswith(tokenizer.bos_token):
        return own, len(tokenizer.bos_token)
    if text.startswith(START):
        # The presets spell it the GPT-2 way, whatever this model calls it.
        return tokenizer.get_added_vocab().get(START, own), len(START)
    # Llama and Gemma never saw text without a start token, and their tokenizers say so by adding one.
    return (own if tokenizer("a")["input_ids"][:1] == [own] else None), 0


def _answers(tokenizer: Any, text: str, answers: str | Sequence[str], role: str) -> dict[int, str]:
    listed = [answers] if isinstance(answers, str) else list(answers)
    if not listed or not all(listed):
        raise InputError(f"The {role} answer is empty; give one token, such as ' Mary' with its space.")
    return {_answer_id(tokenizer, text, answer): answer for answer in listed}


def _answer_id(tokenizer: Any, text: str, answer: str) -> int:
    if answer.strip():
        answer = clean(answer, "answer")
    alone = _tokenise(tokenizer, answer)["input_ids"]
    if len(alone) == 1:
        return int(alone[0])
    # SentencePiece puts a space before text that stands alone, so look at the answer in its place too.
    joined = _tokenise(tokenizer, text + answer)["input_ids"]
    if joined[:-1] == _tokenise(tokenizer, text)["input_ids"]:
        return int(joined[-1])
    spaced = f" {answer.strip()}"
    fits = answer.strip() and len(_tokenise(tokenizer, spaced)["input_ids"]) == 1
    way_out = f"try {spaced!r}" if fits else "choose a shorter or more common word"
    shown = answer if len(answer) <= 40 else answer[:40] + "…"
    raise InputError(
        f"The answer {shown!r} is {len(alone)} tokens for this model and must be one; {way_out}."
    )


def _labels(tokenizer: Any, text: str, ids: list[int], spans: list[tuple[int, int]]) -> tuple[str, ...]:
    labels = (
        token.label if end else tokenizer.decode([index])  # an added start token covers no text
        for token, index, (_, end) in zip(text_tokens(text, spans, "Prompt"), ids, spans, strict=True)
    )
    # GraphML is XML, which cannot hold control characters.
    return tuple("".join(c if c.isprintable() else f"U+{ord(c):04X}" for c in label) for label in labels)
