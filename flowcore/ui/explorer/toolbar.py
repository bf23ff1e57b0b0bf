"""Beside the headline: which output to explain, and the settings, folded away."""

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.core.tokens import distinct, units, visible
from flowcore.figures import captions, text
from flowcore.figures.style import BLUE, rgba
from flowcore.figures.views import view_of
from flowcore.ui import choices, elements
from flowcore.ui.state import PageState


def show(state: PageState, result: Result) -> None:
    with st.container(horizontal=True, horizontal_alignment="right", width="content", gap="xsmall"):
        with st.popover("Ask why…"):
            if result.reruns and result.answer:
                _question(state, result)
            _target(state, result)
        with st.popover("Layers and threshold"):
            _settings(state, result)
        with st.popover("Display"):
            _display(state, result)


def changed_settings(state: PageState, result: Result) -> None:
    """Folded-away settings must not change the picture unseen."""
    if any(state[name] != default for name, default in choices.SETTINGS.items()):
        with elements.row():
            defaults = choices.SETTINGS | choices.POINTING
            st.button("Reset", icon=":material/undo:", on_click=state.set, kwargs=defaults)
            elements.note(captions.settings(result))


def _target(state: PageState, result: Result) -> None:
    labels = result.tokens
    st.selectbox(
        "Trace flow into",
        range(choices.NONE, len(labels)),
        format_func=lambda at: "the output" if at == choices.NONE else f"{labels[at]} (token {at})",
        help=elements.explained("You can also click a word or a patch.", "target"),
        **state.widget("target"),
    )


def generated_answer(result: Result) -> None:
    """The model's answer, in which a click chooses the token to explain."""
    record = result.record
    shown = units(record.generated, words=False, specials=True)
    colours = {unit.positions: (rgba(BLUE, 0.12), "") for unit in shown}
    with elements.clickable("step" if result.reruns else "still"):
        elements.note("The model's answer" + ". Click a token to explain it." * bool(result.reruns))
        st.html(f'<div class="flow-large">{text.running_text(shown, colours, marked=[record.step])}</div>')


def _question(state: PageState, result: Result) -> None:
    answer = result.answer
    assert answer is not None
    if steps := view_of(result).step_names():
        st.selectbox("Explain", range(len(steps)), format_func=steps.__getitem__, **state.widget("step"))
    if not answer.is_probability:
        return
    candidates = [label for label, _ in answer.candidates]
    names = dict(zip(candidates, distinct(candidates), strict=True))
    for name, label, empty in (
        ("label", "Explain", "the model's answer"),
        ("against", "rather than", "anything else"),
    ):
        st.selectbox(
            label,
            list(dict.fromkeys(["", *candidates, state[name]])),
            format_func=lambda option, empty=empty: names.get(option) or visible(option) if option else empty,  # type: ignore[misc]
            accept_new_options=True,
            help=elements.explained("Choose one, or type any other class or word.", "contrast"),
            **state.widget(name),
        )


def _settings(state: PageState, result: Result) -> None:
    record = result.record
    elements.note("These reshape attention flow and rollout. Evidence always uses the whole model.")
    if record.layers > 1:
        whole = (1, record.layers)
        st.slider(
            "Layers",
            *whole,
            **state.widget("layers", whole if state["layers"] == choices.ALL_LAYERS else None),
        )
    choices.pruning_slider(state, "threshold")
    count = 0 if record.attention.heads is None else record.attention.heads.shape[1]
    names = {"mean": "Mean of all heads", "max": "Maximum over heads"}
    st.selectbox(
        "Heads",
        [*names, *map(str, range(1, count + 1))],
        format_func=lambda head: names.get(head, f"Head {head} alone"),
        **state.widget("heads"),
    )
    st.toggle(
        "Residual connections",
        help=elements.explained("Each token also keeps its own content.", "residual-connection"),
        **state.widget("residual"),
    )
    if record.causal and record.attention.idle is None:
        st.toggle(
            "Relative to uniform attention",
            help=elements.explained("Cancels the head start that early tokens have.", "causal-mask"),
            **state.widget("relative"),
        )
    choices.pruning_slider(state, "retain")


def _display(state: PageState, result: Result) -> None:
    if any(token.kind == "text" for token in result.record.tokens):
        st.toggle("Merge tokens into words", **state.widget("words"))
    st.toggle("Show special tokens", **state.widget("specials"))
    if view_of(result).is_overlay:
        st.slider("Overlay opacity", 0.0, 1.0, step=0.05, **state.widget("opacity", result.display.opacity))
        st.toggle("Smooth the overlay", **state.widget("smooth"))
