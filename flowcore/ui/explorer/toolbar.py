"""Beside the headline: which output to explain, and the settings, folded away."""

from typing import Any

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.core.tokens import distinct, joined, units
from flowcore.figures import captions
from flowcore.figures.phrases import place_label
from flowcore.figures.views import view_of
from flowcore.methods.settings import Settings
from flowcore.ui import choices, elements, pickers, widgets
from flowcore.ui.state import PageState


def show(state: PageState, result: Result) -> None:
    with st.container(horizontal=True, horizontal_alignment="right", width="content", gap="xsmall"):
        with st.popover("Ask why…"):
            if result.reruns and result.answer:
                _question(state, result)
            if not result.record.no_flow:
                _target(state, result)
        if not result.record.no_flow:
            with st.popover("Layers and threshold"):
                _settings(state, result)
        with st.popover("Display"):
            _display(state, result)


def changed_settings(state: PageState, result: Result, own: dict[str, Any]) -> None:
    """Folded-away settings must not change the picture unseen. Reset returns to the result's `own`."""
    can_reset = any(state[name] != own[name] for name in choices.SETTINGS)
    if can_reset or result.settings != Settings():
        with elements.row():
            if can_reset:
                before = {name: own[name] for name in (*choices.SETTINGS, *choices.ROUTE)}
                widgets.button("Reset", state.set, before, icon=":material/undo:")
            elements.note(captions.settings(result))


def _target(state: PageState, result: Result) -> None:
    words = [unit.positions for unit in units(result.record.tokens, result.display.words, specials=True)]
    options = sorted({*words, state["target"]} - {()})
    titles = {one: f"{place_label(joined(result.record.tokens, one))} (token {one[0]})" for one in options}
    about = elements.explained("You can also click a word or a patch.", "target")
    widgets.select(state, "target", "Trace flow into", {(): "the output"} | titles, help=about)


def _question(state: PageState, result: Result) -> None:
    assert result.answer is not None
    if steps := view_of(result).step_names():
        widgets.select(state, "step", "Explain", dict(enumerate(steps)), result.record.step)
    if not result.answer.is_probability:
        if names := {output.label: output.label for output in result.record.outputs}:
            widgets.select(
                state,
                "label",
                "Explain",
                names,
                state["label"] if state["label"] in names else next(iter(names)),
            )
        return
    about = elements.explained("Choose one, or type any other class or word.", "contrast")
    for name, label, empty in (
        ("label", "Explain", "the model's answer"),
        ("against", "rather than", "anything else"),
    ):
        options = list(dict.fromkeys(filter(None, [*dict(result.answer.candidates), state[name]])))
        titles = {"": empty} | dict(zip(options, distinct(options), strict=True))
        widgets.select(state, name, label, titles, accept_new_options=True, help=about)


def _settings(state: PageState, result: Result) -> None:
    record, whole = result.record, (1, result.record.layers)

    def choose_layers(layers: tuple[int, int]) -> None:
        state.set(layers=() if layers == whole else layers)

    elements.note("These reshape attention flow and rollout. Evidence always uses the whole model.")
    if record.layers > 1:
        shown = state["layers"] or whole
        widgets.value(
            st.slider, state, "layers", "Layers", shown, choose_layers, min_value=1, max_value=whole[1]
        )
    pickers.pruning(state, "threshold")
    count = 0 if record.attention.heads is None else record.attention.heads.shape[1]
    single = {str(head): f"Head {head} alone" for head in range(1, count + 1)}
    widgets.select(
        state, "heads", "Heads", {"mean": "Mean of all heads", "max": "Maximum over heads"} | single
    )
    about = elements.explained("Each token also keeps its own content.", "residual-connection")
    widgets.value(st.toggle, state, "residual", "Residual connections", help=about)
    if record.causal and record.attention.idle is None:
        about = elements.explained("Cancels the head start that early tokens have.", "causal-mask")
        widgets.value(st.toggle, state, "relative", "Relative to uniform attention", help=about)
    pickers.pruning(state, "retain")


def _display(state: PageState, result: Result) -> None:
    if any(token.kind == "text" for token in result.record.tokens):
        widgets.value(st.toggle, state, "words", "Merge tokens into words")
    widgets.value(st.toggle, state, "specials", "Show special tokens")
    if view_of(result).is_overlay:
        widgets.value(st.slider, state, "opacity", "Overlay opacity", min_value=0.0, max_value=1.0, step=0.05)
        widgets.value(st.toggle, state, "smooth", "Smooth the overlay")
