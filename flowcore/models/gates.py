"""Reach inside a model's attention without knowing its architecture, by watching the calls that it makes.

Eager attention is always a product of queries and keys, a softmax, and a product with the values.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from flowcore.models.reduction import Block

SOFTMAXES = (functional.softmax, torch.softmax, torch.Tensor.softmax)
PRODUCTS = (torch.matmul, torch.bmm, torch.Tensor.matmul, torch.Tensor.bmm)


class AttentionWatcher(TorchFunctionMode):
    """Subclasses change the three steps. `layer` counts the `blocks` that have been completed."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        super().__init__()
        self.blocks, self.layer, self._has_weights = blocks, int(blocks[0].is_copy), False

    @property
    def saw_every_layer(self) -> bool:
        return self.layer == len(self.blocks)

    def compare(self, product: torch.Tensor, queries: torch.Tensor, keys: torch.Tensor) -> torch.Tensor:
        return product

    def weigh(self, scores: torch.Tensor, softmax: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        """`scores` is [case, head, query, key], with one key more if the model has a sink."""
        return softmax(scores)

    def mix(self, product: torch.Tensor, values: torch.Tensor) -> None:
        """`product` is the heads' output."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in SOFTMAXES and args[0].ndim == 4 and (self._fits(args[0]) or self._fits(args[0], sinks=1)):
            self._has_weights = True
            return self.weigh(args[0], lambda scores: func(scores, *args[1:], **kwargs))
        found = func(*args, **kwargs)
        if func in PRODUCTS and len(args) == 2:
            if self._has_weights and self._fits(args[0]):
                self.mix(found, args[1])
                self.layer, self._has_weights = self.layer + 1, False
            elif found.ndim > 2 and self._fits(found):
                return self.compare(found, *args)
        return found

    def _fits(self, tensor: torch.Tensor, sinks: int = 0) -> bool:
        if self.saw_every_layer:
            return False
        queries, keys = self.blocks[self.layer].shape
        return tensor.shape[-2:] == (queries, keys + sinks)


def widened(values: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """With a key of zeros for the sink, if `like` has one."""
    sinks = like.shape[-1] - values.shape[-1]
    return functional.pad(values, (0, sinks)) if sinks else values


class Blocking(AttentionWatcher):
    """Every head gives no attention along `edges[edge, (layer, query, key)]`, and more along the others."""

    def __init__(self, blocks: Sequence[Block], edges: np.ndarray) -> None:
        super().__init__(blocks)
        self.edges = edges

    def weigh(self, scores: torch.Tensor, softmax: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        _, queries, keys, _ = self.blocks[self.layer]
        _, query, key = self.edges[self.edges[:, 0] == self.layer].T
        blocked = torch.zeros(scores.shape[-2:], dtype=torch.bool, device=scores.device)
        blocked[query - queries.start, key - keys.start] = True
        if self.blocks[0].is_copy:  # a copy that is cut off is hidden from every other token
            for copy in self.edges[self.edges[:, 0] == 0, 1].tolist():
                if keys.start <= copy < keys.stop:
                    blocked[np.arange(queries.start, queries.stop) != copy, copy - keys.start] = True
        # A query with nothing left to attend to reads nothing.
        return softmax(scores.masked_fill(blocked, -torch.inf)).nan_to_num(0)
