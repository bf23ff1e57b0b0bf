"""Above the headline: all that a writer or a tagger said, in which a click chooses what to explain."""

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.core.tokens import units
from flowcore.figures import tags, text
from flowcore.figures.style import GREY, rgba
from flowcore.models.request import DEFAULT_ANSWER_TOKENS
from flowcore.record import NO_ENTITY
from flowcore.ui import choices, elements, widgets
from flowcore.ui.state import PageState

MOST_RIVALS, WORDS_IN_SIGHT = 3, 30


def show(state: PageState, result: Result) -> None:
    if result.record.generated:
        _generated(state, result)
    elif result.record.tags:
        _tags(state, result)


def _generated(state: PageState, result: Result) -> None:
    generated, step = result.record.generated, result.record.step
    shown = units(generated, words=False, specials=True)
    colours = {
        unit.positions: (rgba(GREY, 0), "(forced)")
        if unit.positions[0] in result.record.forced
        else (rgba(GREY, 0.15), "")
        for unit in shown
    }
    with elements.row():
        _choosing(state, result, "The answer", "a token", text.running_text(shown, colours, marked=[step]))
        has_ended = generated[-1].kind == "special" and len(generated) - 1 not in result.record.forced
        is_unfinished = len(generated) == (state["generate"] or DEFAULT_ANSWER_TOKENS) and not has_ended
        if result.reruns and is_unfinished and len(generated) < choices.MOST_GENERATED:
            longer = {"generate": min(2 * len(generated), choices.MOST_GENERATED), "step": step}
            widgets.button(
                "Write more",
                state.set,
                longer | {"truncate": state["truncate"]},
                icon=":material/more_horiz:",
            )


def _tags(state: PageState, result: Result) -> None:
    with elements.row(key="tags"):
        is_long = len(result.record.tags) > WORDS_IN_SIGHT
        _choosing(state, result, "The tags", "one" + ", or scroll" * is_long, tags.tagged_text(result.record))
        if result.reruns and (answer := result.answer):
            rivals = [label for label, _ in answer.candidates if label != answer.label][:MOST_RIVALS]
            titles = {"": "rather than anything else"}
            titles |= {
                rival: f"rather than {rival}" + " (no entity)" * (rival == NO_ENTITY)
                for rival in filter(None, [*rivals, state["against"]])
            }
            widgets.select(
                state,
                "rival",
                "Rival",
                titles,
                state["against"],
                lambda rival: state.set(against=rival),
                width=240,
                label_visibility="collapsed",
            )


def _choosing(state: PageState, result: Result, title: str, what: str, words: str) -> None:
    with st.container(width="content"):
        elements.note(title + f" (click {what}):" * bool(result.reruns))
    place = st.container()
    if result.reruns:
        with place:
            place = widgets.clickable(state, "step", lambda click: state.set(step=click["positions"][0]))
    place.html(f'<div class="flow-large">{words}</div>')
