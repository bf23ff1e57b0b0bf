"""Every method's scores in numbers, side by side, with the leading one largest."""

from functools import partial
from typing import Any

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.figures import captions, markup
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.methods.registry import DEFAULT_METHODS
from flowcore.ui import choices, elements, panels, widgets
from flowcore.ui.state import PageState

SHARES = "Each is a share of that total, so removing one part alone can move the answer by more or less."


def show(state: PageState, result: Result) -> None:
    view = view_of(result)
    leading, *others = result.methods
    last = None
    can_trace = not result.record.no_flow
    with widgets.clickable(state, "target", partial(clicked, state)) if can_trace else st.container():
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
            for column, method in zip(st.columns(len(others) or 1, gap="medium"), others, strict=False):
                with column:
                    _panel(result, method, large=False)
    elements.note(
        captions.bottleneck(result), f"Click {view.clickable} to see what flows into it." * can_trace
    )
    if result.answer and len(result.answer.candidates) > 2:
        with last or st.container():
            elements.title("The model's candidates")
            elements.html(markup.chances(result.answer, most=5))


def clicked(state: PageState, click: dict[str, Any]) -> None:
    if "name" in click:
        state.set(step=int(click["name"].removeprefix("step:")))
    else:
        word = tuple(click["positions"])
        state.set(target=() if word == state["target"] else word, **choices.ROUTE)


def _panel(result: Result, method: str, large: bool) -> None:
    balance = captions.balance(result, method)
    notes = balance and f"{balance} {SHARES}", captions.part_shares(result, method)
    elements.title(result.method(method).label, method if method in DEFAULT_METHODS else "")
    panels.draw(result, scaled(result, method), method, large, *notes)
