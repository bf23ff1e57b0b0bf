"""The one network type that every method and model family uses.

L layers and N tokens give nodes (0..L) × (0..N−1), with the input in row 0. `capacity[l, q, k]` is
the edge from node (l, k) to node (l+1, q): information moves from the key to the query attending to it.
"""

from __future__ import annotations

from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from flowcore.errors import InputError

Heads = Literal["mean", "max"] | int

# Half-precision softmax rows miss 1 by about this much.
ROW_SUM_TOLERANCE = 5e-3


@dataclass(frozen=True, eq=False)
class Network:
    """A layered network of tokens.

    Args:
        capacity: Non-negative and possibly infinite, shaped [layer, query, key].
        spans: For each layer, the (first, stop) range of original layers that it stands for. A span longer
            than one is a FlowPrune bridge.
        copy: False saves memory, if the caller will never change the array again.

    >>> Network([[[1.0, 0.0], [0.5, 0.5]]])
    Network(layers=1, tokens=2)
    """

    capacity: np.ndarray
    spans: tuple[tuple[int, int], ...] = ()
    copy: InitVar[bool] = True

    def __post_init__(self, copy: bool) -> None:
        capacity = np.array(as_array(self.capacity), np.float64, order="C", copy=copy or None).view()
        if capacity.ndim != 3 or capacity.shape[1] != capacity.shape[2] or capacity.size == 0:
            raise InputError(
                f"Capacities must be shaped [layer, query, key] with as many keys as queries, "
                f"not {list(capacity.shape)}."
            )
        check_weights(capacity, "Capacities", allow_infinite=True)
        capacity.flags.writeable = False
        object.__setattr__(self, "capacity", capacity)
        object.__setattr__(
            self, "spans", tuple(self.spans) or tuple((i, i + 1) for i in range(len(capacity)))
        )

    @classmethod
    def from_attention(
        cls,
        attention: Any,
        *,
        heads: Heads = "mean",
        residual: bool = True,
        layers: tuple[int, int] | None = None,
        idle: np.ndarray | None = None,
        has_sink: bool = False,
    ) -> Network:
        """Abnar & Zuidema's network: heads reduced, the identity added, and rows scaled to sum to 1.

        `attention` is [layer, head, query, key], or what transformers returns for one input. `heads`,
        `residual` and `layers` are as in `Settings`. `idle[l, q]` marks tokens that layer l does not
        touch, such as an encoder's while the decoder works; they pass through unbounded. With `has_sink`,
        what a row lacks of 1 went to no token, and is left out.

        >>> Network.from_attention([[[[1, 0], [1, 0]]]]).capacity
        array([[[1. , 0. ],
                [0.5, 0.5]]])
        """
        first, stop = layer_range(layers, len(attention))
        tokens = layer_heads(attention[first]).shape[-1]
        capacity = np.empty((stop - first, tokens, tokens))
        diagonal = np.arange(tokens)
        for index, layer in enumerate(capacity, start=first):
            weights = layer_heads(attention[index])
            if weights.shape[-1] != tokens:
                raise InputError("Every layer's attention must cover the same tokens.")
            layer[:] = reduce_heads(weights, heads)
            if residual:
                layer[diagonal, diagonal] += 1
            sums = layer.sum(axis=1, keepdims=True).clip(min=has_sink * (1 + residual))
            layer /= np.where(sums > 0, sums, 1)
            if idle is not None:
                layer[idle[index], idle[index]] = np.inf
        return cls(capacity, tuple((i, i + 1) for i in range(first, stop)), copy=False)

    @classmethod
    def from_evidence(cls, evidence: np.ndarray) -> Network:
        """The positive part of `evidence[layer, query, key]`, with unbounded residual edges."""
        capacity = np.maximum(evidence, 0, dtype=np.float64)
        diagonal = np.arange(capacity.shape[-1])
        capacity[:, diagonal, diagonal] = np.inf
        return cls(capacity, copy=False)

    @property
    def layers(self) -> int:
        return self.capacity.shape[0]

    @property
    def tokens(self) -> int:
        return self.capacity.shape[1]

    @property
    def approximate(self) -> bool:
        """Whether bridges stand in for layers, so that flows are upper bounds."""
        return any(stop - first > 1 for first, stop in self.spans)

    @cached_property
    def scale(self) -> float:
        """The most finite capacity entering any node: 1 where rows sum to 1."""
        largest = max(
            float(layer.sum(axis=1, where=np.isfinite(layer)).max())
            for layer, (first, stop) in zip(self.capacity, self.spans, strict=True)
            if stop - first == 1
        )
        return 1.0 if abs(largest - 1) < ROW_SUM_TOLERANCE else largest

    def position(self, token: int) -> int:
        """A token index checked against the network; negative ones count from the end."""
        if not isinstance(token, int | np.integer) or not -self.tokens <= token < self.tokens:
            raise InputError(f"There is no token {token}: choose from 0 to {self.tokens - 1}.")
        return int(token) % self.tokens

    def __repr__(self) -> str:
        return f"Network(layers={self.layers}, tokens={self.tokens})"


def as_array(values: Any) -> np.ndarray:
    """A NumPy array from an array, nested lists or a torch tensor, without importing torch."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values if values.element_size() == 8 else values.float()).numpy()
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("The weights must form a regular array; their rows differ in length.") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"The weights must be real numbers, not {array.dtype}.")
    return array


def check_weights(weights: np.ndarray, name: str, allow_infinite: bool = False) -> None:
    lowest = weights.min()
    if np.isnan(lowest):
        raise InputError(f"{name} must not hold NaN: look for an overflow or a fully masked row.")
    if lowest < 0:
        raise InputError(f"{name} must not be negative (found {lowest:.3g}): pass weights, not logits.")
    if not allow_infinite and np.isinf(weights.max()):
        raise InputError(f"{name} must be finite: pass the weights after the softmax.")


def layer_heads(layer: Any) -> np.ndarray:
    """One layer's attention as [head, query, key], checked."""
    weights = as_array(layer)
    if weights.ndim == 4:
        if len(weights) != 1:
            raise InputError(f"The attention holds a batch of {len(weights)} inputs: pass one at a time.")
        weights = weights[0]
    if weights.ndim != 3 or weights.shape[1] != weights.shape[2] or weights.size == 0:
        raise InputError(
            "Attention must be shaped [layer, head, query, key] with as many keys as queries, "
            f"but a layer is shaped {list(weights.shape)}."
        )
    check_weights(weights, "Attention")
    return weights


def reduce_heads(weights: np.ndarray, heads: Heads) -> np.ndarray:
    if heads == "mean":
        return weights.mean(axis=0, dtype=np.float64)
    if heads == "max":
        return weights.max(axis=0)
    if isinstance(heads, int | np.integer) and 0 <= heads < len(weights):
        return weights[heads]
    raise InputError(f"heads must be 'mean', 'max' or a number from 0 to {len(weights) - 1}, not {heads!r}.")


def layer_range(layers: tuple[int, int] | None, count: int) -> tuple[int, int]:
    if count == 0:
        raise InputError("There is no attention: load the model with attn_implementation='eager'.")
    first, stop = layers or (0, count)
    if not 0 <= first < stop <= count:
        raise InputError(f"layers must be (first, stop) with 0 ≤ first < stop ≤ {count}, not {layers}.")
    return first, stop
