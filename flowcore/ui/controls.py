"""The controls at the top of an input page: its model, examples, text and file."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from flowcore.inputs.formats import TABLE_SUFFIXES
from flowcore.inputs.images import IMAGE_SUFFIXES
from flowcore.models.request import DEFAULT_ANSWER_TOKENS, DEFAULT_HYPOTHESIS
from flowcore.sharing import deck, storage
from flowcore.ui import choices, elements, pickers, reading, results, store, widgets
from flowcore.ui.pages import PAGES
from flowcore.ui.state import PageState, Upload

OWN_FILE = "A saved explanation or deck, or your own attention shaped [layer, head, query, key]"
UPLOADS = {
    "image": ("Your own photo", "A photo", IMAGE_SUFFIXES),
    "series": (
        "Your own series",
        "A column of values, and dates if you have them",
        (*TABLE_SUFFIXES, ".json"),
    ),
}
_CLEARED = {name: value for name, value in (choices.INPUT | choices.QUESTION).items() if name != "model"}


def show(state: PageState) -> Any:
    """Gives a place beside the model's name."""
    page = PAGES[state.page]
    with elements.row(gap="xsmall"):
        if page.signatures:
            pickers.model(state, page.fits)
        else:
            uploader(state, OWN_FILE, partial(_open, state), (storage.SUFFIX, deck.SUFFIX, ".npy", ".npz"))
        beside_model = st.container(width=58)
        if page.signatures:
            pickers.example(state, _CLEARED)
        for title, label, suffixes in (UPLOADS[kind] for kind in UPLOADS if page.takes(kind)):
            with st.popover(title, icon=":material/upload:"):
                uploader(state, label, partial(_open, state), suffixes)
    if page.takes("text"):
        _typed(state)
    if state["upload"]:
        with elements.row():
            widgets.button("Close", lambda: _open(state, None), icon=":material/close:", type="tertiary")
            elements.note(f"Showing {state['upload'].name}.")
    elif not page.signatures:
        elements.note("Until you open a file, this is a saved example.")
    if page.takes("series") and state["upload"]:
        reading.show_series(state)
    return beside_model


def _typed(state: PageState) -> None:
    page, is_paired, needs_pair = (
        PAGES[state.page],
        results.is_paired(state),
        pickers.needs_pair(state["model"]),
    )
    signature, has_labels = store.described(state["model"]).signature, results.takes_labels(state)
    label, second = "Prompt" if page.takes("generate") else "Text", "Second text"
    if needs_pair or page.takes("image"):
        label, second = "Caption" if signature.compares else "Question", "Context"
    elif "labels" in signature.takes and is_paired:
        label, second = "Premise", "Hypothesis"
    with elements.row():
        pickers.text(state, "text", label, labelled=is_paired or has_labels)
        if is_paired:
            pickers.text(state, "pair", second, labelled=True)
        if has_labels:
            pickers.text(state, "labels", "Labels, with commas between", labelled=True)
        if page.takes("text_pair") and not needs_pair:
            change = "Remove the second text" if is_paired else "Add a second text"
            widgets.button(change, state.set, {"paired": "0" if is_paired else "1"}, type="tertiary")
        if results.writes(state):
            _length(state)
        _options(state)
        # Leaving the box is what sends the text; the button gives somewhere to go.
        st.button("Explain", type="primary")


def _options(state: PageState) -> None:
    """Only for the few models that have any."""
    model = store.loaded(state["model"]) if results.writes(state) else None
    if not (results.takes_labels(state) or (model and (model.can_think or model.languages))):
        return
    with st.popover("Options"):
        if model is None:
            widgets.value(
                st.text_input,
                state,
                "hypothesis",
                "Hypothesis, with {} for the label",
                placeholder=DEFAULT_HYPOTHESIS,
            )
            widgets.value(st.toggle, state, "multi_label", "Several labels can be true")
            return
        if model.can_think:
            titles = {"": "As the model prefers", "1": "On", "0": "Off"}
            widgets.select(
                state, "thinking", "Thinking aloud", {state["thinking"]: state["thinking"]} | titles
            )
        for name, label in (
            (("source_language", "From"), ("target_language", "Into")) if model.languages else ()
        ):
            codes = {code: code for code in filter(None, (*model.languages, state[name]))}
            widgets.select(state, name, label, {"": "The model's default"} | codes)


def _length(state: PageState) -> None:
    counts = sorted({8, 16, 32, 64, 128, choices.MOST_GENERATED, state["generate"]} - {0})
    signature = store.described(state["model"]).signature
    usual = (
        f"Write {DEFAULT_ANSWER_TOKENS} tokens"
        if signature.always_generates and signature not in PAGES[state.page].guests
        else "Next token"
    )
    titles = {0: usual} | {count: f"Write {count} tokens" for count in counts}
    if titles.get(DEFAULT_ANSWER_TOKENS) == usual:
        del titles[0]
    widgets.select(state, "generate", "Write", titles, width=170, label_visibility="collapsed")


def uploader(
    state: PageState, label: str, on_open: Callable[[Upload | None], None], suffixes: tuple[str, ...] = ()
) -> None:
    name = f"{state.page}-upload"
    held = st.session_state.get(getattr(store.session().bindings.get(name), "key", name))
    # The widget cannot be given a file, so it is emptied when the page has gone on to another.
    shown = held if _upload(held) == state["upload"] else None
    # Files are told apart by content, so any may be chosen and a wrong one gets a sentence.
    bound = widgets.bind(name, shown, lambda file: on_open(_upload(file)))
    st.file_uploader(label, key=bound.key, help=" ".join(suffixes) or None)


def _upload(file: Any) -> Upload | None:
    return Upload(file.name, file.getvalue()) if hasattr(file, "getvalue") else None


def _open(state: PageState, upload: Upload | None) -> None:
    state.set(upload=upload)
    state.scratch[results.JUST_OPENED] = True
