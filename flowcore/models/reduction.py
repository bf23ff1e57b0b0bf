"""Reduce a model's attention, and its gradient, over heads, one layer at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowcore.record import AGAINST, FOR, Attention, Relevance

HEAD_BYTES = 160 * 2**20


class Block(NamedTuple):
    """Where one attention block lies in the network of all tokens."""

    name: str
    queries: slice
    keys: slice
    is_copy: bool = False
    """Whether it is no attention, but each query's being given its key's token. Only a first block can be."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.queries.stop - self.queries.start, self.keys.stop - self.keys.start


def layer_blocks(layers: int, tokens: int) -> list[Block]:
    return [Block(f"Layer {layer + 1}", slice(0, tokens), slice(0, tokens)) for layer in range(layers)]


def encoder_decoder_blocks(
    encoder_layers: int, decoder_layers: int, sources: int, outputs: int
) -> list[Block]:
    source, output = slice(0, sources), slice(sources, sources + outputs)
    blocks = [Block(f"Encoder {layer + 1}", source, source) for layer in range(encoder_layers)]
    for layer in range(1, decoder_layers + 1):
        blocks += [
            Block(f"Self {layer}", output, output),
            Block(f"Cross {layer}", output, source),
        ]
    return blocks


def origins(blocks: Sequence[Block], tokens: int) -> np.ndarray:
    """[token]: the token that it is a copy of, or else itself."""
    found = np.arange(tokens)
    if blocks[0].is_copy:
        found[blocks[0].queries] = found[blocks[0].keys]
    return found


def folded(blocks: Sequence[Block], values: np.ndarray) -> np.ndarray:
    """`values[..., token]`, with each copy's moved to its origin."""
    values, first = values.copy(), blocks[0]
    if first.is_copy:
        values[..., first.keys] += values[..., first.queries]
        values[..., first.queries] = 0
    return values


class AttentionReducer:
    def __init__(
        self, blocks: Sequence[Block], heads: int, tokens: int, head_bytes: int | None = None
    ) -> None:
        self.blocks = blocks
        self.mean, self.peak = (np.zeros((len(blocks), tokens, tokens), np.float32) for _ in range(2))
        fits = self.mean.nbytes * heads <= (head_bytes or HEAD_BYTES)
        self.heads = np.zeros((len(blocks), heads, tokens, tokens), np.float32) if fits else None
        self.idle = np.ones((len(blocks), tokens), bool)

    def add(self, layer: int, weights: np.ndarray) -> None:
        """`weights` is [head, query, key]."""
        _, queries, keys, _ = self.blocks[layer]
        self.mean[layer, queries, keys] = weights.mean(axis=0)
        self.peak[layer, queries, keys] = weights.max(axis=0)
        self.idle[layer, queries] = False
        if self.heads is not None:
            self.heads[layer, : len(weights), queries, keys] = weights

    def result(self) -> Attention:
        names = tuple(block.name for block in self.blocks)
        idle = self.idle if self.idle.any() else None
        return Attention(self.mean, self.peak, self.heads, idle, names, copies=self.blocks[0].is_copy)


class GradientReducer:
    """Each edge's attention × gradient. A head's positive part counts for, and its negative part against."""

    def __init__(self, blocks: Sequence[Block], heads: int, is_content: np.ndarray) -> None:
        self.blocks, self.is_content = blocks, is_content
        self.sides = np.zeros((2, len(blocks), len(is_content), len(is_content)), np.float32)
        self.by_head = np.zeros((len(blocks), heads))
        self.heads = np.ones(len(blocks))

    def add(self, layer: int, weights: np.ndarray, gradient: np.ndarray) -> None:
        """Both are [head, query, key]."""
        _, queries, keys, _ = self.blocks[layer]
        product = weights * gradient
        self.by_head[layer, : len(product)] = product.sum(axis=1) @ self.is_content[keys]
        self.sides[FOR, layer, queries, keys] = np.maximum(product, 0).sum(axis=0)
        self.sides[AGAINST, layer, queries, keys] -= np.minimum(product, 0, out=product).sum(axis=0)
        self.heads[layer] = len(product)

    def read_tokens(self) -> np.ndarray:
        """[token]: those whose attention matters in a block after which nothing touches them."""
        is_read, is_touched = np.zeros((2, len(self.is_content)), bool)
        for layer, block in reversed(list(enumerate(self.blocks))):
            is_read |= self.sides[:, layer].any(axis=(0, 2)) & ~is_touched
            is_touched[block.queries] = is_touched[block.keys] = True
        return is_read

    def column_sums(self) -> np.ndarray:
        """[token]: over every edge that leaves it."""
        supporting, opposing = self.sides.sum(axis=(1, 2), dtype=float)
        return supporting - opposing

    def rollout(self, readout: np.ndarray) -> np.ndarray:
        """[token]: the gradient rollout of Chefer et al. (ICCV 2021)."""
        reach = readout
        for layer, heads in zip(self.sides[FOR, ::-1], self.heads[::-1], strict=True):
            reach = reach + np.einsum("q,qk->k", reach, layer) / heads
        return reach

    def result(self, guides: np.ndarray | None = None) -> Relevance:
        return Relevance(self.sides, self.by_head, guides)
