"""The tabs of the Data set page."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from flowcore.core.counting import counted
from flowcore.errors import InputError
from flowcore.study import suspects, tables, wording
from flowcore.study.answers import OTHER, Study, containing
from flowcore.study.changes import Changes
from flowcore.study.report import MOST_ROWS, report
from flowcore.ui import address, choices, downloads, elements, hosting, store, widgets
from flowcore.ui.dataset import controls
from flowcore.ui.dataset.runs import Shown
from flowcore.ui.state import PageState, Upload

ROWS_SHOWN, CHANGES_SHOWN = 8, 6
OPENED = "opened"


def lineups(study: Study) -> list[suspects.Lineup]:
    return store.latest("dataset-lineups", study, lambda: suspects.lineups(study))


def changes(first: Shown, second: Shown) -> Changes:
    return store.latest(
        "dataset-changes", (first.study, second.study), lambda: Changes(first.study, second.study)
    )


def listed_rows(state: PageState, study: Study) -> tuple[pd.DataFrame, str]:
    """Those that the table holds under the page's filters, and a title for them."""
    rows, title = study.answered, "All rows"
    if len(study.judged) and state["truth"]:
        names = (
            "another class" if name == OTHER else f"“{name}”" for name in (state["truth"], state["answer"])
        )
        rows, title = study.cell(state["truth"], state["answer"]), "Labelled {}, answered {}".format(*names)
    elif len(study.errors) and state["rows"] != "all":
        rows, title = study.errors, "Errors"
    if letters := state["find"].strip():
        rows = containing(rows, letters)
    return rows, f"{title}, most confident first"


