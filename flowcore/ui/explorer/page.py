"""An input page: its controls, the answer, and tabs that look at one result in different ways."""

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.figures import captions
from flowcore.sharing import tables
from flowcore.ui import choices, elements, sources, store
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
    with status, elements.guarded():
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
        with st.container(key="measuring"), elements.progress():
            choices.measured(result)
        st.rerun()
    with status, elements.progress():
        result = choices.measured(result)
    _result(state, result)


def _result(state: PageState, result: Result) -> None:
    with st.container(key="result", gap="xsmall"), elements.progress():
        if result.record.generated:
            toolbar.generated_answer(result)
        with elements.row():
            elements.headline(captions.headline(result))
            toolbar.show(state, result)
        with st.container(key="finding"):
            elements.lead(captions.drivers(result, result.methods[0]))
        # One slot however many notes there are, so that the tabs keep their place while evidence is measured.
        with st.container(key="notes", gap="xsmall"):
            toolbar.changed_settings(state, result)
            elements.note(*tables.notes(result))
            if result.approximate:
                elements.callout(
                    "Attention flow is approximate here: FlowPrune bridges some layers, "
                    "so it is an upper bound.",
                    "mixed",
                )
        names = [
            name for name in TABS if name != "Whole answer" or (result.record.generated and result.reruns)
        ]
        if state["tab"] not in names:
            state.set(tab=names[0])
        with st.container(key="views"):
            for name, tab in zip(names, st.tabs(names, **state.widget("tab")), strict=True):
                if name == state["tab"]:
                    with tab, elements.guarded():
                        TABS[name](state, result)


def _take_clicks(state: PageState) -> None:
    cached = store.cached(state.page)
    record = cached.value.record if cached else None
    if record is None:
        return
    if positions := elements.click("target").get("positions"):
        # A decoder has read a whole word only at its last token.
        chosen = positions[-1 if record.causal else 0]
        state.set(target=choices.NONE if chosen == state["target"] else chosen, source=choices.NONE)
    if name := elements.click("target").get("name"):
        state.set(step=int(name.removeprefix("step:")))
    if positions := elements.click("step").get("positions"):
        state.set(step=positions[0])
    if cell := elements.click("answer"):
        state.set(step=cell["row"], tab="Overview")
    if cell := elements.click("pair"):
        state.set(target=cell["row"], source=cell["column"], tab="Routes", method=state["method"] or "flow")
    if cell := elements.click("head"):
        state.set(layer=cell["row"], head=cell["column"])
    if positions := elements.click("remove").get("positions"):
        state.scratch["removed"] = state.scratch.get("removed", frozenset()) ^ (
            frozenset(positions) & set(record.content.tolist())
        )
