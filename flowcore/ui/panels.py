"""One method's scores on the input, with their legend."""

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.core.tokens import of_kind
from flowcore.figures import text
from flowcore.figures.scales import ScaledScores
from flowcore.figures.views import view_of
from flowcore.ui import elements

LONGEST_LARGE_TEXT = 60


def draw(result: Result, found: ScaledScores, key: str, large: bool, *notes: str) -> None:
    view = view_of(result)
    figure, notes = view.panel(found, large), (view.legend(found), *notes)
    words = text.coloured_text(result, found) if of_kind(result.record.tokens, "text").any() else ""
    if view.draws_input:
        elements.chart(figure, key)
        elements.html(words)
        elements.note(*notes)
    elif large:
        left, right = st.columns([2, 1], gap="medium")
        with left:
            st.html(f'<div class="{"flow-large" * (len(found.units) <= LONGEST_LARGE_TEXT)}">{words}</div>')
            elements.note(*notes)
        with right:
            elements.chart(figure, key)
    else:
        elements.html(words)
        elements.chart(figure, key)
        elements.note(*notes)
