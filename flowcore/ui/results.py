"""The result that an input page's choices ask for."""

from dataclasses import replace
from typing import Any, NamedTuple

import streamlit as st

from flowcore import api
from flowcore.analysis.result import Result
from flowcore.core.paths import ASSETS
from flowcore.errors import InputError, TooLong
from flowcore.explanation import Citation
from flowcore.figures import captions
from flowcore.methods.ablation.measuring import DEFAULT_EFFORT, QUICK
from flowcore.models.probe import Model
from flowcore.sharing import deck
from flowcore.sharing.citing import storage as citation_storage
from flowcore.ui import address, choices, decks, elements, hosting, pickers, reading, store, widgets
from flowcore.ui.examples import PHOTOS, SERIES, sample_series
from flowcore.ui.pages import PAGES
from flowcore.ui.state import PageState

SAVED_EXAMPLE = ASSETS / "review.flowcore"
KEPT_PART = "That is the part that a transformers pipeline keeps when it truncates. The result is marked so."
JUST_OPENED = "just opened"


class Attempt(NamedTuple):
    input_key: str
    result: Result
    problem: str = ""
    """Why this is not the answer that was asked for, but the one before."""

    @property
    def nbytes(self) -> int:
        return self.result.nbytes


def result_of(state: PageState) -> Result | None:
    """As a quick estimate, before any setting is applied. None while the page awaits the user."""
    if not PAGES[state.page].signatures:
        return _opened(state)
    if not pickers.may_load(state["model"]):
        return None
    if PAGES[state.page].takes("series") and state["upload"] and reading.series(state).problem:
        return None
    asked = {name: state[name] for name in choices.QUESTION if state[name]}
    typed = ("text", "pair", "generate", "upload", *choices.OPTIONS, *choices.QUESTION)
    examples = (choices.INPUT | choices.QUESTION | dict(example) for example in state.examples.values())
    is_example = any(all(state[name] == example[name] for name in typed) for example in examples)
    is_shared = is_example and state["model"] in hosting.listed_models()
    if takes_labels(state) and not state["labels"].strip():
        elements.callout(
            "Type some labels for the model to choose from, or add a second text as the hypothesis."
        )
        return None
    if (
        is_paired(state)
        and "labels" in store.described(state["model"]).signature.takes
        and not state["pair"].strip()
    ):
        elements.callout(
            "Type a hypothesis, which the model weighs against the premise. Remove it to use labels."
        )
        return None
    try:
        with elements.progress():
            request = state.page, state.input_key, *asked.items()
            attempt = store.latest(state.page, request, lambda: _attempt(state, asked), is_shared)
    except TooLong as error:
        elements.callout(str(error), "problem")
        shorten = widgets.for_this_input(state, state.set)
        widgets.button("Explain the part that fits", shorten, {"truncate": True}, help=KEPT_PART)
        return None
    if attempt.problem:
        elements.callout(f"{attempt.problem} Below is the answer that was explained before.", "problem")
        widgets.button("Explain the model's own answer", state.set, choices.QUESTION)
    return attempt.result


def saved_citation(state: PageState) -> Citation | None:
    """The opened file, if it holds one."""
    upload = state["upload"]
    if PAGES[state.page].signatures or not upload:
        return None
    if not store.latest("is-citation", state.input_key, lambda: citation_storage.is_citation(upload.data)):
        return None
    return store.latest("saved-citation", state.input_key, lambda: api.load(reading.as_file(upload)))


def is_quick(result: Result) -> bool:
    """Whether evidence has still to be measured, or its routes to be traced."""
    return result.can_rerun and (result.effort != DEFAULT_EFFORT and DEFAULT_EFFORT not in result.traces)


def measured(result: Result) -> Result:
    """The result with its quick estimate replaced and its routes traced, if the model is at hand."""
    if result.can_rerun:
        result = result.refine()
        result.handovers  # noqa: B018 - traces the routes
    return result


def is_paired(state: PageState) -> bool:
    is_wanted = state["paired"] == "1" or (state["paired"] != "0" and bool(state["pair"]))
    return PAGES[state.page].takes("text_pair") and (is_wanted or pickers.needs_pair(state["model"]))


def takes_labels(state: PageState) -> bool:
    return "labels" in store.described(state["model"]).signature.takes and not is_paired(state)


