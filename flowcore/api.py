"""The ways to get an explanation: from a model, or from attention that was computed elsewhere."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from flowcore.errors import InputError
from flowcore.explanation import Citation, Explanation
from flowcore.inputs.archives import read_arrays
from flowcore.inputs.context import Context
from flowcore.inputs.documents import read_documents
from flowcore.inputs.files import Source, describe, read_bytes
from flowcore.methods.ablation import measuring
from flowcore.methods.builtin.baselines import ATTENTION_GRADIENTS
from flowcore.methods.method import Method, Stored
from flowcore.methods.registry import checked_methods
from flowcore.methods.settings import Settings
from flowcore.models import own_attention
from flowcore.models.probe import Model
from flowcore.models.request import DEFAULT_CITED_TOKENS, ModelInput, OutputChoice, Query
from flowcore.sharing import deck, storage
from flowcore.sharing.citing import storage as citation_storage


def load_model(name: Any, dtype: str | None = None, *, tokenizer: Any = None, processor: Any = None) -> Model:
    """Get a model ready to be explained, any number of times.

    Args:
        name: A Hugging Face id or a folder, of a model or a PEFT adapter, to load onto CUDA or MPS where
            present. Or a model in memory, or a pipeline, which stays where it is and is never changed.
        dtype: "float32", "bfloat16" or "float16". The default is float32 if there is room, else bfloat16.
        tokenizer, processor: What prepares the input of a model in memory.

    >>> flowcore.load_model("openai-community/gpt2")
    Model('openai-community/gpt2', a causal language model)
    """
    is_named = isinstance(name, str | os.PathLike)
    if (is_named or isinstance(name, Model)) and (tokenizer is not None or processor is not None):
        raise InputError(
            "This model brings its own tokenizer and processor; pass those only with a model in memory."
        )
    if not is_named and dtype is not None:
        raise InputError("A model in memory runs in its own precision; convert it, and leave dtype out.")
    if isinstance(name, Model):
        return name
    from flowcore.models import loading, objects

    if not is_named:
        return objects.adopt(name, tokenizer, processor)
    if (folder := Path(name).expanduser()).is_dir():
        return loading.load_folder(folder, folder.resolve().name, dtype)
    return loading.load_from_hub(str(name), dtype)


_latest: dict[str, Model] = {}


def _ready(model: Any, tokenizer: Any, processor: Any) -> Model:
    # A folder's weights may have been trained further since the last call, so only an id is remembered.
    if not isinstance(model, str) or os.path.isdir(os.path.expanduser(model)) or tokenizer or processor:
        return load_model(model, tokenizer=tokenizer, processor=processor)
    if (loaded := _latest.get(model)) is None:
        _latest.clear()  # first, so that the two are never in memory together
        loaded = _latest[model] = load_model(model)
    return loaded


def explain(
    model: Any,
    text: Any = None,
    text_pair: Any = None,
    image: Any = None,
    series: Any = None,
    label: str | int | None = None,
    *,
    against: str | int | None = None,
    generate: int | None = None,
    step: int | None = None,
    effort: float = measuring.DEFAULT_EFFORT,
    methods: Sequence[str | Method] = (),
    tokenizer: Any = None,
    processor: Any = None,
    labels: Sequence[str] | str | None = None,
    hypothesis: str | None = None,
    multi_label: bool = False,
    truncate: bool = False,
    source_language: str | None = None,
    target_language: str | None = None,
    thinking: bool | None = None,
    **settings: Any,
) -> Any:
    """Run a model on an input, measure what each part of it adds to the output, and give an `Explanation`.

    A list of inputs gives a list of explanations.

    Args:
        model, tokenizer, processor: What `load_model` takes or returns. The latest id stays loaded.
        text, text_pair: The text, and a second text or a question's context.
        image, series: Anything that `read_image` or `read_series` in `flowcore.inputs` takes.
        label: The class, word or answer to explain. The default is the model's own.
        against: A rival label, to explain why the model prefers `label` to it.
        generate: First write an answer of at most this many tokens.
        step: Which generated token, forecast step or entity to explain, from 0. The default is the first.
        effort: Multiplies the number of reruns. 0 gives the quick estimate.
        methods: Baselines by name, or your own `Method`s, to show beside the usual four.
        labels: Classes of your own, for an entailment model to choose from.
        hypothesis: The sentence that each of those is tried in, with {} for its place.
        multi_label: Whether each of those is its own yes or no.
        truncate: Whether to explain what fits of a text past the model's limit, rather than refuse it.
        source_language, target_language: Their codes, for a many-language translator.
        thinking: Whether a chat model that can think aloud does so.
        settings: Any fields of `Settings`.

    >>> flowcore.explain("openai-community/gpt2", "The keys to the cabinet", label="are", against="is")
    Explanation(model='openai-community/gpt2', tokens=5, answer=' are')
    """
    # Checked first, so that a mistake is refused before the model is loaded.
    fields: dict[str, Any] = {"settings": Settings().changed(**settings), "added": checked_methods(methods)}
    fields["effort"] = measuring.checked_effort(effort)
    given = ModelInput(
        text,
        text_pair,
        image,
        series,
        generate,
        labels=labels,
        hypothesis=hypothesis,
        multi_label=multi_label or None,
        truncate=truncate or None,
        source_language=source_language,
        target_language=target_language,
        thinking=thinking,
    )
    each, choice = given.each(), OutputChoice(label, against, step)
    loaded, results = _ready(model, tokenizer, processor), list[Explanation]()
    if each is None:
        return Explanation.of(loaded, given, choice, **fields)
    for one in each:
        try:
            results.append(Explanation.of(loaded, one, choice, **fields))
        except InputError as error:
            raise type(error)(f"Input {len(results) + 1} of {len(each)}: {error}") from None
    return results


def cite(
    model: Any,
    context: Any,
    question: str,
    answer: str | None = None,
    *,
    system: str = "",
    span: str | tuple[int, int] | None = None,
    generate: int = DEFAULT_CITED_TOKENS,
    effort: float = measuring.DEFAULT_EFFORT,
    on_text: Callable[[str], object] | None = None,
    tokenizer: Any = None,
) -> Citation:
    """Ask a language model about some documents, and find the sentences that its answer rests on.

    Args:
        model, tokenizer: What `load_model` takes or returns.
        context: A text; a `Path` of a text, Markdown or PDF file; a list of those; or a dict of them by name.
        question: What to ask.
        answer: An answer to explain as this model would score it. By default the model writes its own.
        system: A system prompt.
        span: The words of the answer to explain, or their (start, stop). The default is all of it.
        generate: The most tokens to write.
        effort: Multiplies the number of reruns.
        on_text: Is called with the answer so far, as it is written.

    >>> notes = {"Garden": "The roses are red.", "Kitchen": "The kettle is green."}
    >>> flowcore.cite("HuggingFaceTB/SmolLM2-135M-Instruct", notes, "What colour is the kettle?")
    Citation(answer='The kettle is green.', sentences=2, cited=[1])
    """
    # Checked first, so that a mistake is refused before the model is loaded.
    query, effort = Query(question, answer, system, generate), measuring.checked_effort(effort)
    documents = Context.of(read_documents(context))
    from flowcore.models.citing.asking import Asking  # loads torch

    return Citation.of(Asking(_ready(model, tokenizer, None), documents, query, on_text), span, effort)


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


def load(source: Source) -> Any:
    """Reopen a saved `Explanation` or `Citation` from `source`, a path, bytes or a file, with no model.

    >>> result.save("review.flowcore")
    >>> flowcore.load("review.flowcore").answer.label
    'POSITIVE'
    """
    data = read_bytes(source)
    if citation_storage.is_citation(data):
        return citation_storage.read(data, describe(source), Citation)
    return storage.read(data, Explanation, describe(source))


def load_deck(source: Source) -> deck.Deck:
    """Reopen a saved deck from `source`, which is a path, bytes or a file. This needs no model.

    >>> flowcore.Deck([result], "Reviews").save("talk.flowdeck")
    >>> flowcore.load_deck("talk.flowdeck")
    Deck(title='Reviews', examples=1)
    """
    return deck.read(source, Explanation)


def open_file(source: Source, name: str) -> Explanation | Citation:
    """For the app and the command: a saved result, whatever its `name`, or else attention arrays."""
    is_arrays = name.lower().endswith((".npy", ".npz")) and "manifest" not in read_arrays(source)
    return explain_attention(source) if is_arrays else load(source)
