"""The nodes of a citation's network: its sentences, and the few other stretches of the prompt and answer."""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np

from flowcore.core.tokens import FRAME, SENTENCE, Token
from flowcore.inputs.context import Context

# Layers × nodes². Past this, neighbouring sentences share a node, so that memory stays linear in the text.
MOST_EDGES = 5_000_000
OPENING, TITLE, QUESTION, EARLIER, SPAN = -1, -2, -3, -4, -5
NAMES = {OPENING: "the prompt's opening", QUESTION: "the question", EARLIER: "the answer so far"}


class NodeLayout(NamedTuple):
    tokens: tuple[Token, ...]
    node_of: np.ndarray
    """[model token]"""
    of_sentence: np.ndarray
    """[sentence]: its node."""
    note: str


def owners(ends: np.ndarray, places: np.ndarray) -> np.ndarray:
    """[token]: which of `places[part, (start, stop)]` it ends in, or else comes next after."""
    return (np.searchsorted(places[:, 0], ends, "right") - 1).clip(min=0)


def layout(context: Context, ends: np.ndarray, span: range, explained: str, layers: int) -> NodeLayout:
    """`ends` is as in `PromptTokens`. The last node is the tokens at which those of `span` are predicted."""
    places, wholes = context.places(context.sentences), context.places(context.wholes)
    room = max(1, math.isqrt(MOST_EDGES // layers) - 2 * len(wholes))
    together, documents = -(-len(places) // room), [one.document for one in context.sentences]
    groups = np.unique(np.c_[documents, np.arange(len(places)) // together], axis=0, return_inverse=True)[1]
    is_inside = ends < wholes[owners(ends, wholes), 1]
    keys = np.select(
        [ends < wholes[0, 0], ends >= wholes[-1, 1], is_inside],
        [OPENING, QUESTION, groups[owners(ends, places)]],
        TITLE,
    )
    keys = np.r_[keys, np.full(span.stop - 1, EARLIER)]
    keys[-len(span) :] = SPAN
    runs = [key for key, _ in groupby(keys.tolist())]
    tokens = []
    for key in runs:
        if key < 0:
            name = NAMES.get(key) or ("a document's name" if key == TITLE else explained)
            tokens.append(Token(name, "special", FRAME, " " + name))
            continue
        own = np.flatnonzero(groups == key)
        name = f"sentences {own[0] + 1} to {own[-1] + 1}" if len(own) > 1 else f"sentence {own[0] + 1}"
        words = " ".join(context.text_of(context.sentences[at]) for at in own)
        tokens.append(Token(name, "text", SENTENCE, " " + " ".join(words.split())))
    # A sentence that a tokenizer runs into the next one goes with the node before it.
    nodes = np.flatnonzero(np.array(runs) >= 0)
    of_sentence = nodes[(np.searchsorted(np.array(runs)[nodes], groups, "right") - 1).clip(min=0)]
    note = (
        f"There are {len(places):,} sentences, so each node of this network holds up to {together} of them."
    )
    return NodeLayout(
        tuple(tokens), np.cumsum(np.diff(keys, prepend=keys[0]) != 0), of_sentence, note * (together > 1)
    )
