"""Taking a result elsewhere: the presentation, its captions, files and a link."""

import json
from dataclasses import replace
from urllib.parse import urlencode

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.figures import captions
from flowcore.sharing import report, slides, storage, tables
from flowcore.ui import choices, elements
from flowcore.ui.state import PageState

# Saving a smaller record cannot pass the file limit, so it can wait for the click.
SAFE_TO_DEFER = storage.MAX_FILE_BYTES // 2
SAVED_NAME = f"explanation{storage.SUFFIX}"


def show(state: PageState, result: Result) -> None:
    left, right = st.columns([3, 2], gap="large")
    with left:
        _presentation(state, result)
    with right:
        _files(state, result)
        _link(state)
        elements.note(captions.provenance(result))


def _presentation(state: PageState, result: Result) -> None:
    with elements.row():
        st.button(
            "Present", type="primary", icon=":material/slideshow:", on_click=state.set, kwargs={"slide": 1}
        )
        elements.note("Four screens. The arrow keys step through them, and Esc leaves.")
    written = result.captions
    for name, title in slides.TITLES.items():
        computed = slides.slide(replace(result, captions={}), name).caption
        key = f"{state.page}-caption-{name}"
        if st.session_state.get(key) != (shown := written.get(name) or computed):
            st.session_state[key] = shown

        def keep(name: str = name, key: str = key, computed: str = computed) -> None:
            typed = st.session_state[key].strip()
            written[name] = "" if typed == computed else typed

        st.text_area(title, height=68, key=key, on_change=keep)
    elements.note(
        "Edit any caption; the report and the saved file keep your words. "
        "Empty one to get the computed caption back."
    )


def _files(state: PageState, result: Result) -> None:
    elements.title("Download")
    with st.container(horizontal=True):
        elements.download("HTML report", lambda: report.explanation_report(result), "flowcore-report.html")
        if result.record.nbytes < SAFE_TO_DEFER:
            elements.download("Saved file", lambda: storage.to_bytes(result), SAVED_NAME)
        elif st.button("Prepare the saved file"):
            with elements.guarded():
                elements.download("Saved file", storage.to_bytes(result), SAVED_NAME)
        elements.download("CSV", lambda: tables.to_csv(result), "scores.csv")
        elements.download("JSON", lambda: json.dumps(tables.to_json(result)), "scores.json")
    untested = result.can_rerun and not result.checked
    elements.note(
        "The report works offline. The saved file reopens on the Files page, with no model.",
        "Point at any figure for SVG and PNG.",
        "Run “Can I trust this?” first to include its verdict." * untested,
    )


def _link(state: PageState) -> None:
    elements.title("Link")
    if state.fits_a_link:
        chosen = state.parameters(spelled_out=choices.INPUT)
        query = urlencode({name: text for name, text in chosen.items() if name != "tab"})
        st.code(f"{st.context.url}{'?' * bool(query)}{query}", language=None, wrap_lines=True)
    else:
        what = "an uploaded file" if state.upload else "a text this long"
        elements.callout(f"A link cannot carry {what}. Send the saved file instead.")
