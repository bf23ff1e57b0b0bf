"""Attention between groups of tokens, reduced a block of rows at a time while the gradient passes.

The weight from node K to node Q is the attention that a token of Q gives to all of K, averaged over Q's
tokens. Rows therefore sum to 1, as they do between tokens.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from flowcore.engine.network import as_array
from flowcore.models.capture import ROW_SUM_SLACK
from flowcore.models.gates import SOFTMAXES
from flowcore.models.reduction import AttentionReducer, GradientReducer, layer_blocks
from flowcore.record import Attention, Relevance

BLOCK_WEIGHTS = 2**21
# Single heads are kept only while they are small beside the documents.
HEAD_BYTES = 2**24

Rows = Iterator[tuple[slice, torch.Tensor, torch.Tensor]]
"""Some queries, with their weights and the gradient by those, both shaped [head, query, key]."""


class NodeReducer(TorchFunctionMode):
    """Enter it for a forward pass. The backward pass then fills it."""

    def __init__(self, node_of: np.ndarray, is_source: np.ndarray) -> None:
        """`node_of[token]` never falls. `is_source[node]` marks the documents' own nodes."""
        super().__init__()
        self.node_of, self.is_source, self.seen = torch.as_tensor(node_of), is_source, 0
        self.heads = 0
        self._reducers: tuple[AttentionReducer, GradientReducer] | None = None

    def result(self) -> tuple[Attention, Relevance] | None:
        if self._reducers is None:
            return None
        attention, relevance = (reducer.result() for reducer in self._reducers)
        assert isinstance(attention, Attention) and isinstance(relevance, Relevance)
        has_sink = bool(attention.mean.sum(axis=2).min() < 1 - ROW_SUM_SLACK)
        return None if attention.idle is not None else (replace(attention, has_sink=has_sink), relevance)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        found, tokens = func(*args, **(kwargs or {})), len(self.node_of)
        # Some models also attend across their layers, at each token apart.
        if func is functional.scaled_dot_product_attention and (len(found), found.shape[-2]) == (1, tokens):
            rows, saved = partial(_fused_rows, *args[3:], **(kwargs or {})), args[:3]
        elif (
            func in SOFTMAXES
            and found.ndim > 2
            and found.shape[-2:] in ((tokens, tokens), (tokens, tokens + 1))
        ):
            rows, saved = partial(_eager_rows), (found,)
        else:
            return found
        layer, self.seen, self.heads = self.seen, self.seen + 1, max(self.heads, found.shape[:-2].numel())

        def see(gradient: torch.Tensor, *held: torch.Tensor) -> None:
            self._add(layer, rows(held=held, gradient=gradient))

        return _Watched.apply(found, see, *saved)

    def _add(self, layer: int, rows: Rows) -> None:
        count, sums = len(self.is_source), None
        for queries, weights, gradient in rows:
            nodes = self.node_of.to(weights.device)
            sums = weights.new_zeros((2, len(weights), count, count)) if sums is None else sums
            first, own = int(nodes[queries.start]), nodes[queries]
            members = functional.one_hot(own - first).T.to(weights.dtype)
            for total, values in zip(sums, (weights, weights * gradient), strict=True):
                total[:, first : first + len(members)].index_add_(
                    2, nodes[: values.shape[2]], members @ values
                )
        assert sums is not None
        attended, carried = as_array(sums)
        if self._reducers is None:  # the gradient reaches the last layer first
            blocks, heads = layer_blocks(layer + 1, count), self.heads
            self._reducers = (
                AttentionReducer(blocks, heads, count, HEAD_BYTES),
                GradientReducer(blocks, heads, self.is_source),
            )
        self._reducers[0].add(layer, attended / np.bincount(self.node_of.numpy())[:, None])
        self._reducers[1].add(layer, carried, np.ones(1, np.float32))


class _Watched(torch.autograd.Function):
    """Shows a tensor's gradient to `see`. What that needs is saved in the way that checkpoints can free."""

    @staticmethod
    def forward(context: Any, watched: torch.Tensor, see: Callable[..., None], *held: torch.Tensor) -> Any:
        context.see, context.count = see, len(held)
        context.save_for_backward(*held)
        return watched.view_as(watched)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:  # type: ignore[override]
        context.see(gradient, *context.saved_tensors)
        return gradient, *[None] * (1 + context.count)


def _fused_rows(
    attn_mask: torch.Tensor | None = None,
    *_dropout_and_causal: Any,
    held: tuple[torch.Tensor, ...],
    gradient: torch.Tensor,
    scale: float | None = None,
    **_options: Any,
) -> Rows:
    """The weights that the fused kernel never builds. No token attends to a later one."""
    queries, keys, values = (one[0].float() for one in held)
    heads, tokens, width = queries.shape
    keys, values = (one.repeat_interleave(heads // len(one), dim=0) for one in (keys, values))
    queries, places = (
        queries * (width**-0.5 if scale is None else scale),
        torch.arange(tokens).to(keys.device),
    )
    for rows in _blocks(heads, tokens):
        scores = queries[:, rows] @ keys[:, : rows.stop].mT
        scores[..., rows].masked_fill_(places[rows, None] < places[rows], -torch.inf)
        if attn_mask is not None:
            mask = attn_mask[0, :, rows, : rows.stop]
            scores = scores.masked_fill_(~mask, -torch.inf) if mask.dtype == torch.bool else scores.add_(mask)
        yield rows, scores.softmax(dim=2), gradient[0, :, rows].float() @ values[:, : rows.stop].mT


def _eager_rows(held: tuple[torch.Tensor, ...], gradient: torch.Tensor) -> Rows:
    tokens = gradient.shape[-2]
    weights, gradient = (one.flatten(end_dim=-3)[..., :tokens] for one in (held[0], gradient))
    return (
        (rows, weights[:, rows].float(), gradient[:, rows].float()) for rows in _blocks(len(weights), tokens)
    )


def _blocks(heads: int, tokens: int) -> list[slice]:
    size = max(16, BLOCK_WEIGHTS // (heads * tokens))
    return [slice(start, min(tokens, start + size)) for start in range(0, tokens, size)]
