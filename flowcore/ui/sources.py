"""Each input page's controls, and the result that they ask for."""

import io
from collections.abc import Callable
from typing import Any

import streamlit as st

from flowcore import api
from flowcore.analysis.result import Result
from flowcore.core.paths import ASSETS
from flowcore.errors import InputError, ModelError
from flowcore.inputs.images import IMAGE_SUFFIXES
from flowcore.inputs.series import AmbiguousInput, read_series
from flowcore.methods.ablation.measuring import QUICK
from flowcore.sharing import storage
from flowcore.ui import choices, elements, hosting, store
from flowcore.ui.examples import EXAMPLES, PHOTOS, SERIES, sample_series
from flowcore.ui.pages import PAGES
from flowcore.ui.state import PageState, Upload

SAVED_EXAMPLE = ASSETS / "review.flowcore"
MOST_GENERATED = 64
READING = {
    "column": "Which column?",
    "date_order": "Which order are the dates in?",
    "decimal": "Which is the decimal mark?",
}
READING_NAMES = {
    "dmy": "day, month, year",
    "mdy": "month, day, year",
    ".": "the point (1,234.5)",
    ",": "the comma (1.234,5)",
}


def controls(state: PageState) -> None:
    page = state.page
    with elements.row():
        if page == "files":
            _uploader(state, *_UPLOADS[page][1:])
        else:
            choices.model_picker(state, (page,))
            choices.example_picker(state, EXAMPLES[page], _CLEARED)
            if page in _UPLOADS:
                with st.popover(_UPLOADS[page][0], icon=":material/upload:"):
                    _uploader(state, *_UPLOADS[page][1:])
    if page in _INPUTS:
        _INPUTS[page](state)
    if state.upload:
        with elements.row():
            st.button("Close", icon=":material/close:", type="tertiary", on_click=state.close_upload)
            elements.note(f"Showing {state.upload.name}.")
    elif page == "files":
        elements.note("Until you open a file, this is a saved example.")


def _typed(
    state: PageState, label: str, more: Callable[[], object] = lambda: None, labelled: bool = False
) -> None:
    with elements.row():
        choices.text_box(state, "text", label, labelled)
        more()
        # Leaving the box is what sends the text; the button gives somewhere to go.
        st.button("Explain", type="primary")


def _text(state: PageState) -> None:
    is_question = "text_pair" in store.signature(state["model"]).needs
    paired = bool(is_question or state["pair"] or state["paired"])

    def second() -> None:
        if paired:
            choices.text_box(
                state, "pair", "Context" if is_question else "Second text (optional)", labelled=True
            )
        else:
            st.button("Add a second text", type="tertiary", on_click=state.set, kwargs={"paired": True})

    _typed(state, "Question" if is_question else "Text", second, labelled=paired)


def _generate(state: PageState) -> None:
    state.values["generate"] = min(MOST_GENERATED, max(0, state["generate"]))
    options = sorted({0, 8, 16, 32, MOST_GENERATED, state["generate"]})
    names = {0: "Answer" if store.signature(state["model"]).always_generates else "Next token"}
    _typed(
        state,
        "Prompt",
        lambda: st.selectbox(
            "Write",
            options,
            format_func=lambda count: names.get(count, f"Write {count} tokens"),
            width=170,
            label_visibility="collapsed",
            **state.widget("generate"),
        ),
    )


def _series(state: PageState) -> None:
    """Questions that the uploaded file left open."""
    for option, answers in (
        st.session_state.get("series-asked", {}).get(state.upload and state.upload.digest, {}).items()
    ):
        st.selectbox(
            READING[option],
            ["", *answers],
            format_func=lambda answer: READING_NAMES.get(answer, answer or "Choose…"),
            **state.widget(option),
        )


_INPUTS: dict[str, Callable[[PageState], None]] = {
    "text": _text,
    "generate": _generate,
    "vision": lambda state: _typed(state, "Question"),
    "series": _series,
}
_CLEARED = {name: value for name, value in choices.INPUT.items() if name != "model"}
_CLEARED |= choices.QUESTION | {"paired": False}
_TYPED = ("text", "pair", "generate", *choices.QUESTION)
_PHOTO = ("Your own photo", "A photo", IMAGE_SUFFIXES)
_UPLOADS = {
    "files": (
        "",
        "A saved explanation, or your own attention shaped [layer, head, query, key]",
        (storage.SUFFIX, ".npy", ".npz"),
    ),
    "image": _PHOTO,
    "vision": _PHOTO,
    "series": ("Your own CSV", "A column of values, and dates if you have them", (".csv", ".tsv", ".txt")),
}


