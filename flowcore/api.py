"""The ways to get an explanation: from a model, or from attention that was computed elsewhere."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from flowcore.errors import InputError
from flowcore.explanation import Explanation
from flowcore.inputs.archives import read_arrays
from flowcore.inputs.files import Source
from flowcore.methods.ablation import measuring
from flowcore.methods.builtin.baselines import ATTENTION_GRADIENTS
from flowcore.methods.method import Method, Stored
from flowcore.methods.registry import checked_methods
from flowcore.methods.settings import Settings
from flowcore.models import own_attention
from flowcore.models.probe import Model
from flowcore.models.request import ModelInput, OutputChoice
from flowcore.sharing import deck, storage


def load_model(name: str | os.PathLike[str], dtype: str | None = None) -> Model:
    """Load the model with the Hugging Face id or folder `name`, onto CUDA or MPS where present.

    `dtype` is "float32", "bfloat16" or "float16". The default is float32 if there is room, else bfloat16.

    >>> flowcore.load_model("openai-community/gpt2")
    Model('openai-community/gpt2', a causal language model)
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
    """Run a model on one input, and measure what each part of the input adds to its output.

    Args:
        model: A Hugging Face id, a folder, or what `load_model` returns. The latest id stays loaded.
        text, text_pair: The text, and a second text or a question's context.
        image, series: Anything that `read_image` or `read_series` in `flowcore.inputs` takes.
        label: The class, word or answer to explain. The default is the model's own.
        against: A rival label, to explain why the model prefers `label` to it.
        generate: First write an answer of at most this many tokens.
        step: Which generated token or forecast step to explain, from 0.
        effort: Multiplies the number of reruns. 0 gives the quick estimate.
        methods: Baselines by name, or your own `Method`s, to show beside the usual four.
        settings: Any fields of `Settings`.

    >>> flowcore.explain("openai-community/gpt2", "The keys to the cabinet", label="are", against="is")
    Explanation(model='openai-community/gpt2', tokens=5, answer=' are')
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
    """Explore attention that was computed elsewhere, with no model.

    Args:
        attention: [layer, head, query, key], as an array, a .npy or .npz file, or transformers' output.
        tokens: A label for each token.
        gradients: Of an output by the attention, in the same shape. They add an estimate of evidence.
        settings: Any fields of `Settings`.

    >>> flowcore.explain_attention(np.full((3, 1, 2, 2), 0.5), ["a", "b"]).scores("rollout")
    array([0.5625, 0.4375])
    """
    record, edges = own_attention.record_of(attention, tokens, gradients)
    baselines = zip(ATTENTION_GRADIENTS, (edges.rollout(record.readout), edges.column_sums()), strict=True)
    stored = {method.name: Stored.of(method, values) for method, values in baselines if record.relevance}
    return Explanation(record, Settings().changed(**settings), stored=stored)


def load(source: Source) -> Explanation:
    """Reopen a saved explanation from `source`, which is a path, bytes or a file. This needs no model.

    >>> result.save("review.flowcore")
    >>> flowcore.load("review.flowcore").answer.label
    'POSITIVE'
    """
    return storage.read(source, Explanation)


def load_deck(source: Source) -> deck.Deck:
    """Reopen a saved deck from `source`, which is a path, bytes or a file. This needs no model.

    >>> flowcore.Deck([result], "Reviews").save("talk.flowdeck")
    >>> flowcore.load_deck("talk.flowdeck")
    Deck(title='Reviews', examples=1)
    """
    return deck.read(source, Explanation)


def open_file(source: Source, name: str) -> Explanation:
    """For the app and the command: a saved explanation, whatever its `name`, or else attention arrays."""
    is_arrays = name.lower().endswith((".npy", ".npz")) and "manifest" not in read_arrays(source)
    return explain_attention(source) if is_arrays else load(source)
