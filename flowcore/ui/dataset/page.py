"""The Data set page: its controls, the accuracy, and tabs on the errors, the words and a second run."""

from functools import partial

import streamlit as st

from flowcore.core.counting import counted
from flowcore.errors import FlowcoreError
from flowcore.study import wording
from flowcore.ui import address, elements, hosting, pickers, widgets
from flowcore.ui.dataset import controls, runs, views, work
from flowcore.ui.dataset.runs import Shown
from flowcore.ui.state import PageState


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


def _second(state: PageState, first: Shown) -> tuple[Shown | None, str]:
    """Or else why the chosen one cannot be compared, which must not stop the other tabs."""
    name, is_answered = state["second"], first.results or len(first.study.inputs) == first.study.total
    is_listed = name in (*hosting.listed_results(), *hosting.listed_models())
    if not (is_listed and is_answered) or name == (state["results"] or first.model_name):
        return None, ""
    try:
        second = runs.second(state, first)
        views.changes(first, second).shared  # noqa: B018 - raises if no row is shared
    except FlowcoreError as error:
        return None, str(error)
    return second, ""


def _result(state: PageState, first: Shown) -> None:
    study, (second, problem) = first.study, _second(state, first)
    step = work.next_step(state, first, second)
    with st.container(key="notes", gap="xsmall"):
        headline = wording.headline(study) if len(study.inputs) else "Asking the model…"
        elements.headline(headline, wording.commonest_error(study))
        _notes(state, first)
    with st.container(key="views"):
        if len(study.answered):
            tabs = {
                "Errors": partial(views.errors, state, first),
                "Words": partial(views.words, state, first),
                "Compare": partial(views.compare, state, first, second, problem),
                "Report": partial(views.share, state, first, second, step is not None),
            }
            offered = [name for name in tabs if name != "Words" or not study.has_photos]
            name, tab = widgets.tabs(state, {name: [name] for name in offered})
            with tab, elements.guarded():
                tabs[name]()
    # The model that someone else's results name may be a large download.
    if step and (not step.run.model_name or pickers.may_load(step.run.model_name)):
        if not state["stopped"]:
            work.go_on(state, step)
        else:
            with st.container(key="filling", horizontal=True):
                widgets.button("Go on", state.set, {"stopped": False}, icon=":material/play_arrow:")
    elif first.folder and len(study.inputs) < study.total:
        work.watch(first)


def _notes(state: PageState, first: Shown) -> None:
    study = first.study
    if first.results:
        left = study.total - len(study.inputs)
        elements.note(f"The model is {study.model}." + f" The batch has {counted(left)} to go." * (left > 0))
    elements.note(*wording.notes(study))
    if first.live:
        controls.meanings(state, study)
    if first.live and not state["truncate"] and study.failed["problem"].str.contains("tokens").any():
        widgets.button("Use the part of each long text that fits", state.set, {"truncate": True})
    if study.options.get("truncate"):
        elements.note("A text that is too long for the model is cut to the part that fits.")
