"""The controls at the top of the Sources page: the model, the documents, the question and an answer."""

from typing import Any

import streamlit as st

from flowcore.errors import FlowcoreError
from flowcore.inputs.documents import DOCUMENT_SUFFIXES, Document, read_document, read_documents
from flowcore.inputs.files import named_file
from flowcore.models import catalogue
from flowcore.models.request import DEFAULT_CITED_TOKENS
from flowcore.ui import choices, elements, pickers, widgets
from flowcore.ui.citing.examples import EXAMPLES, Shelf
from flowcore.ui.pages import PAGES
from flowcore.ui.state import PageState

PAGE, PASTED = "sources", "Pasted text"
LENGTHS = (32, DEFAULT_CITED_TOKENS, 512)
CLEARED: dict[str, Any] = {"text": "", "files": Shelf(), "question": "", "answer": "", "system": ""}
INPUT = CLEARED | {"model": catalogue.SMOLLM, "generate": DEFAULT_CITED_TOKENS}
# "asked" is the input for which Ask was last pressed. "span" is (start, stop) in the answer.
RUNNING = {"asked": "", "stopped": False, "span": ()}
BOX_HEIGHT = 106


def fresh_state() -> PageState:
    defaults = choices.SETTINGS | choices.ROUTE | choices.STYLE | choices.VIEW | INPUT | RUNNING
    resets: dict[str, tuple[str, ...]] = dict.fromkeys(INPUT, (*RUNNING, "sentence", "zoom"))
    resets |= {"model": (*resets["model"], "heads", "layers"), "span": ("sentence", "stopped")}
    ranges = choices.RANGES | {"generate": (1, max(LENGTHS))}
    return PageState(PAGE, defaults | next(iter(EXAMPLES.values())), tuple(INPUT), resets, ranges, EXAMPLES)


def is_example(state: PageState) -> bool:
    return any(all(state[name] == one for name, one in (CLEARED | own).items()) for own in EXAMPLES.values())


def documents(state: PageState) -> list[Document | str]:
    own = state["files"].documents
    if not state["text"].strip():
        return list(own)
    return [*read_documents({PASTED: state["text"]}), *own] if own else [state["text"]]


def show(state: PageState) -> None:
    with elements.row(gap="xsmall"):
        pickers.model(state, PAGES[PAGE].fits)
        pickers.example(state, CLEARED)
        with st.popover("Add files", icon=":material/upload:"):
            bound = widgets.bind("sources-upload", [], lambda files: _add(state, files))
            about = " ".join(DOCUMENT_SUFFIXES)
            st.file_uploader("Text, Markdown or PDF", accept_multiple_files=True, key=bound.key, help=about)
        with st.popover("Options"):
            widgets.value(st.text_area, state, "system", "System prompt", placeholder="The model's own")
            titles = {count: f"{count} tokens" for count in sorted({*LENGTHS, state["generate"]})}
            widgets.select(state, "generate", "Longest answer", titles)
    boxes = {
        "text": (
            "Documents",
            "Paste more text here, if you like" if state["files"].documents else "Paste a text, or add files",
        ),
        "question": ("Question", "What do you want to know?"),
        "answer": ("Answer (optional)", "Paste one, or let the model write it"),
    }
    *columns, last = st.columns([10, 6, 6, 1.7], gap="xsmall", vertical_alignment="bottom")
    for column, (name, (label, hint)) in zip(columns, boxes.items(), strict=True):
        with column:
            widgets.value(st.text_area, state, name, label, height=BOX_HEIGHT, placeholder=hint)
    with last:
        widgets.button(
            "Ask", lambda: state.set(asked=state.input_key, stopped=False), type="primary", width="stretch"
        )
    with st.container(horizontal=True, gap="small", key="shelf"):
        for at, document in enumerate(state["files"].documents):
            with elements.row(gap="xxsmall", width="content"):
                elements.note(document.name)
                look: dict[str, Any] = {"type": "tertiary", "key": f"remove-{at}"}
                widgets.button("Remove", _remove, {"state": state, "document": document}, **look)


def _add(state: PageState, uploads: list[Any]) -> None:
    """A file replaces one of the same name. An example's own documents make way."""
    examples = [CLEARED | own for own in EXAMPLES.values()]
    kept = {
        name: CLEARED[name] if any(state[name] == own[name] for own in examples) else state[name]
        for name in CLEARED
    }
    shelved, problems, added = {one.name: one for one in kept["files"].documents}, [], False
    for upload in uploads:
        try:
            document = read_document(named_file(upload.getvalue(), upload.name))
            read_documents((shelved | {document.name: document}).values())  # refuses too much in all
        except FlowcoreError as error:
            problems.append(str(error))
        else:
            shelved[document.name], added = document, True
    if added:
        state.set(**kept | {"files": Shelf(tuple(shelved.values()))})
    state.problem = " ".join(problems)


def _remove(state: PageState, document: Document) -> None:
    state.set(files=Shelf(tuple(one for one in state["files"].documents if one != document)))
