"""The ways to get an explanation: from a model, or from attention that was computed elsewhere."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from flowcore.errors import InputError
from flowcore.explanation import Explanation
from flowcore.inputs.files import Source
from flowcore.methods.ablation import measuring
from flowcore.methods.builtin.baselines import ATTENTION_GRADIENTS
from flowcore.methods.method import Method, Stored
from flowcore.methods.registry import checked_methods
from flowcore.methods.settings import Settings
from flowcore.models import own_attention
from flowcore.models.probe import Model
from flowcore.models.request import ModelInput, OutputChoice
from flowcore.sharing import storage


def load_model(name: str | os.PathLike[str], dtype: str | None = None) -> Model:
    """A model by Hugging Face id or folder, on CUDA or MPS where present.

    By default it loads in float32 where that leaves room to work, and otherwise in bfloat16.
    """
    from flowcore.models import loading

    if (folder := Path(name).expanduser()).is_dir():
        return loading.load_folder(folder, folder.resolve().name, dtype)
    return loading.load_from_hub(str(name), dtype)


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
    # Checked first, so that a mistake is refused before the model is loaded.
    fields = {"settings": Settings().changed(**settings), "effort": measuring.checked_effort(effort)}
    added = checked_methods(methods)
    if isinstance(model, str | os.PathLike):
        # A folder's weights may have been trained further since the last call.
        model = load_model(model) if os.path.isdir(model) else _latest_model(os.fspath(model))
    elif not isinstance(model, Model):
        raise InputError("Give a model's id or folder, or what load_model returns; or use explain_attention.")
    given, choice = ModelInput(text, text_pair, image, series, generate), OutputChoice(label, against, step)
    return Explanation.of(model, given, choice, added=added, **fields)


def explain_attention(
    attention: Any, tokens: Sequence[str] | None = None, gradients: Any = None, **settings: Any
) -> Explanation:
    """Explore attention from any transformer: a .npy or .npz file, an array, or what transformers returns.

    It is shaped [layer, head, query, key]. `gradients`, of an output by the attention and in the same
    shape, add an unchecked estimate of evidence. The target is the last token under a causal mask, and
    otherwise the first.
    """
    record, edges = own_attention.record_of(attention, tokens, gradients)
    baselines = zip(ATTENTION_GRADIENTS, (edges.rollout(record.readout), edges.column_sums()), strict=True)
    stored = {method.name: Stored.of(method, values) for method, values in baselines if record.relevance}
    return Explanation(record, Settings().changed(**settings), stored=stored)


def load(source: Source) -> Explanation:
    """Reopen a saved explanation, with no model and no network."""
    return storage.read(source, Explanation)
