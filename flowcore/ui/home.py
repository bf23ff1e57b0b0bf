"""The first screen: a live map of a real result, and a picture for each thing that the app is used for."""

from functools import cache

import streamlit as st

from flowcore import api
from flowcore.analysis.result import Result
from flowcore.core.paths import ASSETS
from flowcore.figures import captions, kinds, text
from flowcore.figures.scales import scaled
from flowcore.ui import choices, elements, store
from flowcore.ui.results import SAVED_EXAMPLE

GALLERY = (
    ("text", "Explain a text", "Which words decide its label."),
    ("image", "Explain a photo", "Which parts of a picture decide its label."),
    ("generate", "Explain generated text", "What each written token drew on."),
    ("sources", "Find an answer's sources", "Which sentences of your documents it rests on."),
    ("vision", "Ask a photo", "What a model looked at to answer a question."),
    ("series", "Explain a forecast", "Which stretch of history drove it."),
    ("dataset", "Find a model's errors", "Where it fails on your data, and why."),
    ("compare", "Compare", "Two texts or two models, side by side."),
    ("circuits", "Trace a circuit", "Why a head attends where it does."),
    ("learn", "Learn how it works", "Short lessons, with no download."),
)
IN_A_ROW = 5


@cache
def _example() -> Result:
    return api.load(SAVED_EXAMPLE)


def show() -> None:
    elements.headline(
        "See how a transformer reaches its answer",
        "Attention Flow Explorer follows words, pixels or moments through the layers, and checks by asking "
        "the model again.",
    )
    result = _example()
    with st.container(border=True, key="linked"):
        left, right = st.columns([3, 7], gap="medium", vertical_alignment="center")
        with left:
            elements.title("A model reads a film review")
            st.html(f'<div class="flow-large">{text.coloured_text(result, scaled(result, "evidence"))}</div>')
            elements.lead(captions.drivers(result, "evidence"))
            elements.note("Point at a word to light up its routes, or press Play.")
            if st.button("Try your own text", type="primary", icon=":material/arrow_forward:"):
                store.session().states["text"] = choices.fresh_state("text")
                st.switch_page("pages/text.py")
        with right:
            elements.chart(kinds.whole_map(result, "evidence", 410).figure, "map")
    for start in range(0, len(GALLERY), IN_A_ROW):
        for column, (page, label, promise) in zip(st.columns(IN_A_ROW), GALLERY[start:], strict=False):
            with column.container(border=True, height="stretch", gap="xsmall", key=f"door-{page}"):
                st.image(ASSETS / "gallery" / f"{page}.png", width="stretch")
                st.page_link(f"pages/{page}.py", label=f"**{label}**")
                elements.note(promise)
