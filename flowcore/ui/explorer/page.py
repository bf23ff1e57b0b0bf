"""An input page: its controls, the answer, and tabs that look at one result in different ways."""

import streamlit as st

from flowcore.analysis import captions
from flowcore.explanation import Explanation
from flowcore.sharing import tables
from flowcore.ui import choices, parts, sources, work
from flowcore.ui.explorer import heads, overview, pairs, presenting, share, testing, toolbar
from flowcore.ui.state import PageState

TABS = {
    "Overview": overview.show,
    "Routes": pairs.routes,
    "Token to token": pairs.heatmaps,
    "Whole answer": pairs.whole_answer,
    "Heads": heads.show,
    "What if": testing.what_if,
    "Can I trust this?": testing.trust,
    "Present and share": share.show,
}


def show(page: str) -> None:
    state = choices.page_state(page)
    state.follow_link()
    st.session_state.current_page = page
    _take_clicks(state)
    state.write_link()
    if state["slide"]:
        presenting.show(state)
        return
    with st.container(gap="xsmall"):
        sources.controls(state)
    # One slot for the status, so that what follows keeps its place while work runs.
    status = st.container(key="status")
    with status, parts.guarded():
        found = None
        try:
            found = sources.result_of(state)
        except Exception:
            if state["label"] or state["against"] or state["step"]:
                st.button("Explain the model's own answer", on_click=state.set, kwargs=choices.QUESTION)
            raise
        result = found and choices.applied(state, found)
    if not (found and result):
        return
    if choices.is_quick(result) and state["tab"] == "Overview":
        _result(state, result)
        with st.container(key="measuring"), parts.progress():
            choices.measured(result)
        st.rerun()
    with status, parts.progress():
        result = choices.measured(result)
    _result(state, result)


def _result(state: PageState, result: Explanation) -> None:
    with st.container(key="result", gap="xsmall"), parts.progress():
        if result.record.generated:
            toolbar.generated_answer(result)
        with st.container(horizontal=True, vertical_alignment="center"):
            parts.headline(captions.headline(result))
            toolbar.show(state, result)
        with st.container(key="finding"):
            parts.lead(captions.drivers(result, result.methods[0], choices.look(state)))
        # One slot however many notes there are, so that the tabs keep their place while evidence is measured.
        with st.container(key="notes", gap="xsmall"):
            toolbar.changed_settings(state, result)
            parts.note(*tables.notes(result))
            if result.approximate:
                parts.callout(
                    "Attention flow is approximate here: FlowPrune bridges some layers, "
                    "so it is an upper bound.",
                    "mixed",
                )
        names = [name for name in TABS if name != "Whole answer" or (result.record.generated and result.live)]
        if state["tab"] not in names:
            state.set(tab=names[0])
        with st.container(key="views"):
            for name, tab in zip(names, st.tabs(names, **state.widget("tab")), strict=True):
                if name == state["tab"]:
                    with tab, parts.guarded():
                        TABS[name](state, result)


def _take_clicks(state: PageState) -> None:
    held = work.held(state.page)
    record = held.value.record if held else None
    if record is None:
        return
    if positions := parts.click("target").get("positions"):
        # A decoder has read a whole word only at its last token.
        chosen = positions[-1 if record.causal else 0]
        state.set(target=choices.NONE if chosen == state["target"] else chosen, source=choices.NONE)
    if name := parts.click("target").get("name"):
        state.set(step=int(name.removeprefix("step:")))
    if positions := parts.click("step").get("positions"):
        state.set(step=positions[0])
    if cell := parts.click("answer"):
        state.set(step=cell["row"], tab="Overview")
    if cell := parts.click("pair"):
        state.set(target=cell["row"], source=cell["column"], tab="Routes", method=state["method"] or "flow")
    if cell := parts.click("head"):
        state.set(layer=cell["row"], head=cell["column"])
    if positions := parts.click("remove").get("positions"):
        state.scratch["removed"] = state.scratch.get("removed", frozenset()) ^ (
            frozenset(positions) & set(record.content.tolist())
        )
