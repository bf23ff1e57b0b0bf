"""Sets of tokens as rows of 64-bit words, and which nodes of a network can reach which."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from flowcore.engine.compiling import compiled

ONE = np.uint64(1)


@compiled
def bit(token: int) -> Any:
    return ONE << np.uint64(token & 63)


@compiled
def edge_sets(capacity: np.ndarray, inner_floor: float) -> np.ndarray:
    """[layer, key] -> the queries that it has an edge to, wider than the floor in the inner layers."""
    layers, tokens, _ = capacity.shape
    edges = np.empty((layers, tokens, -(-tokens // 64)), np.uint64)
    column = np.empty(tokens, np.uint64)
    for layer in range(layers):
        floor = inner_floor if 0 < layer < layers - 1 else 0.0
        for word in range(edges.shape[2]):
            column[:] = 0
            for query in range(word * 64, min(tokens, word * 64 + 64)):
                shift = np.uint64(query & 63)
                for key in range(tokens):
                    column[key] |= np.uint64(capacity[layer, query, key] > floor) << shift
            edges[layer, :, word] = column
    return edges


@compiled
def lowest(word: int, bits: Any) -> Any:
    """The first token in a non-empty word of a set."""
    return word * 64 + np.int64(trailing_zeros(bits))


@compiled
def strike(missing: np.ndarray, tokens: np.ndarray, neighbours: np.ndarray) -> None:
    """Remove the neighbours of `tokens` from `missing`, stopping once it is empty."""
    left = np.uint64(0)
    for word in range(len(missing)):
        left |= missing[word]
    for own in range(len(tokens)):
        todo = tokens[own]
        while todo and left:
            token = lowest(own, todo)
            todo &= todo - ONE
            left = np.uint64(0)
            for word in range(len(missing)):
                missing[word] &= ~neighbours[token, word]
                left |= missing[word]


@compiled
def descendants(edges: np.ndarray, row: int) -> np.ndarray:
    """[source] -> the tokens of `row` that it reaches."""
    _, tokens, words = edges.shape
    # Knowing all that a source could ever reach lets each layer's sweep stop after a few tokens.
    ceiling = np.zeros((tokens, words), np.uint64)
    for layer in range(row):
        ceiling |= edges[layer]
    for via in range(tokens):
        for token in range(tokens):
            if ceiling[token, via >> 6] & bit(via):
                for word in range(words):
                    ceiling[token, word] |= ceiling[via, word]
    reached = np.zeros((tokens, words), np.uint64)
    missing = np.empty(words, np.uint64)
    for source in range(tokens):
        reached[source, source >> 6] = bit(source)
        for layer in range(row):
            for word in range(words):
                missing[word] = ceiling[source, word]
            strike(missing, reached[source], edges[layer])
            for word in range(words):
                reached[source, word] = ceiling[source, word] ^ missing[word]
    return reached


@compiled
def ancestors(edges: np.ndarray, target: int) -> np.ndarray:
    """[row] -> the tokens that reach the target."""
    layers, tokens, words = edges.shape
    useful = np.zeros((layers + 1, words), np.uint64)
    useful[layers, target >> 6] = bit(target)
    for layer in range(layers - 1, -1, -1):
        for key in range(tokens):
            for word in range(words):
                if edges[layer, key, word] & useful[layer + 1, word]:
                    useful[layer, key >> 6] |= bit(key)
                    break
    return useful
