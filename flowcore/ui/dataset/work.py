"""What the model does next for the Data set page. What is in sight comes first, and each step is short."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from flowcore.core.lock import low_priority
from flowcore.core.progress import listening
from flowcore.errors import OUT_OF_MEMORY, FlowcoreError
from flowcore.models.probe import Model
from flowcore.study import folders, suspects
from flowcore.study.live import explaining_order
from flowcore.ui import elements, store, widgets
from flowcore.ui.dataset import views
from flowcore.ui.dataset.runs import Shown
from flowcore.ui.state import PageState

PAUSE_SECONDS, WATCH_SECONDS = 0.25, 5
# Suspects are tried once this many rows are explained, and again as the ranking brings up new ones.
ENOUGH_FOR_TRIALS = 100
# Past this many answers, what is in sight no longer waits for all the rest.
ENOUGH_ANSWERED = 500


class WorkStep(NamedTuple):
    run: Shown
    work: Callable[[Model], object]
    doing: str
    done: int
    total: int


def next_step(state: PageState, first: Shown, second: Shown | None) -> WorkStep | None:
    return next(filter(None, _steps(state, first, second)), None)


def _steps(state: PageState, first: Shown, second: Shown | None) -> Iterator[WorkStep | None]:
    """In order of urgency, with None for work that is done."""
    study, tab, live = first.study, state["tab"], first.live
    # A batch's rows are explained already.
    in_sight = _explaining(first, _rows_in_sight(state, first)) if live else None
    if len(study.inputs) >= min(study.total, ENOUGH_ANSWERED):
        if tab == "Words":
            yield _trying(first) if _is_ranked(first) else _explaining_all(first)
        elif tab == "Errors":
            yield in_sight
    yield _answering(first)
    if second and tab != "Errors":
        yield from _comparing(state, first, second)
    yield in_sight
    if tab != "Errors" and _is_ranked(first):
        yield _trying(first)
    yield _explaining_all(first)
    if second and tab == "Errors":
        yield from _comparing(state, first, second)


def _rows_in_sight(state: PageState, run: Shown) -> list[int]:
    return list(views.on_page(state, views.listed_rows(state, run.study)[0], views.ROWS_SHOWN).index)


def _is_ranked(run: Shown) -> bool:
    return not run.live or len(run.live.explained) >= min(ENOUGH_FOR_TRIALS, len(run.study.answered))


def _explaining_all(run: Shown) -> WorkStep | None:
    return _explaining(run, explaining_order(run.study)) if run.live else None


def _comparing(state: PageState, first: Shown, second: Shown) -> Iterator[WorkStep | None]:
    yield _answering(second)
    changed = views.changes(first, second).changed
    for rows in (views.on_page(state, changed, views.CHANGES_SHOWN), changed):
        yield _explaining(first, list(rows["row"]))
        yield _explaining(second, list(rows["row_2"]))


def _answering(run: Shown) -> WorkStep | None:
    if (live := run.live) and len(run.study.inputs) < live.total:
        return WorkStep(run, live.answer_some, "Answering", live.answered, live.total)
    return None


def _explaining(run: Shown, rows: Sequence[int]) -> WorkStep | None:
    if (live := run.live) and (left := len(set(rows) - run.explained)):
        return WorkStep(
            run, partial(live.explain_some, wanted=rows), "Explaining", len(rows) - left, len(rows)
        )
    return None


def _trying(run: Shown) -> WorkStep | None:
    trials = run.trials
    if not (waiting := suspects.untried(views.lineups(run.study), trials)):
        return None

    def work(model: Model) -> None:
        trials[waiting[0]] = suspects.try_suspect(model, run.study, waiting[0])

    return WorkStep(run, work, "Testing words", len(trials), len(trials) + len(waiting))


def go_on(state: PageState, step: WorkStep) -> None:
    """The step runs on a timer, since Streamlit clears old elements only once the page has run to its end."""
    progress = step.done / step.total, f"{step.doing}: {step.done:,} of {step.total:,}"

    @st.fragment(run_every=PAUSE_SECONDS)
    def working() -> None:
        st.progress(*progress)
        if not _is_timer():
            return
        try:
            with elements.progress():
                model = step.run.model()
            with listening(_give_way), low_priority():
                step.work(model)
        except (FlowcoreError, MemoryError) as error:
            state.set(stopped=True)
            state.problem = str(error) if isinstance(error, FlowcoreError) else OUT_OF_MEMORY
        st.rerun()

    with st.container(key="filling", horizontal=True, vertical_alignment="center", gap="xsmall"):
        with st.container():
            working()
        widgets.button("Stop", state.set, {"stopped": True}, icon=":material/stop:", key="stop")


def watch(run: Shown) -> None:
    """Draw the page again whenever a batch that is still running writes its tables."""
    assert run.folder is not None
    folder, seen = run.folder, folders.version(run.folder)

    @st.fragment(run_every=WATCH_SECONDS)
    def watching() -> None:
        if folders.version(folder) != seen:
            st.rerun()

    watching()


def _give_way(*_report: object) -> None:
    """Reading the session lets Streamlit stop a step there, so that a click need not wait for it."""
    store.session()


def _is_timer() -> bool:
    context = get_script_run_ctx()
    return bool(context and context.fragment_ids_this_run)
