"""Tokens as people read them, and their grouping into words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

import numpy as np

from flowcore.errors import InputError

Kind = Literal["text", "special", "patch", "span"]

# The parts of a zero-shot hypothesis, and of a decoder's copy of the text. Their words are special tokens.
HYPOTHESIS, COPY = "Hypothesis", "Copy"
# The parts of a citation's network: a node of sentences, and any other stretch of the prompt or answer.
SENTENCE, FRAME = "Sentence", "Frame"

UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA")
AMOUNT = re.compile(r"[$€£¥]?\d+(?:[.,:]\d+)*%?")
JOINER = "\u200d"
NINTHS = (
    "upper left",
    "top",
    "upper right",
    "left",
    "centre",
    "right",
    "lower left",
    "bottom",
    "lower right",
)


@dataclass(frozen=True)
class Token:
    label: str
    kind: Kind = "text"
    part: str = "Text"
    """Which side of the input it belongs to, such as "Question" or "Image"."""
    text: str = ""
    """Its share of the running text, leading whitespace included. Empty for a character's later bytes."""
    continues: bool = False
    """Whether it is in the same word as the token before."""
    extent: tuple[float, ...] = ()
    """A patch's (left, top, right, bottom) as fractions of the photo, or a span's (start, stop) steps."""


@dataclass(frozen=True)
class Unit:
    """What gets one colour or one bar: a token, or a word's tokens together."""

    token: Token
    positions: tuple[int, ...]


def of_kind(tokens: Sequence[Token], kind: Kind) -> np.ndarray:
    return np.array([token.kind == kind for token in tokens], bool)


def is_content(tokens: Sequence[Token]) -> np.ndarray:
    """[token]: the input's own tokens, as opposed to special ones."""
    return ~of_kind(tokens, "special")


def patch_cells(tokens: Sequence[Token]) -> np.ndarray:
    """[patch, (column, row)]"""
    corners = np.reshape([token.extent[:2] for token in tokens if token.kind == "patch"], (-1, 2))
    return np.stack([np.unique(axis, return_inverse=True)[1] for axis in corners.T], axis=1)


def ninth(patch: Token) -> str:
    """Where in the picture a patch lies, in words."""
    left, top, right, bottom = patch.extent
    column, row = (min(2, max(0, int(1.5 * total))) for total in (left + right, top + bottom))
    return NINTHS[3 * row + column]


def special(label: str, part: str) -> Token:
    return Token(visible(label), "special", part, " " + label)


def visible(text: str) -> str:
    """A label for a piece of text, which whitespace alone would leave blank."""
    return text.strip() or text.replace("\n", "↵").replace("\t", "⇥").replace(" ", "␣") or "␣"


def distinct(words: Sequence[str]) -> list[str]:
    """Labels for candidates. A leading space shows only where it is all that tells two apart."""
    shown = [visible(word) for word in words]
    return [
        "␣" * (word.startswith(" ") and shown.count(label) > 1) + label
        for word, label in zip(words, shown, strict=True)
    ]


def text_tokens(text: str, offsets: Sequence[tuple[int, int]], part: str, kind: Kind = "text") -> list[Token]:
    """Label tokens with the characters they cover, so that no tokenizer's markers or broken bytes show."""
    tokens: list[Token] = []
    done = 0
    final_characters = Counter(stop for start, stop in offsets if text[start:stop].strip())
    seen: Counter[int] = Counter()
    for index, (start, stop) in enumerate(offsets):
        # Tokenizers drop accents and joiners; the reader should still see them.
        end, following = stop, offsets[index + 1][0] if index + 1 < len(offsets) else len(text)
        while end < following and not text[end].isspace():
            end += 1
        piece, label = text[done:end], visible(text[start:end])
        if text[start:stop].strip() and final_characters[stop] > 1:
            seen[stop] += 1
            label += f" ({seen[stop]}/{final_characters[stop]})"
        continues = bool(tokens) and (not piece or _joins(text, done) or not text[:done][-1:].strip(" "))
        tokens.append(Token(label, kind, part, piece, continues))
        done = max(done, end)
    return tokens


def word_spans(text: str) -> list[tuple[int, int]]:
    """The (start, stop) of each word and each mark. An amount such as $4,000.50 is one word."""
    inside = {cut for found in AMOUNT.finditer(text) for cut in range(found.start() + 1, found.end())}
    cuts = [cut for cut in range(len(text) + 1) if not (cut in inside or _joins(text, cut))]
    return [(start, stop) for start, stop in pairwise(cuts) if text[start:stop].strip()]


def _joins(text: str, cut: int) -> bool:
    """Whether the characters on both sides of `cut` belong to one word."""
    if not 0 < cut < len(text):
        return False
    before, after = text[cut - 1], text[cut]
    if JOINER in (before, after) or unicodedata.category(after) in ("Mn", "Mc", "Sk"):
        return True
    if before in "'’":
        before = text[cut - 2 : cut - 1]
    if after in "'’":
        after = text[cut + 1 : cut + 2]
    return _in_word(before) and _in_word(after)


def _in_word(character: str) -> bool:
    if not character or unicodedata.name(character, "").startswith(UNSPACED_SCRIPTS):
        return False
    return unicodedata.category(character)[0] in "LNM"


def joined(tokens: Sequence[Token], positions: Sequence[int]) -> Token:
    first, text = tokens[positions[0]], "".join(tokens[position].text for position in positions)
    return first if len(positions) == 1 else Token(visible(text), first.kind, first.part, text)


def units(tokens: Sequence[Token], words: bool = True, specials: bool = False) -> list[Unit]:
    """The tokens to draw, merged into words or not, with or without the special ones."""
    starts = np.cumsum([not (words and token.continues) for token in tokens])
    found = []
    for _, group in groupby(range(len(tokens)), starts.__getitem__):
        positions = tuple(group)
        if specials or tokens[positions[0]].kind != "special":
            found.append(Unit(joined(tokens, positions), positions))
    return found


def unit_scores(shown: Sequence[Unit], scores: np.ndarray, additive: bool) -> np.ndarray:
    """One score per unit, along the last axis: its tokens' sum, or else their largest."""
    reduce = np.sum if additive else np.max
    columns = [reduce(scores[..., list(unit.positions)], axis=-1) for unit in shown]
    return np.stack(columns, axis=-1) if columns else scores[..., :0]


def given_tokens(labels: Sequence[str] | None, count: int) -> tuple[Token, ...]:
    """Tokens from labels as a tokenizer lists them, with its word markers read and taken off."""
    if labels is None:
        return tuple(Token(str(position), text=f" {position}") for position in range(count))
    if np.shape(labels) != (count,):
        raise InputError(
            f"There are {np.size(labels)} labels for {count} tokens; give a flat list with one for each."
        )
    names = [label.decode(errors="replace") if isinstance(label, bytes) else str(label) for label in labels]
    marks_starts = any(name.startswith(("Ġ", "▁")) for name in names)
    tokens: list[Token] = []
    for name in names:
        if re.fullmatch(r"\[(CLS|SEP|PAD|MASK)\]|</?s>|<pad>|<\|\w+\|>", name):
            tokens.append(special(name, "Text"))
            continue
        if marks_starts:
            text = name.replace("Ġ", " ").replace("▁", " ").replace("Ċ", "\n")
        else:
            text = name[2:] if re.match(r"##\w", name) else " " + name
        before = tokens[-1].text if tokens and tokens[-1].kind == "text" else ""
        tokens.append(Token(visible(text), text=text, continues=_joins(before + text, len(before))))
    return tuple(tokens)
