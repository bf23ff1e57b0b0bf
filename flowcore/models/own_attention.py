"""A record from attention that was computed elsewhere."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from flowcore.core.tokens import given_tokens, is_content
from flowcore.engine.network import as_array, layer_heads, layer_range
from flowcore.errors import InputError
from flowcore.inputs.archives import read_arrays
from flowcore.limits import MAX_TOKENS
from flowcore.models.reduction import AttentionReducer, GradientReducer, layer_blocks
from flowcore.record import Record

ARRAY_NAMES = {
    "attention": ("attention", "attentions"),
    "tokens": ("tokens", "labels"),
    "gradients": ("gradients", "gradient"),
}
UNSCALED = "The rows do not sum to 1, so flow and rollout scale them; check that the last axis is the key."


def record_of(attention: Any, tokens: Sequence[str] | None, gradients: Any) -> tuple[Record, GradientReducer]:
    if isinstance(attention, str | os.PathLike | bytes) or hasattr(attention, "read"):
        arrays = _named_arrays(read_arrays(attention))
        attention, gradients = arrays["attention"], arrays.get("gradients", gradients)
        tokens = arrays.get("tokens") if tokens is None else tokens
    if attention is not None and getattr(attention, "ndim", 4) < 4:
        raise InputError(
            f"Attention must be shaped [layer, head, query, key], not {list(attention.shape)}; "
            "add any missing axis with length 1."
        )
    _, layers = layer_range(None, 0 if attention is None else len(attention))
    heads, _, count = layer_heads(attention[0]).shape
    if count > MAX_TOKENS:
        raise InputError(
            f"The attention covers {count:,} tokens and the limit is {MAX_TOKENS:,}; use a shorter input."
        )
    labelled = given_tokens(tokens, count)
    blocks = layer_blocks(layers, count)
    reducer = AttentionReducer(blocks, heads, count)
    evidence = GradientReducer(blocks, heads, is_content(labelled))
    if gradients is not None and len(gradients) != layers:
        raise InputError(
            f"The gradients have {len(gradients)} layers and the attention {layers}; they must match."
        )
    sums = []
    for layer in range(layers):
        weights = layer_heads(attention[layer]).astype(np.float32)
        if weights.shape != (heads, count, count):
            raise InputError("Every layer's attention must have the same heads and tokens.")
        if weights.max() > 1.01:
            raise InputError(
                f"Attention must not exceed 1 (found {weights.max():.3g}): "
                "pass the weights after the softmax."
            )
        reducer.add(layer, weights)
        sums.append(weights.sum(axis=2))
        if gradients is not None:
            evidence.add(layer, weights, _gradient(gradients[layer], weights.shape))
    reduced = reducer.result()
    readout = np.zeros(count)
    readout[0 if np.triu(reduced.peak.max(axis=0), 1).any() else -1] = 1
    record = Record(
        "own attention",
        "",
        labelled,
        reduced,
        readout,
        relevance=None if gradients is None else evidence.result(),
        no_evidence="The attention came without gradients." if gradients is None else "",
        notes=() if np.allclose(sums, 1, atol=0.02) else (UNSCALED,),
    )
    return record, evidence


def _named_arrays(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """By their usual names; failing that, the only numbers are the attention and the only text its labels."""
    if "manifest" in arrays:
        raise InputError("This is a saved explanation; open it with flowcore.load.")
    named = {
        role: array
        for name, array in arrays.items()
        for role, names in ARRAY_NAMES.items()
        if name.lower() in names
    }
    for role, kinds in (("attention", "fiub"), ("tokens", "US")):
        fitting = [array for array in arrays.values() if array.dtype.kind in kinds]
        if len(fitting) == 1:
            named.setdefault(role, fitting[0])
    if "attention" not in named:
        raise InputError(
            f"It is not clear which of {', '.join(list(arrays)[:8])} is the attention; name it 'attention'."
        )
    return named


def _gradient(layer: Any, shape: tuple[int, ...]) -> np.ndarray:
    gradient = as_array(layer)
    if gradient.shape not in (shape, (1, *shape)) or not np.isfinite(gradient).all():
        raise InputError("The gradients must be finite, and shaped like the attention.")
    return gradient.reshape(shape)
