"""What was read from an uploaded table, with each choice that would read it otherwise."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import streamlit as st

from flowcore.errors import InputError
from flowcore.inputs.files import named_file
from flowcore.inputs.reading import AmbiguousInput, Choice
from flowcore.inputs.series import Series, read_series
from flowcore.ui import choices, elements, store, widgets
from flowcore.ui.state import PageState, Upload

QUESTIONS = {
    "sheet": "Sheet",
    "header": "The first row holds",
    "column": "Column to read",
    "pair_column": "Second text",
    "gold": "Right labels",
    "series_id": "Series",
    "decimal": "Decimal mark",
    "gap_code": "A code such as -999 is",
    "date_order": "Order of dates",
    "direction": "The rows run",
    "repeats": "Rows with the same time",
}
ANSWERS = {
    "header": {"yes": "names", "no": "data"},
    "decimal": {".": "the point (1,234.5)", ",": "the comma (1.234,5)"},
    "gap_code": {"gap": "a gap", "value": "a real value"},
    "date_order": {"dmy": "day, month, year", "mdy": "month, day, year", "ymd": "year, month, day"},
    "direction": {
        "oldest-first": "oldest first",
        "newest-first": "newest first",
        "by-date": "in no order: sort them",
    },
    "repeats": {
        "sum": "add them up",
        "mean": "average them",
        "last": "keep the last",
        "separate": "keep each one",
    },
}
ENDS = 3


class ReadFile(NamedTuple):
    value: Any
    """None if it could not be read, or a question is open."""
    choices: Mapping[str, Choice]
    problem: str = ""
    nbytes: int = 2**20


def read(state: PageState, reader: Callable[..., tuple[Any, Mapping[str, Choice]]]) -> ReadFile:
    upload: Upload = state["upload"]

    def attempt(answers: dict[str, str]) -> ReadFile:
        try:
            return ReadFile(*reader(as_file(upload), **answers), nbytes=2**20 + 20 * len(upload.data))
        except AmbiguousInput as error:
            return ReadFile(
                None, error.settled | {error.option: Choice("", error.choices)}, f"{error.doubt}."
            )
        except InputError as error:  # An answer may have led here, so it must stay open to change.
            return ReadFile(
                None, attempt(dict(list(answers.items())[:-1])).choices if answers else {}, str(error)
            )

    given = {option: state[option] for option in choices.READING if state[option]}
    return store.latest(f"{state.page}-reading", (upload.digest, *given.items()), lambda: attempt(given))


def series(state: PageState) -> ReadFile:
    return read(state, lambda file, **answers: (found := read_series(file, **answers), found.choices))


def as_file(upload: Upload) -> io.BytesIO:
    return named_file(upload.data, upload.name)


def show(state: PageState, found: ReadFile, summary: str = "", table: Sequence[Sequence[str]] = ()) -> None:
    """`table` starts with its header."""
    with st.container(border=True, key=f"reading-{state['upload'].digest[:8]}", gap="xsmall"):
        if found.problem:
            is_open = any(
                not (one.chosen or state[option] in one.choices) for option, one in found.choices.items()
            )
            elements.callout(found.problem + " Choose below." * is_open, "mixed" if is_open else "problem")
        with st.container(horizontal=True, vertical_alignment="top"):
            if table:
                with st.container(gap="xxsmall", key="read"):
                    elements.note(summary)
                    elements.table(table[0], table[1:])
            for option, (chosen, offered) in found.choices.items():
                shown = state[option] if state[option] in offered else chosen
                titles = {"": "Choose…"} if not shown else {}
                titles |= {answer: ANSWERS.get(option, {}).get(answer, answer) for answer in offered}
                widgets.select(
                    state, option, QUESTIONS[option], widgets.distinct_titles(titles), shown, width=190
                )


def ends(count: int, each: int = ENDS) -> list[int | None]:
    """The first and last positions, with None for those between."""
    return [*range(count)] if count <= 2 * each + 1 else [*range(each), None, *range(count - each, count)]


def show_series(state: PageState) -> None:
    found = series(state)
    if (one := found.value) is None:
        return show(state, found)
    assert isinstance(one, Series)
    steps = ends(len(one.values))
    times = ["…" if at is None else one.labels[at] if one.labels else f"step {at + 1}" for at in steps]
    values = ["…" if at is None else f"{one.values[at]:,.10g}".replace("nan", "gap") for at in steps]
    show(state, found, f"Read {one.extent}.", [times, values])
