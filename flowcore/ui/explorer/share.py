"""Taking a result elsewhere: the presentation, its captions, files and a link."""

import json
from dataclasses import replace
from urllib.parse import urlencode

import streamlit as st

from flowcore.analysis.result import Result
from flowcore.figures import captions
from flowcore.sharing import latex, report, slides, storage, tables
from flowcore.ui import decks, downloads, elements, results, widgets
from flowcore.ui.explorer import deck
from flowcore.ui.state import PageState, spelled

# Proxies commonly refuse a longer address.
LONGEST_LINK = 7500
SAVED_NAME = f"explanation{storage.SUFFIX}"


def show(state: PageState, result: Result) -> None:
    left, right = st.columns([3, 2], gap="large")
    with left:
        _presentation(state, result)
    with right:
        deck.show(state, result)
        _files(state, result)
        _link(state)
        elements.note(captions.provenance(result))


def _presentation(state: PageState, result: Result) -> None:
    def present() -> None:
        decks.prepare_alone(state, result)
        state.set(slide=1, deck=False)

    written, keys = result.captions, slides.keys(result)
    with elements.row():
        widgets.button(
            "Present", widgets.for_this_input(state, present), type="primary", icon=":material/slideshow:"
        )
        elements.note(f"{len(keys)} screens. The arrow and Page keys step through them, and Esc leaves.")
    for name in keys:
        computed = slides.slide(replace(result, captions={}), name).caption

        def keep(typed: str, name: str = name, computed: str = computed) -> None:
            written[name] = "" if typed.strip() == computed else typed.strip()

        shown = written.get(name) or computed
        bound = widgets.bind(f"{state.page}-caption-{name}", shown, keep, state.input_key, is_typed=True)
        st.text_area(slides.TITLES[name], shown, height=68, key=bound.key)
    elements.note(
        "Edit any caption; the report and the saved file keep your words. "
        "Empty one to get the computed caption back."
    )


def _files(state: PageState, result: Result) -> None:
    elements.title("Download")
    kinds = ["scores", "trust"] if result.checked else ["scores"]
    with st.container(horizontal=True):
        downloads.offer("HTML report", lambda: report.explanation_report(result), "flowcore-report.html")
        downloads.offer("Saved file", lambda: storage.to_bytes(result), SAVED_NAME)
        downloads.offer("CSV", lambda: tables.to_csv(result), "scores.csv")
        downloads.offer("JSON", lambda: json.dumps(tables.to_json(result)), "scores.json")
        downloads.offer(
            "LaTeX", lambda: "\n".join(latex.to_latex(result, kind) for kind in kinds), "tables.tex"
        )
    untested = result.can_rerun and not result.checked
    elements.note(
        "The report works offline. The saved file reopens on the Files page, with no model.",
        "Point at any figure for SVG and PNG.",
        "Run “Can I trust this?” first to include its verdict." * untested,
    )


def _link(state: PageState) -> None:
    elements.title("Link")
    # The input is spelled out even where it is the default, which a later version may change.
    chosen = {name: state[name] for name in state.inputs if state[name]} | state.changed
    unused = {"tab", "typed_model"} | (set() if results.is_paired(state) else {"pair"})
    query = urlencode(spelled({name: one for name, one in chosen.items() if name not in unused}))
    if state["upload"] or len(query) > LONGEST_LINK:
        what = "an uploaded file" if state["upload"] else "a text this long"
        elements.callout(f"A link cannot carry {what}. Send the saved file instead.")
    else:
        st.code(f"{st.context.url}{'?' * bool(query)}{query}", language=None, wrap_lines=True)
        elements.note("Unlike the browser's own address, this link holds your text." * bool(state["text"]))
