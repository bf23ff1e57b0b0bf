"""Beside the headline: which output to explain, and the settings, folded away."""

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.core.tokens import distinct, joined, units
from flowcore.figures.phrases import place_label
from flowcore.figures.views import view_of
from flowcore.ui import elements, settings, widgets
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
                settings.show(state, result)
        with st.popover("Display"):
            _display(state, result)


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


def _display(state: PageState, result: Result) -> None:
    if any(token.kind == "text" for token in result.record.tokens):
        widgets.value(st.toggle, state, "words", "Merge tokens into words")
    widgets.value(st.toggle, state, "specials", "Show special tokens")
    if view_of(result).is_overlay:
        widgets.value(st.slider, state, "opacity", "Overlay opacity", min_value=0.0, max_value=1.0, step=0.05)
        widgets.value(st.toggle, state, "smooth", "Smooth the overlay")