def writes(state: PageState) -> bool:
    return PAGES[state.page].takes("generate") and not store.described(state["model"]).signature.compares


def _attempt(state: PageState, asked: dict[str, Any]) -> Attempt:
    cached = store.cached(state.page)
    before = cached.value.result if cached and cached.value.input_key == state.input_key else None

    def explain(**question: Any) -> Result:
        inputs = _inputs(state)
        model = pickers.fitting_model(state["model"], PAGES[state.page].fits)
        return api.explain(model, **inputs, **_options(state, model), **question, effort=QUICK)

    try:
        return Attempt(
            state.input_key,
            before.ask(**{"step": before.record.first_step} | asked) if before else explain(**asked),
        )
    except InputError as error:
        if not asked:
            raise
        return Attempt(state.input_key, before or explain(), str(error))


def _inputs(state: PageState) -> dict[str, Any]:
    page, upload, inputs = PAGES[state.page], state["upload"], dict[str, Any]()
    if page.takes("text"):
        inputs |= {"text": state["text"], "truncate": state["truncate"]}
    if is_paired(state) and (state["pair"].strip() or pickers.needs_pair(state["model"])):
        inputs["text_pair"] = state["pair"]
    if page.takes("image"):
        inputs["image"] = (
            reading.as_file(upload) if upload else ASSETS / "photos" / f"{_sample(state, PHOTOS)}.jpg"
        )
    if page.takes("series"):
        inputs["series"] = reading.series(state).value if upload else sample_series(_sample(state, SERIES))
    return inputs


def _options(state: PageState, model: Model) -> dict[str, Any]:
    """Those that this model has a use for. The others are kept for its successor."""
    used = {
        ("generate",): writes(state),
        ("labels", "hypothesis", "multi_label"): takes_labels(state),
        ("source_language", "target_language"): writes(state) and model.languages,
    }
    options = {
        name: state[name] for names, is_used in used.items() for name in names if is_used and state[name]
    }
    thinks = writes(state) and model.can_think and state["thinking"]
    return options | ({"thinking": state["thinking"] == "1"} if thinks else {})


def _sample(state: PageState, names: tuple[str, ...]) -> str:
    if state["sample"] not in names:
        raise InputError("This link names a sample that does not exist; choose one of the examples.")
    return state["sample"]


def _opened(state: PageState) -> Result:
    upload = state["upload"]
    file = reading.as_file(upload) if upload else SAVED_EXAMPLE

    def read() -> deck.Deck:
        if is_deck:
            return api.load_deck(file)
        if not isinstance(found := api.open_file(file, file.name), Result):
            raise InputError("This file holds a citation, which opens on the Files page alone.")
        return deck.Deck([found])

    is_deck = bool(upload) and store.latest("is-deck", state.input_key, lambda: deck.is_deck(upload.data))
    opened = store.latest("files", state.input_key, read)
    result = opened.examples[min(state["example"], len(opened.examples) - 1)]
    if state.scratch.pop(JUST_OPENED, False):
        state.set(**choices.of_result(result))
        if is_deck:
            _join_deck(state, opened)
        st.rerun()
    if is_deck:
        _choose_example(state, opened)
    return result


def _join_deck(state: PageState, opened: deck.Deck) -> None:
    """After the examples that are there already, so that none is lost."""
    keys = [choices.example_key(state, one, at) for at, one in enumerate(opened.examples)]
    decks.add(
        (key, replace(one, captions=address.kept(key, dict(one.captions))))
        for key, one in zip(keys, opened.examples, strict=True)
    )
    decks.own().title = decks.own().title or opened.title


def _choose_example(state: PageState, opened: deck.Deck) -> None:
    def choose(at: int) -> None:
        state.set(example=at)
        state.set(**choices.of_result(opened.examples[at]))

    titles = {at: f"{at + 1}. {captions.headline(one)}" for at, one in enumerate(opened.examples)}
    with elements.row():
        shown = min(state["example"], len(titles) - 1)
        widgets.select(
            state, "example", "Example", titles, shown, choose, width=420, label_visibility="collapsed"
        )
        widgets.button("Present the deck", state.set, {"slide": 1, "deck": True}, key="present-opened")
