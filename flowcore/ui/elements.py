"""Small pieces of a page. They escape plain text, since Markdown would reinterpret a user's words."""

import errno
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from flowcore.core.progress import listening
from flowcore.errors import FlowcoreError
from flowcore.figures import markup

QUIET_SECONDS, UPDATE_SECONDS = 0.25, 0.15


def headline(text: str, lead: str = "") -> None:
    st.html(
        f'<h2 class="flow-headline">{escape(text)}</h2>'
        + f'<p class="flow-lead">{escape(lead)}</p>' * bool(lead)
    )


def lead(text: str) -> None:
    st.html(f'<p class="flow-lead">{escape(text)}</p>')


def title(text: str, term: str = "") -> None:
    """A small heading, linked to the glossary's entry for `term`."""
    link = (
        f'<a href="glossary#{term}" target="_blank" title="What this means">what is it?</a>' if term else ""
    )
    st.html(f'<p class="flow-title">{escape(text)}{link}</p>')


def explained(text: str, term: str) -> str:
    """A widget's help, linked to the glossary."""
    return f"{text} [Glossary](glossary#{term})"


def literal(text: str) -> str:
    """For a widget's label, which is Markdown."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def html(body: str) -> None:
    """`body` is already escaped, and may be empty."""
    if body:
        st.html(body)


def note(*lines: str) -> None:
    html("".join(f'<p class="flow-note">{escape(line)}</p>' for line in lines if line))


def precision(name: str) -> None:
    about = "The precision that the model ran in. A lower one moves the scores a little."
    html(f'<p class="flow-note" title="{about}">{escape(name)}</p>' * bool(name))


def callout(text: str, tone: str = "info") -> None:
    """`tone` is "info", "good", "mixed", "poor" or "problem"."""
    role = "alert" if tone == "problem" else "status"
    st.html(f'<div class="flow-callout {tone}" role="{role}">{escape(text)}</div>')


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    st.html(markup.table(header, rows))


def chart(figure: go.Figure, key: str) -> None:
    """A figure that is not a map, a photo or a few bars scrolls sideways on a phone."""
    layout = figure.layout
    fits = (
        layout.meta or layout.images or layout.xaxis.visible is False or layout.xaxis.showticklabels is False
    )
    place: Any = st if fits else st.container(key=f"wide-{key}")
    place.plotly_chart(figure, key=key, config={"displayModeBar": False})


def row(**layout: Any) -> Any:
    return st.container(horizontal=True, vertical_alignment="center", **layout)


@contextmanager
def guarded() -> Iterator[None]:
    """Show a failure as one sentence, and go on with the rest of the page."""
    try:
        yield
    except FlowcoreError as error:
        callout(str(error), "problem")
    except MemoryError:
        callout("The server ran out of memory; try a shorter input, or try again in a moment.", "problem")
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        callout("The server's disk is full; free some space and try again.", "problem")


@contextmanager
def progress(beside: Callable[[], object] | None = None) -> Iterator[None]:
    """Show what slow work reports. An update is also where Streamlit stops a page that was left.

    `beside` draws one element, which comes and goes with the bar.
    """
    extra = st.empty() if beside else None
    place, due = st.empty(), time.monotonic() + QUIET_SECONDS
    shown = False

    def show(message: str, fraction: float | None) -> None:
        nonlocal due, shown
        # A step with no fraction may not report again before it ends.
        if fraction is None or time.monotonic() > due:
            if beside and extra and not shown:
                with extra:
                    beside()
            place.progress(min(1.0, fraction or 0.0), message)
            due, shown = time.monotonic() + UPDATE_SECONDS, True

    try:
        with listening(show):
            yield
    finally:
        for drawn in filter(None, (extra, place)) if shown else ():
            drawn.empty()