def _uploader(state: PageState, label: str, suffixes: tuple[str, ...]) -> None:
    key = f"{state.page}-upload-{state.uploads_cleared}"

    def changed() -> None:
        file = st.session_state[key]
        state.upload = file and Upload(file.name, file.getvalue())
        state.reset_after("model" if state.page == "files" else "sample")
        state.values |= dict.fromkeys(READING, "")

    # Files are told apart by content, so any may be chosen and a wrong one gets a sentence.
    st.file_uploader(label, key=key, on_change=changed, help=" ".join(suffixes))


def result_of(state: PageState) -> Result | None:
    """What the page's input and question ask for, as a quick estimate; None while a model awaits consent."""
    if state.page == "files":
        return _opened(state)
    if not choices.may_load(state["model"]):
        return None
    given = choices.input_key(state)
    question = {"label": state["label"] or None, "against": state["against"] or None, "step": state["step"]}

    def compute() -> Result:
        before = store.cached(state.page)
        if before and before.request[1] == given:  # type: ignore[index]
            return before.value.ask(**question)
        inputs = _inputs(state)
        model = store.model(state["model"])
        if model.family.signature not in PAGES[state.page].signatures:
            homes = (
                f"on the {page.title} page"
                for page in PAGES.values()
                if model.family.signature in page.signatures
            )
            where = next(homes, "with the library")
            raise ModelError(f"{model.name} is {model.family.description}; open it {where}.")
        return api.explain(model, **inputs, **question, effort=QUICK)

    examples = (choices.INPUT | choices.QUESTION | example for example in EXAMPLES[state.page].values())
    is_example = any(all(state[name] == example[name] for name in _TYPED) for example in examples)
    is_example &= state.upload is None and state["model"] in hosting.listed_models()
    with elements.progress():
        return store.latest(state.page, (state.page, given, *question.values()), compute, shared=is_example)


def _inputs(state: PageState) -> dict[str, Any]:
    page, inputs = PAGES[state.page], dict[str, Any]()
    if page.takes("text"):
        inputs["text"] = state["text"]
    if page.takes("text_pair") and state["pair"].strip():
        inputs["text_pair"] = state["pair"]
    if page.takes("generate") and state["generate"]:
        inputs["generate"] = min(MOST_GENERATED, state["generate"])
    if page.takes("image"):
        inputs["image"] = (
            _file(state.upload) if state.upload else ASSETS / "photos" / f"{_sample(state, PHOTOS)}.jpg"
        )
    if page.takes("series"):
        inputs["series"] = (
            _uploaded_series(state, state.upload) if state.upload else sample_series(_sample(state, SERIES))
        )
    return inputs


def _sample(state: PageState, names: tuple[str, ...]) -> str:
    if state["sample"] not in names:
        raise InputError("This link names a sample that does not exist; choose one of the examples.")
    return state["sample"]


def _file(upload: Upload) -> io.BytesIO:
    file = io.BytesIO(upload.data)
    file.name = upload.name
    return file


def _uploaded_series(state: PageState, upload: Upload) -> Any:
    try:
        return read_series(_file(upload), *(state[option] or None for option in READING))
    except AmbiguousInput as error:
        asked = st.session_state.get("series-asked", {}).get(upload.digest, {})
        if error.option not in asked:
            st.session_state["series-asked"] = {upload.digest: asked | {error.option: error.choices}}
            st.rerun()
        raise


def _opened(state: PageState) -> Result:
    upload = state.upload

    def read() -> Result:
        if upload and upload.name.lower().endswith((".npy", ".npz")):
            return api.explain_attention(_file(upload))
        result = api.load(_file(upload) if upload else SAVED_EXAMPLE)
        if upload:
            choices.adopt(state, result)
        return result

    return store.latest("files", upload and (upload.digest, id(upload)), read)