def on_page(state: PageState, rows: pd.DataFrame, count: int) -> pd.DataFrame:
    start = min(state["table_page"], max(0, len(rows) - 1) // count) * count
    return rows[start : start + count]


def errors(state: PageState, shown: Shown) -> None:
    study, right = shown.study, st.container()
    if len(study.judged):
        labels, answers = study.confusion.axes

        def choose(event: dict[str, Any]) -> None:
            cell = labels[event["positions"][0]], answers[event["positions"][1]]
            truth, answer = ("", "") if cell == (state["truth"], state["answer"]) else cell
            state.set(truth=truth, answer=answer)

        left, right = right.columns([3, 7] if len(answers) < 3 else [4, 6], gap="medium")
        with left, widgets.clickable(state, "confusion", choose):
            st.html(tables.confusion(study, (state["truth"], state["answer"])))
            elements.note("Click a cell to see its rows.")
    rows, title = listed_rows(state, study)
    with right, st.container(gap="xsmall"):
        with elements.row():
            elements.title(title)
            if state["truth"]:
                widgets.button(
                    "Clear", state.set, {"truth": "", "answer": ""}, icon=":material/close:", type="tertiary"
                )
            elif len(study.errors):
                widgets.segments(state, "rows", "Rows", {"errors": "Errors", "all": "All"}, "errors")
            look: dict[str, Any] = {"placeholder": "Find", "label_visibility": "collapsed", "width": 170}
            widgets.value(st.text_input, state, "find", "Find", icon=":material/search:", **look)
        with widgets.clickable(state, "rows", _opener(state, lambda at: (shown, at[0]))):
            st.html(tables.rows(study, on_page(state, rows, ROWS_SHOWN)))
        _pager(state, len(rows), ROWS_SHOWN, study)


def words(state: PageState, shown: Shown) -> None:
    study, found, trials = shown.study, lineups(shown.study), dict(shown.trials)
    if not found:
        elements.callout("The words appear here as the rows are explained.")
        return
    elements.callout(*wording.verdict(trials, waiting := len(suspects.untried(found, trials))))
    for start in range(0, len(found), 2):
        for at, column in zip(range(start, len(found)), st.columns(2, gap="medium"), strict=False):

            def find(event: dict[str, Any], lineup: suspects.Lineup = found[at]) -> None:
                state.set(
                    tab="Errors",
                    rows="all",
                    truth="",
                    answer="",
                    find=lineup.words[event["positions"][0]].word,
                )

            with column, widgets.clickable(state, f"words{at}", find), st.container(gap="xxsmall"):
                elements.title(f"{wording.lineup_title(found[at])} ({counted(found[at].rows)})")
                st.html(tables.lineup(found[at], trials, not waiting))
    elements.note(f"{wording.ranking(study)} {wording.TRIAL} Click a word to see its rows.")


def compare(state: PageState, first: Shown, second: Shown | None, problem: str) -> None:
    fits = controls.fits(first.study.has_photos)
    titles = {name: f"The results in {name}" for name in hosting.listed_results() if name != state["results"]}
    titles |= {
        name: one.title
        for name, one in hosting.listed_models().items()
        if fits(one) and name != first.model_name
    }
    if not titles:
        elements.callout(
            "There is no second model for these rows. Start the app with --model or --results to add one."
        )
        return
    chosen = state["second"] if state["second"] in titles else ""
    with elements.row():
        widgets.select(
            state,
            "second",
            "Compare with",
            {"": "Choose a second run…"} | titles,
            chosen,
            width=330,
            label_visibility="collapsed",
        )
        if not second:
            if problem:
                raise InputError(problem)
            elements.note("See which answers another model changes on the same rows, and why.")
            return
        elements.lead(wording.changes(found := changes(first, second)))
    if len(found.changed):
        names = (
            f"The results in {state['results']}" if state["results"] else first.study.model,
            titles[chosen],
        )
        with widgets.clickable(state, "changes", _opener(state, lambda at: ((first, second)[at[0]], at[1]))):
            st.html(tables.changes(found, on_page(state, found.changed, CHANGES_SHOWN), names))
        _pager(state, len(found.changed), CHANGES_SHOWN, first.study)


def share(state: PageState, first: Shown, second: Shown | None, is_working: bool) -> None:
    elements.lead("One file that opens in any browser, with no network and no model.")
    holds = f"It holds the accuracy, the confusion matrix, up to {MOST_ROWS} of the most confident errors"
    elements.note(f"{holds}, the tested words and any comparison, with the texts or photos of those rows.")
    if is_working:
        elements.callout("The model is still at work. A report made now has only what is finished.", "mixed")
    data = state["upload"].name if state["upload"] else state["results"] or "48 model-written film reviews"
    compared = changes(first, second) if second else None
    downloads.offer(
        "Download the report",
        lambda: report(first.study, data, dict(first.trials), compared),
        "data-set.html",
    )


def open_row(shown: Shown, at: int) -> None:
    """Go to the page that explains one input in full."""
    row, contents = (loaded := shown.load(at)).row, loaded.contents
    if row.problem:
        raise InputError(row.problem)
    if shown.results:
        shown.model()  # refuses one that has changed since
    fresh, options = choices.fresh_state("image" if row.image else "text"), dict(shown.study.options)
    if not isinstance(options.get("labels", ""), str):
        options["labels"] = ", ".join(options["labels"])
    given = (
        {"upload": Upload(row.name, contents)}
        if row.image
        else {"text": row.text, "pair": row.text_pair or ""}
    )
    fresh.set(model=shown.model_name, **given, **options)
    store.session().states[fresh.page] = fresh
    # assets/events.js follows this link. st.switch_page would wipe this address, which Back needs.
    with st.container(key=f"follow-{next(store.session().numbers)}"):
        address.link_to(fresh, "Open the full explanation")


def _opener(
    state: PageState, which: Callable[[list[int]], tuple[Shown, int]]
) -> Callable[[dict[str, Any]], None]:
    return lambda event: state.scratch.update({OPENED: which(event["positions"])})


def _pager(state: PageState, count: int, each: int, study: Study) -> None:
    last = max(0, count - 1) // each
    page = min(state["table_page"], last)
    with elements.row(gap="xsmall"):
        colours = wording.REGIONS if study.has_photos else wording.COLOURS
        with st.container(key="legend"):
            elements.note(
                f"{colours} Click {'a photo' if study.has_photos else 'a row'} to open it."
                if count
                else "No rows fit these filters."
            )
        if last:
            with st.container(width="content"):
                elements.note(f"{page * each + 1:,}–{min(count, (page + 1) * each):,} of {count:,}")
            for label, to in (("Previous", page - 1), ("Next", page + 1)):
                widgets.button(
                    label, state.set, {"table_page": to}, disabled=not 0 <= to <= last, key=f"rows-{label}"
                )
