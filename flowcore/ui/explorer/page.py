"""An input page: its controls, the answer, and tabs that look at one result in different ways."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.figures import captions
from flowcore.sharing import tables
from flowcore.ui import address, choices, controls, elements, results, settings, store, widgets
from flowcore.ui.citing import views as citation_views
from flowcore.ui.explorer import (
    answers,
    heads,
    overview,
    pairs,
    presenting,
    routes,
    scores,
    share,
    testing,
    toolbar,
)
from flowcore.ui.state import PageState

TABS: dict[str, dict[str, Callable[[PageState, Result], None]]] = {
    "Overview": {"Overview": overview.show},
    "Matches": {"Matches": pairs.matching},
    "Test it": {"What if": testing.what_if, routes.TAB: routes.show, "Can I trust this?": testing.trust},
    "Look inside": {
        "Token to token": pairs.heatmaps,
        "All scores": scores.show,
        "Whole answer": pairs.whole_answer,
        "Heads": heads.show,
    },
    "Present and share": {"Present and share": share.show},
}
VIEWS = {name: view for views in TABS.values() for name, view in views.items()}


def show(page: str) -> None:
    state = address.opened(choices.fresh_state(page))
    store.session().input_page = page
    if state["slide"]:
        presenting.show(state)
        return
    with st.container(gap="xsmall"):
        beside_model = controls.show(state)
    # One slot for the status, so that what follows keeps its place while work runs.
    status = st.container(key="status")
    found = citation = None
    with status, elements.guarded():
        found = None if (citation := results.saved_citation(state)) else results.result_of(state)
    if citation:
        with st.container(key="result", gap="xsmall"):
            elements.title(citation.question)
            citation_views.show(state, citation)
    if not found:
        return
    with beside_model:
        elements.precision(found.record.precision)
    result, own = choices.applied(state, found), choices.of_result(found)
    if results.is_quick(result) and state["tab"] == "Overview":
        _result(state, result, own)
        with st.container(key="measuring"), elements.progress():
            results.measured(result)
        st.rerun()
    with status, elements.progress():
        result = results.measured(result)
    _result(state, result, own)


def _result(state: PageState, result: Result, own: dict[str, Any]) -> None:
    with st.container(key="result", gap="xsmall"), elements.progress():
        answers.show(state, result)
        with elements.row():
            elements.headline(captions.headline(result))
            toolbar.show(state, result)
        with st.container(key="finding"):
            elements.lead(captions.drivers(result, result.methods[0]))
        # One slot however many notes there are, so that the tabs keep their place while evidence is measured.
        with st.container(key="notes", gap="xsmall"):
            settings.changed(state, result, own)
            elements.note(*tables.notes(result))
            if result.approximate:
                elements.callout(
                    "Attention flow is approximate here: FlowPrune bridges some layers, "
                    "so it is an upper bound.",
                    "mixed",
                )
        with st.container(key="views"):
            name, tab = widgets.tabs(state, _offered(result))
            with tab, elements.guarded():
                VIEWS[name](state, result)


def _offered(result: Result) -> dict[str, list[str]]:
    record = result.record
    has: dict[str, object] = dict.fromkeys((routes.TAB, "Token to token"), not record.no_flow)
    has |= {"Whole answer": record.generated and result.reruns, "Matches": result.has_matches}
    has["Heads"] = record.relevance or not record.no_flow
    groups = {tab: [name for name in views if has.get(name, True)] for tab, views in TABS.items()}
    return {tab: names for tab, names in groups.items() if names}
