"""Every method's scores, side by side, with the leading one largest."""

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.core.tokens import of_kind
from flowcore.figures import captions, markup, text
from flowcore.figures.scales import ScaledScores, scaled
from flowcore.figures.views import view_of
from flowcore.methods.registry import DEFAULT_METHODS
from flowcore.ui import elements
from flowcore.ui.state import PageState

LONGEST_LARGE_TEXT = 60
SHARES = "Each is a share of that total, so removing one part alone can move the answer by more or less."


def show(state: PageState, result: Result) -> None:
    view = view_of(result)
    leading, *others = result.methods
    last = None
    with elements.clickable("target"):
        if view.is_overlay:
            left, right = st.columns(2, gap="medium")
            with left:
                _panel(result, leading, large=True)
            *cells, last = [cell for _ in range(max(2, len(others) // 2 + 1)) for cell in right.columns(2)]
            for column, method in zip(cells, others, strict=False):
                with column:
                    _panel(result, method, large=False)
        else:
            _panel(result, leading, large=True)
            for column, method in zip(st.columns(len(others), gap="medium"), others, strict=True):
                with column:
                    _panel(result, method, large=False)
    elements.note(captions.bottleneck(result), f"Click {view.clickable} to see what flows into it.")
    if result.answer and len(result.answer.candidates) > 2:
        with last or st.container():
            elements.title("The model's candidates")
            elements.html(markup.chances(result.answer, most=5))


def _panel(result: Result, method: str, large: bool) -> None:
    balance = captions.balance(result, method)
    notes = balance and f"{balance} {SHARES}", captions.part_shares(result, method)
    elements.title(result.method(method).label, method if method in DEFAULT_METHODS else "")
    draw(result, scaled(result, method), method, large, *notes)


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
