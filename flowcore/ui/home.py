"""The first screen: what the app is for, a real result, and one click to explore it."""

from functools import cache

import streamlit as st

from flowcore import api
from flowcore.analysis.result import Result
from flowcore.figures import captions, text
from flowcore.figures.scales import scaled
from flowcore.ui import choices, elements, store
from flowcore.ui.sources import SAVED_EXAMPLE

DOORS = (
    ("image", "Explain a photo", "Which parts of a picture decide its label."),
    ("generate", "Explain generated text", "What each written token drew on."),
    ("series", "Explain a forecast", "Which stretch of history drove it."),
    ("learn", "Learn how it works", "Short lessons, with no download."),
)


@cache
def _example() -> Result:
    return api.load(SAVED_EXAMPLE)


def show() -> None:
    st.title("Attention Flow Explorer", anchor=False)
    elements.lead(
        "See which words, pixels or moments led a transformer to its answer, "
        "measured by removing them and asking the model again."
    )
    with elements.progress():
        result = _example()
        words = text.coloured_text(result, scaled(result, "evidence"))
    with st.container(border=True):
        elements.title(captions.headline(result))
        st.html(f'<div class="flow-large">{words}</div>')
        elements.lead(captions.drivers(result, "evidence"))
        elements.note(
            f"Blue speaks for the answer and orange against it. {captions.balance(result, 'evidence')}"
        )
        if st.button("Explore this example", type="primary", icon=":material/arrow_forward:"):
            store.session().states["text"] = choices.fresh_state("text")
            st.switch_page("pages/text.py")
    for column, (page, label, promise) in zip(st.columns(len(DOORS)), DOORS, strict=True):
        with column.container(border=True, height="stretch", gap="xsmall"):
            st.page_link(f"pages/{page}.py", label=f"**{label}**")
            elements.note(promise)
