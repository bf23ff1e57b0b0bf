"""Documents as the one text that a model reads, whole or with some of it taken out."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flowcore.core.tokens import word_spans
from flowcore.inputs.documents import Document
from flowcore.inputs.sentences import sentence_spans

BETWEEN_DOCUMENTS = "\n\n"


class Passage(NamedTuple):
    """A stretch of one document: a word, a sentence, or all of it."""

    document: int
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Context:
    documents: tuple[Document, ...]
    sentences: tuple[Passage, ...]

    @classmethod
    def of(cls, documents: tuple[Document, ...]) -> "Context":
        spans = (sentence_spans(document.text) for document in documents)
        return cls(documents, tuple(Passage(at, *span) for at, own in enumerate(spans) for span in own))

    @cached_property
    def wholes(self) -> tuple[Passage, ...]:
        return tuple(Passage(at, 0, len(document.text)) for at, document in enumerate(self.documents))

    def words(self, sentence: Passage) -> tuple[Passage, ...]:
        spans = word_spans(self.text_of(sentence))
        return tuple(Passage(sentence.document, sentence.start + a, sentence.start + b) for a, b in spans)

    def text_of(self, passage: Passage) -> str:
        return self.documents[passage.document].text[passage.start : passage.stop]

    def text(self, removed: Collection[Passage] = ()) -> str:
        """As a person would leave it after deleting those passages. An emptied document loses its name."""
        left = [
            _without(document.text, sorted(one[1:] for one in removed if one.document == at))
            for at, document in enumerate(self.documents)
        ]
        return BETWEEN_DOCUMENTS.join(self._heading(at) + text for at, text in enumerate(left) if text)

    def places(self, passages: Iterable[Passage]) -> np.ndarray:
        """[passage, (start, stop)] in the whole `text()`."""
        sizes = [
            len(self._heading(at) + one.text + BETWEEN_DOCUMENTS) for at, one in enumerate(self.documents)
        ]
        starts = [sum(sizes[:at]) + len(self._heading(at)) for at in range(len(sizes))]
        return np.array([(starts[at] + start, starts[at] + stop) for at, start, stop in passages])

    def _heading(self, document: int) -> str:
        return f"[{self.documents[document].name}]\n" * (len(self.documents) > 1)


def _without(text: str, removed: list[tuple[int, int]]) -> str:
    """Of the spaces on both sides of a gap, the larger break stays. A word leaves none before a comma."""
    edges = [0, *(edge for span in removed for edge in span), len(text)]
    kept, gap = list[str](), ""
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        piece = text[start:stop]
        words = piece.strip()
        before = piece[: len(piece) - len(piece.lstrip())]
        gap = max(gap, before, key=lambda space: (space.count("\n"), bool(space)))
        if words:
            kept += ["" if not before and re.match(r"[,.;:!?)]", words) else gap, words]
            gap = piece[len(piece.rstrip()) :]
    return "".join(kept).strip()
