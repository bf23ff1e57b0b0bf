"""Which sentences of an answer have a source. Each rerun scores all of its tokens, so this needs no more."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from flowcore.analysis.spans import token_span
from flowcore.inputs.sentences import sentence_spans
from flowcore.methods.citing.scoring import HALVING

# Any text makes unlikely words several times likelier or less likely. So where the model would not write them
# itself, the documents must take away this share of its surprise.
LEAST_SUPPORT = 0.2
# A sentence is a source of a claim if it accounts for this share of what the documents add to it.
LEAST_SHARE = 0.25


class Scoring(Protocol):
    @property
    def log(self) -> np.ndarray: ...
    @property
    def is_likeliest(self) -> np.ndarray: ...


class Claim(NamedTuple):
    """One sentence of the answer, and the cited sentences whose deletion makes it much less likely."""

    start: int
    stop: int
    sources: tuple[int, ...]


def claim_spans(pieces: Sequence[str], explained: range) -> dict[tuple[int, int], range]:
    """The answer's sentences with their tokens, if it has several and all of it is explained."""
    spans = sentence_spans("".join(pieces))
    return {
        span: token_span(pieces, span) for span in spans if len(spans) > 1 and len(explained) == len(pieces)
    }


def is_helped(tokens: range, whole: Scoring, unaided: Scoring) -> bool:
    """Whether these tokens of the answer depend on the documents."""
    surprise, gain = -unaided.log[tokens].sum(), (whole.log - unaided.log)[tokens].sum()
    if whole.is_likeliest[tokens].all():
        return bool(gain >= HALVING and not unaided.is_likeliest[tokens].all())
    return bool(gain >= max(HALVING, LEAST_SUPPORT * surprise))


def sources_of(
    tokens: range, whole: Scoring, unaided: Scoring, without: Mapping[tuple[int, ...], Scoring]
) -> tuple[int, ...]:
    least = max(HALVING, LEAST_SHARE * (whole.log - unaided.log)[tokens].sum())
    found = (own for own, rerun in without.items() if (whole.log - rerun.log)[tokens].sum() >= least)
    return tuple(sorted(at for own in found for at in own)) * is_helped(tokens, whole, unaided)
