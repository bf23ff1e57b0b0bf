"""Runs the model for the Sources page: the answer as it is written, and then its sources."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import streamlit as st

from flowcore.analysis.spans import token_span
from flowcore.core.lock import low_priority
from flowcore.errors import InputError
from flowcore.explanation import Citation
from flowcore.figures.documents import answer_html
from flowcore.inputs.context import Context
from flowcore.inputs.documents import read_documents
from flowcore.models.request import Query
from flowcore.ui import address, elements, hosting, pickers, store, widgets
from flowcore.ui.citing import controls, views
from flowcore.ui.pages import PAGES
from flowcore.ui.state import PageState


def show() -> None:
    state = address.opened(controls.fresh_state())
    with st.container(gap="xsmall"):
        controls.show(state)
    with st.container(key="result", gap="xsmall"), elements.guarded():
        if not pickers.may_load(state["model"]):
            return
        if state["asked"] != state.input_key and not controls.is_example(state):
            elements.callout(
                "The input has changed. Press Ask when the documents and the question are ready."
            )
        elif not state["stopped"]:
            with _stoppable(state):
                _run(state)
        else:
            with elements.row():
                widgets.button("Go on", state.set, {"stopped": False}, icon=":material/play_arrow:")
                elements.callout("Stopped. The model does no more until you go on.")
            if found := _finished(state):
                views.show(state, replace(found, asking=None))
            elif (asked := store.cached("asking")) and asked.request == ("asking", state.input_key):
                st.html(answer_html("".join(asked.value.pieces), None, bool(state["answer"].strip())))


@contextmanager
def _stoppable(state: PageState) -> Iterator[None]:
    """Any press interrupts the work at its next report. Stop also keeps it from starting again."""

    def stop_button() -> None:
        widgets.button("Stop", state.set, {"stopped": True}, icon=":material/stop:", key="stop")

    with ExitStack() as stack, low_priority():  # a long document takes many passes, so others go between
        with st.container(key="working"):
            stack.enter_context(elements.progress(stop_button))
        yield


def _run(state: PageState) -> None:
    if not (documents := controls.documents(state)):
        raise InputError("There is nothing to ask about yet; paste a text, or add a file.")
    query = Query(state["question"], state["answer"].strip() or None, state["system"], state["generate"])
    is_shared = controls.is_example(state) and state["model"] in hosting.listed_models()
    place, span = st.empty(), state["span"] or None

    def ask() -> Any:
        context = Context.of(read_documents(documents))
        model = pickers.fitting_model(state["model"], PAGES[state.page].fits)
        from flowcore.models.citing.asking import Asking  # loads torch

        return Asking(model, context, query, lambda text: place.html(answer_html(text + " ▍")))

    def cite() -> Citation:
        place.html(answer_html("".join(asking.pieces), span, query.answer is not None))
        return Citation.of(asking, span)

    asking = store.latest("asking", ("asking", state.input_key), ask, is_shared)
    try:
        tokens = token_span(asking.pieces, span)
    except InputError:  # from a link that was edited
        tokens, span = range(len(asking.pieces)), None
    is_whole = len(tokens) == len(asking.pieces)
    found = store.latest(
        "cited" if is_whole else "cited-span", (state.input_key, tokens), cite, is_shared and is_whole
    )
    with place.container(gap="xsmall"):
        views.show(state, found)


def _finished(state: PageState) -> Citation | None:
    """What was found before the work was stopped: for the chosen words, or else for the whole answer."""
    cached = (store.cached(slot) for slot in ("cited-span", "cited"))
    own = [one.value for one in cached if one and one.request[0] == state.input_key]  # type: ignore[index]
    return next((one for one in own if one.explained == one.answer or one.span == state["span"]), None)
