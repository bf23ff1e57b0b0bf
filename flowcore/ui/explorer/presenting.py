"""The presentation view: no controls, large type and one message on each screen."""

from html import escape

import streamlit as st

from flowcore.core.paths import style_element
from flowcore.core.tokens import of_kind
from flowcore.figures.views import view_of
from flowcore.sharing import slides
from flowcore.ui import choices, elements, sources, widgets
from flowcore.ui.state import PageState

LONG_CAPTION, LONG_TEXT = 110, 40


def show(state: PageState) -> None:
    keys = list(slides.TITLES)
    number = state["slide"]
    st.html(style_element("presenting.css"))
    with st.container(key="steps", horizontal=True):
        widgets.button("Back", lambda: state.set(slide=max(1, state["slide"] - 1)), shortcut="Left")
        widgets.button("Next", lambda: state.set(slide=min(len(keys), state["slide"] + 1)), shortcut="Right")
        widgets.button("Leave", state.set, {"slide": 0}, shortcut="Esc")
    st.html(f'<div class="flow-counter">{number} / {len(keys)} &emsp; ← → &emsp; Esc</div>')
    with st.container():
        found = sources.result_of(state)
        if found is None:
            return
        with elements.progress():
            result = sources.measured(choices.applied(state, found))
        if keys[number - 1] == "trust" and result.can_rerun:
            with elements.progress(), elements.guarded():
                result.trust()
    slide = slides.slide(result, keys[number - 1])
    size = "long" * (len(slide.caption) > LONG_CAPTION)
    st.html(
        f'<p class="flow-kicker">{escape(slide.title)}</p><h2 class="flow-headline {size}">'
        f"{escape(slide.caption)}</h2>"
    )
    is_long = bool(of_kind(result.record.tokens, "text").sum() > LONG_TEXT)
    words = f'<div class="flow-large {"long" * is_long}">{slide.html}</div>'
    with st.container(key=f"slide-{number}"):
        if slide.figure is None:
            st.html(words)
            return
        figure = slides.enlarged(slide.figure)
        if not slide.html:
            elements.chart(figure, f"slide-figure-{number}")
            return
        text_first = not view_of(result).draws_input
        left, right = st.columns([3, 2], gap="large", vertical_alignment="center")
        (left if text_first else right).html(words)
        with right if text_first else left:
            elements.chart(figure, f"slide-figure-{number}")
