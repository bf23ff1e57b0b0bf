"""What tracing adds to the usual tokenising: a start token, and answers of one token each."""

from collections.abc import Sequence
from typing import Any

from flowcore.circuits.circuit import TokenizedPrompt
from flowcore.core.tokens import Token
from flowcore.errors import InputError
from flowcore.inputs.text import clean
from flowcore.models import offsets, tokenizing
from flowcore.models.tokenizing import Encoded

START, PART = "<|endoftext|>", "Prompt"


def encode(tokenizer: Any, text: str, max_tokens: int) -> Encoded:
    """A start token that opens the text is the real token; any other special token stays text."""
    text = clean(text, "prompt")
    start_id, typed = _start(tokenizer, text)
    body = tokenizing.encode(tokenizer, [clean(text[typed:], "prompt")], [PART], add_special=False)
    if start_id is not None:
        start = Token(text[:typed] or tokenizer.decode([start_id]), "special", PART, text[:typed])
        body = Encoded([start_id, *body.ids], [start, *body.tokens])
    if len(body.ids) > max_tokens:
        raise InputError(
            f"The prompt has {len(body.ids):,} tokens and tracing takes {max_tokens}; shorten it."
        )
    return body


def labels(encoded: Encoded) -> tuple[str, ...]:
    """Spelled without control characters, which GraphML cannot hold."""
    return tuple(
        "".join(c if c.isprintable() else f"U+{ord(c):04X}" for c in one.label) for one in encoded.tokens
    )


def tokenize_prompt(
    tokenizer: Any, text: str, good: str | Sequence[str], bad: str | Sequence[str], limit: int
) -> TokenizedPrompt:
    encoded = encode(tokenizer, text, limit)
    goods, bads = _answers(tokenizer, text, good, "good"), _answers(tokenizer, text, bad, "bad")
    for token, answer in goods.items():
        if token in bads:
            raise InputError(f"{answer!r} is both the good and the bad answer; give two different answers.")
    answers = tuple(goods.values()), tuple(bads.values()), tuple(goods), tuple(bads)
    return TokenizedPrompt(text, labels(encoded), tuple(encoded.ids), *answers)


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
    alone = _ids(tokenizer, answer)
    if len(alone) == 1:
        return int(alone[0])
    # SentencePiece puts a space before text that stands alone, so look at the answer in its place too.
    joined = _ids(tokenizer, text + answer)
    if joined[:-1] == _ids(tokenizer, text):
        return int(joined[-1])
    spaced = f" {answer.strip()}"
    fits = answer.strip() and len(_ids(tokenizer, spaced)) == 1
    way_out = f"try {spaced!r}" if fits else "choose a shorter or more common word"
    shown = answer if len(answer) <= 40 else answer[:40] + "…"
    raise InputError(
        f"The answer {shown!r} is {len(alone)} tokens for this model and must be one; {way_out}."
    )


def _ids(tokenizer: Any, text: str) -> list[int]:
    return offsets.located(tokenizer, [text], add_special=False).ids
