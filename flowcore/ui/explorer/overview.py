"""The first screen of a result: the map, with attention flow and rollout beside it."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from flowcore.analysis import flowmap
from flowcore.analysis.result import Result
from flowcore.figures import captions, kinds, text
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.sharing import tables
from flowcore.ui import elements, panels, pickers, results, widgets
from flowcore.ui.explorer import routes, scores
from flowcore.ui.pages import PAGES
from flowcore.ui.state import PageState

SIDE_HEIGHT, MOST_WORDS, MOST_IN_PARTS = 122, 16, 13
# So that all of the map shows at 1280 × 720: what is left, and what each thing above it takes.
ROOM, TEXT_BOX, BOX_LABELS, WRITTEN_ANSWER, NOTES, LEAST_ROOM = 432, 76, 26, 48, 28, 300


def show(state: PageState, result: Result) -> None:
    if result.record.no_flow:
        panels.draw(
            result,
            scaled(result, result.methods[0]),
            "overview",
            True,
            captions.balance(result, result.methods[0]),
        )
        return
    view, offered = view_of(result), flowmap.mapped_methods(result)
    with st.container(key="switch"):
        method = pickers.method(state, offered, offered[0])
    has_words = any(token.kind == "text" for token in result.record.tokens)
    left, right = st.container(key="linked").columns(
        [7, 2.6 if view.draws_input else 3] if has_words else [7, 2], gap="medium"
    )
    height = _room(state, result)
    with (
        right,
        widgets.clickable(state, "target", partial(scores.clicked, state)),
        st.container(gap="xsmall", key="beside"),
    ):
        _beside(result, offered)
    with left, widgets.clickable(state, "map", partial(_clicked, state, result, method)):
        if results.is_quick(result):
            elements.chart(view.figure(scaled(result, offered[0]), height), "quick")
        else:
            elements.chart(kinds.whole_map(result, method, height).figure, "map")


def _room(state: PageState, result: Result) -> int:
    above = {
        TEXT_BOX: PAGES[state.page].takes("text") or not PAGES[state.page].signatures,
        BOX_LABELS: results.is_paired(state) or results.takes_labels(state),
        WRITTEN_ANSWER: bool(result.record.generated or result.record.tags),
        NOTES: bool(tables.notes(result)),
    }
    return max(LEAST_ROOM, ROOM - sum(height for height, is_there in above.items() if is_there))


def _beside(result: Result, offered: list[str]) -> None:
    view, parts = view_of(result), {token.part for token in result.record.tokens if token.kind == "text"}
    for method in offered:
        found = replace(scaled(result, method), outlined=())
        if parts and (method == "evidence" or not view.draws_input):
            elements.title(result.method(method).label, method)
            most = MOST_WORDS if len(parts) == 1 else MOST_IN_PARTS
            elements.html(text.coloured_text(result, found, most=most, around=scaled(result, offered[0])))
    pictured = [method for method in offered if method != "evidence" and view.draws_input]
    # Under a question's words, there is room for two pictures only side by side.
    places: Any = st.columns(2, gap="xsmall") if parts and pictured else [st.container(gap="xsmall")] * 2
    for method, place in zip(pictured, places, strict=False):
        with place:
            elements.title(result.method(method).label, "" if parts else method)
            elements.chart(
                view.thumbnail(scaled(result, method), SIDE_HEIGHT - 30 * bool(parts)), f"beside-{method}"
            )
    elements.note(captions.why_they_differ(result))


def _clicked(state: PageState, result: Result, method: str, click: dict[str, Any]) -> None:
    if method in result.routed_methods and click.get("positions"):
        cut = tuple(click.get("cut") or ()) if result.can_rerun else ()
        state.set(source=click["positions"][0], side="", method=method, tab=routes.TAB)
        state.set(cut=cut)
