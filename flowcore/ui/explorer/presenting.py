"""The presentation view: no controls, large type and one message on each screen. It never runs the model."""

from html import escape

import streamlit as st

from flowcore.core.paths import style_element
from flowcore.sharing import slides
from flowcore.ui import choices, decks, elements, results, widgets
from flowcore.ui.pages import PAGES
from flowcore.ui.state import PageState

LONG_CAPTION, LONG_TEXT = 90, 24


def show(state: PageState) -> None:
    st.html(style_element("presenting.css"))
    examples = decks.showing(state)
    screens = [(at, key) for at, result in enumerate(examples) for key in slides.keys(result)]
    number, last = min(state["slide"], len(screens)), max(1, len(screens))
    with st.container(key="steps", horizontal=True):
        widgets.button(
            "Back",
            lambda: state.set(slide=max(1, min(last, state["slide"]) - 1)),
            shortcut="Left",
            key="back",
        )
        widgets.button(
            "Next", lambda: state.set(slide=min(last, state["slide"] + 1)), shortcut="Right", key="next"
        )
        widgets.button("Leave", state.set, {"slide": 0, "deck": False}, shortcut="Esc")
    if not screens:
        _unprepared(state)
        return
    at, key = screens[number - 1]
    which = f"Example {at + 1} of {len(examples)} &emsp; " * (len(examples) > 1)
    st.html(f'<div class="flow-counter">{which}{number} / {len(screens)} &emsp; ← → &emsp; Esc</div>')
    _slide(slides.slide(examples[at], key), number)


def _unprepared(state: PageState) -> None:
    """Someone came by a link, so the model has still to be run. That is for them to start."""
    if state["deck"]:
        elements.callout("This browser has no deck. Press Esc, and add examples or open a saved deck.")
        return
    if PAGES[state.page].signatures and not state.scratch.get("prepare"):
        elements.callout("These slides are not prepared yet. That reruns the model, and can take a while.")
        widgets.button("Prepare the slides", state.scratch.update, {"prepare": True}, type="primary")
    elif found := results.result_of(state):
        with elements.progress():
            decks.prepare_alone(state, results.measured(choices.applied(state, found)))
        state.scratch.pop("prepare", None)
        st.rerun()


def _slide(slide: slides.Slide, number: int) -> None:
    size = "long" * (len(slide.caption) + LONG_CAPTION * slide.caption.count("\n") > LONG_CAPTION)
    st.html(
        f'<p class="flow-kicker">{escape(slide.title)}</p><h2 class="flow-headline {size}">'
        f"{escape(slide.caption)}</h2>"
    )
    is_long = slide.html.count("data-at") > LONG_TEXT
    words = f'<div class="flow-large {"long" * is_long}">{slide.html}</div>' * bool(slide.html)
    figures = [slides.enlarged(figure) for figure in (slide.shown_input, slide.figure) if figure]
    with st.container(key=f"slide-{number}"):
        if not (figures and (words or len(figures) > 1)):
            elements.html(words)
            for figure in figures:
                elements.chart(figure, f"slide-figure-{number}")
            return
        left, right = st.columns(2, gap="large", vertical_alignment="center")
        for side, figure in ((left, slide.shown_input), (right, slide.figure)):
            with side:
                if figure:
                    elements.chart(figure, f"slide-figure-{number}-{figure is slide.figure}")
        with right if not slide.figure else left:
            elements.html(words)
