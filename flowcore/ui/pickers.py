"""The controls that several pages share."""

from collections.abc import Callable, Iterable
from typing import Any

import streamlit as st

from flowcore.errors import FlowcoreError, ModelError
from flowcore.methods.registry import METHODS
from flowcore.models.catalogue import ListedModel
from flowcore.ui import elements, hosting, store, widgets
from flowcore.ui.pages import PAGES
from flowcore.ui.state import PageState

TYPE_ONE = "…"
THRESHOLDS = (0.0, 1e-6, 1e-4, 0.001, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1)
RETAIN_RATES = (*(tenth / 10 for tenth in range(1, 11)), 0.25, 0.75)
DROPPING = "Edges weaker than this are dropped. Flow stays exact for what is left."
BRIDGING = "Under 100%, FlowPrune bridges layers, and attention flow is an approximate upper bound."
PRUNING_SLIDERS = {
    "threshold": ("Threshold", THRESHOLDS, "{:g}".format, elements.explained(DROPPING, "threshold")),
    "retain": (
        "Layers retained",
        RETAIN_RATES,
        lambda rate: f"{100 * rate:g}%",
        elements.explained(BRIDGING, "flowprune"),
    ),
}

Fits = Callable[[ListedModel], bool]


def model(state: PageState, fits: Fits, name: str = "model", label: str = "Model") -> None:
    """A typed id waits in its box, and replaces the model only once it has loaded."""
    offered = {key: entry.title for key, entry in hosting.listed_models().items() if fits(entry)}
    typed, is_open, approved = f"typed_{name}", store.open_to_any_model(), store.session().approved

    def choose(given: str) -> None:
        given = given.strip()
        listed = [
            key for key, title in offered.items() if given and title.casefold().startswith(given.casefold())
        ]
        if given in offered or len(listed) == 1:
            _switch(state, name, given if given in offered else listed[0])
        else:
            state.set(**{typed: given})
            approved.update({given} - {"", TYPE_ONE})

    titles = {state[name]: state[name]} if state[name] not in offered else {}
    titles = offered | titles | ({TYPE_ONE: "Any other Hugging Face model…"} if is_open else {})
    look: dict[str, Any] = {"label_visibility": "collapsed", "width": 300}
    widgets.select(
        state,
        name,
        label,
        titles,
        None,
        choose,
        accept_new_options=is_open,
        icon=":material/neurology:",
        **look,
    )
    if not state[typed]:
        return
    look["placeholder"] = "An id, such as FacebookAI/roberta-base"
    widgets.value(
        st.text_input, state, typed, "Hugging Face id", state[typed].strip(TYPE_ONE), choose, **look
    )
    widgets.button("Load", lambda: choose(state[typed]), key=f"load-{name}")
    if (wanted := state[typed]) in approved:
        try:
            with elements.progress():
                fitting_model(wanted, fits)
            _switch(state, name, wanted)
        except FlowcoreError as error:
            approved.remove(wanted)
            state.problem = str(error)
        st.rerun()


def _switch(state: PageState, name: str, model: str) -> None:
    # A question's context is kept for its return, but is no part of another model's input.
    leaves_context = "paired" in state.defaults and needs_pair(state[name]) and not needs_pair(model)
    state.set(**{name: model, f"typed_{name}": ""}, **({"paired": "0"} if leaves_context else {}))


def needs_pair(model: str) -> bool:
    return "text_pair" in store.described(model).signature.needs


def fitting_model(name: str, fits: Fits) -> Any:
    loaded = store.model(name)
    signature = loaded.family.signature
    if not fits(store.described(name)):
        homes = (f"on the {page.title} page" for page in PAGES.values() if signature in page.signatures)
        where = next(homes, "with the library")
        raise ModelError(f"{name} is {loaded.family.description} that this page cannot use; open it {where}.")
    return loaded


def may_load(name: str) -> bool:
    """A model that only a link names waits for the user's consent."""
    approved = store.session().approved
    if name in hosting.listed_models() or name in approved or not store.open_to_any_model():
        return True
    elements.callout(f"This link asks for {name}, which is not in the catalogue. It may be a large download.")
    widgets.button("Download and run it", lambda: approved.add(name), key=f"approve-{name}")
    return False


def example(state: PageState, cleared: dict[str, Any]) -> None:
    """One click sets an example's values. The `cleared` choices that it does not name go back to empty."""
    matching = (
        name
        for name, values in state.examples.items()
        if all(state[field] == value for field, value in values.items() if field != "step")
    )
    current = None if state.values.get("upload") else next(matching, None)
    # Buttons, since a widget with a value is replaced when a typed text ends the example, in mid-press.
    with st.container(horizontal=True, gap="xsmall", width="content", key="examples"):
        for name, values in state.examples.items():
            look = {"type": "primary" if name == current else "secondary", "key": f"example-{name}"}
            widgets.button(name, state.set, cleared | dict(values), **look)


def text(state: PageState, name: str, label: str, labelled: bool = False) -> None:
    height = (68 if len(state[name]) < 240 else 120) + 26 * labelled
    look: dict[str, Any] = {"placeholder": label, "label_visibility": "visible" if labelled else "collapsed"}
    widgets.value(st.text_area, state, name, label, height=height, **look)


def method(state: PageState, offered: Iterable[str], usual: str) -> str:
    return widgets.segments(state, "method", "Method", {name: METHODS[name].label for name in offered}, usual)


def pruning(state: PageState, setting: str, prefix: str = "") -> None:
    (label, stops, spelling, about), name = PRUNING_SLIDERS[setting], prefix + setting
    options = sorted({*stops, state[name]})
    widgets.value(st.select_slider, state, name, label, options=options, format_func=spelling, help=about)
