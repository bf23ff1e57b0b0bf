"""The ways to get an explanation: from a model, or from attention that was computed elsewhere."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from flowcore.core.tokens import given_tokens
from flowcore.engine.network import as_array, layer_heads, layer_range
from flowcore.errors import InputError
from flowcore.explanation import Explanation
from flowcore.inputs.archives import read_arrays
from flowcore.inputs.files import Source
from flowcore.limits import MAX_TOKENS
from flowcore.methods import ATTENTION_GRADIENTS, checked_methods
from flowcore.methods.ablation import measuring
from flowcore.methods.method import Method, Stored
from flowcore.methods.settings import Settings
from flowcore.models.reduction import AttentionReducer, GradientReducer, layer_blocks
from flowcore.models.request import ModelInput, OutputChoice
from flowcore.record import Record
from flowcore.sharing import storage

if TYPE_CHECKING:
    from flowcore.models.probe import Model

ARRAY_NAMES = {
    "attention": ("attention", "attentions"),
    "tokens": ("tokens", "labels"),
    "gradients": ("gradients", "gradient"),
}


def load_model(name: str | os.PathLike[str], dtype: str | None = None) -> Model:
    """A model by Hugging Face id or folder, on CUDA or MPS where present.

    By default it loads in float32 where that leaves room to work, and otherwise in bfloat16.
    """
    from flowcore.models import loading

    return loading.load_model(name, dtype)


_latest_model = lru_cache(maxsize=1)(load_model)


def explain(
    model: str | os.PathLike[str] | Model,
    text: str | None = None,
    text_pair: str | None = None,
    image: Any = None,
    series: Any = None,
    label: str | int | None = None,
    *,
    against: str | int | None = None,
    generate: int | None = None,
    step: int = 0,
    effort: float = measuring.DEFAULT_EFFORT,
    methods: Sequence[str | Method] = (),
    **settings: Any,
) -> Explanation:
    """Run a model, and measure what each part of the input adds to its output.

    `label` is the class, word or answer to explain, by default the model's own; `against` makes it a
    contrast. `generate` writes an answer of at most that many tokens. `step` is the generated token or
    forecast step to explain, from 0. `effort` multiplies the number of reruns; 0 gives the quick estimate.
    `methods` adds baselines by name, or your own `Method`s. The rest are `Settings`. The model last named
    here stays loaded.
    """
    chosen, effort, added = (
        Settings().changed(**settings),
        measuring.checked_effort(effort),
        checked_methods(methods),
    )
    if isinstance(model, str | os.PathLike):
        # A folder's weights may have been trained further since the last call.
        model = load_model(model) if os.path.isdir(model) else _latest_model(os.fspath(model))
    elif not hasattr(model, "family"):
        raise InputError(
            "Give a model's id, its folder or what load_model returns; or use explain_attention."
        )
    given, choice = ModelInput(text, text_pair, image, series, generate), OutputChoice(label, against, step)
    return Explanation.of(model, given, choice, settings=chosen, effort=effort, added=added)


def explain_attention(
    attention: Any, tokens: Sequence[str] | None = None, gradients: Any = None, **settings: Any
) -> Explanation:
    """Explore attention from any transformer: a .npy or .npz file, an array, or what transformers returns.

    It is shaped [layer, head, query, key]. `gradients`, of an output by the attention and in the same
    shape, add an unchecked estimate of evidence. The target is the last token under a causal mask, and
    otherwise the first.
    """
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
    evidence = GradientReducer(blocks, heads, np.array([token.kind != "special" for token in labelled]))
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
    unscaled = (
        "The rows do not sum to 1, so flow and rollout scale them; check that the last axis is the key."
    )
    record = Record(
        "own attention",
        "",
        labelled,
        reduced,
        readout,
        relevance=None if gradients is None else evidence.result(),
        no_evidence="The attention came without gradients." if gradients is None else "",
        notes=() if np.allclose(sums, 1, atol=0.02) else (unscaled,),
    )
    baselines = zip(ATTENTION_GRADIENTS, (evidence.rollout(readout), evidence.column_sums()), strict=True)
    stored = {method.name: Stored.of(method, values) for method, values in baselines if record.relevance}
    return Explanation(record, Settings().changed(**settings), stored=stored)


def load(source: Source) -> Explanation:
    """Reopen a saved explanation, with no model and no network."""
    return storage.read(source, Explanation)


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
