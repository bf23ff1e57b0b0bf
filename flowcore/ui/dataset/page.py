"""The Data set page: its controls, the accuracy, and tabs on the errors, the words and a second run."""

import streamlit as st

from flowcore.study import wording
from flowcore.ui import address, elements, hosting, pickers, widgets
from flowcore.ui.dataset import controls, runs, views, work
from flowcore.ui.dataset.runs import Shown
from flowcore.ui.state import PageState

TABS = ("Errors", "Words", "Compare", "Report")


def show() -> None:
    state = address.opened(controls.fresh_state())
    with st.container(gap="xsmall"):
        data, is_ready = controls.show(state)
    with st.container(key="status"), elements.guarded(), elements.progress():
        if opened := state.scratch.pop(views.OPENED, None):
            views.open_row(*opened)
    with st.container(key="result", gap="xsmall"), elements.guarded():
        if is_ready and (data is None or pickers.may_load(state["model"])):
            _result(state, runs.first(state, data))


def _result(state: PageState, first: Shown) -> None:
    study, second = first.study, None
    is_listed = state["second"] in (*hosting.listed_results(), *hosting.listed_models())
    if (
        is_listed
        and state["second"] != (state["results"] or first.model_name)
        and (first.results or len(study.inputs) == study.total)
    ):
        second = runs.second(state, first)
    step = None
    with st.container(key="notes", gap="xsmall"), elements.guarded():
        elements.headline(
            wording.headline(study) if len(study.inputs) else "Asking the model…",
            wording.commonest_error(study),
        )
        _notes(state, first)
        step = work.next_step(state, first, second)
    with st.container(key="views"):
        if len(study.answered):
            name, tab = widgets.tabs(
                state, {name: [name] for name in TABS if name != "Words" or not study.has_photos}
            )
            with tab, elements.guarded():
                _view(state, name, first, second, step is not None)
    # The model that someone else's results name may be a large download.
    if step and (not step.run.model_name or pickers.may_load(step.run.model_name)):
        if not state["stopped"]:
            work.go_on(state, step)
        else:
            with st.container(key="working"):
                widgets.button("Go on", state.set, {"stopped": False}, icon=":material/play_arrow:")
    elif first.folder and len(study.inputs) < study.total:
        work.watch(first)


def _notes(state: PageState, first: Shown) -> None:
    study = first.study
    if first.results:
        left = study.total - len(study.inputs)
        elements.note(
            f"The model is {study.model}." + f" The batch has {wording.counted(left)} to go." * (left > 0)
        )
    elements.note(*wording.notes(study))
    if first.live and not state["truncate"] and study.failed["problem"].str.contains("tokens").any():
        widgets.button("Use the part of each long text that fits", state.set, {"truncate": True})
    if study.options.get("truncate"):
        elements.note("A text that is too long for the model is cut to the part that fits.")


def _view(state: PageState, name: str, first: Shown, second: Shown | None, is_working: bool) -> None:
    if name == "Errors":
        views.errors(state, first)
    elif name == "Words":
        views.words(state, first)
    elif name == "Compare":
        views.compare(state, first, second)
    else:
        views.share(first, second, is_working)
