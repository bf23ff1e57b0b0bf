"""The choices of the Data set page, and the controls at its top."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from flowcore.inputs.reading import Choice
from flowcore.models import catalogue, request
from flowcore.models.catalogue import ListedModel
from flowcore.study.wording import counted
from flowcore.ui import choices, controls, elements, hosting, pickers, reading, widgets
from flowcore.ui.dataset import data, runs
from flowcore.ui.dataset.data import Data, Photos
from flowcore.ui.state import PageState, Upload

CLASSIFIERS = (catalogue.SST2, catalogue.MNLI, catalogue.VIT)
INPUT: dict[str, Any] = {
    "model": catalogue.SST2,
    "results": "",
    "upload": None,
    "labels": "",
    "truncate": False,
}
INPUT |= choices.READING | {"gold": ""}
FILTER = {"truth": "", "answer": "", "find": "", "rows": "", "table_page": 0}
VIEW = {"tab": "Errors", "typed_model": "", "second": "", "stopped": False}
RESETS = dict.fromkeys(INPUT, (*FILTER, "stopped")) | dict.fromkeys(
    (*FILTER, "tab", "second"), ("table_page",)
)
RESETS |= dict.fromkeys(
    ("upload", "results"), (*FILTER, "stopped", "second", "gold", "labels", "truncate", *choices.READING)
)
del RESETS["table_page"]
TABLE = "A table of texts and their labels: CSV, Excel, Parquet or JSON"
PHOTOS = "Or a folder of photos, with a subfolder for each label"
LONGEST_SHOWN = 70


def fresh_state() -> PageState:
    first = {"results": next(iter(hosting.listed_results()), "")}
    return PageState(
        "dataset", INPUT | FILTER | VIEW | first, tuple(INPUT), RESETS, {"table_page": (0, 10**6)}
    )


def fits(has_photos: bool) -> Callable[[ListedModel], bool]:
    signatures = (request.IMAGE,) if has_photos else (request.TEXT, request.TEXT_AND_LABELS)
    # What a model that someone has added predicts is known only once it is loaded.
    return lambda one: (
        one.signature in signatures and (one.source in CLASSIFIERS or one not in catalogue.BUILT_IN)
    )


def show(state: PageState) -> tuple[Data | None, bool]:
    """The rows to run, unless a batch's results are shown; and whether the page can go on."""
    upload, listed = state["upload"], hosting.listed_results()
    with elements.row(gap="xsmall"):
        if not state["results"]:
            pickers.model(state, fits(isinstance(upload, Photos)))
        with st.container(horizontal=True, gap="xsmall", width="content", key="examples"):
            for at, (title, name) in enumerate([*((name, name) for name in listed), ("Film reviews", "")]):
                kind = "primary" if name == state["results"] and not upload else "secondary"
                widgets.button(
                    elements.literal(title),
                    _open,
                    {"state": state, "results": name},
                    type=kind,
                    key=f"example-{at}",
                )
        with st.popover("Your own data", icon=":material/upload:"):
            controls.uploader(state, TABLE, lambda file: _open(state, file))
            bound = widgets.bind("dataset-photos", [], lambda files: _open(state, data.packed(files)))
            st.file_uploader(PHOTOS, accept_multiple_files="directory", key=bound.key)
        if upload:
            widgets.button("Close", _open, {"state": state}, icon=":material/close:", type="tertiary")
        if upload or not state["results"]:
            elements.note(
                f"Showing {upload.name}." if upload else "These reviews and their labels are model-written."
            )
    if state["results"]:
        return None, True
    found = _read(state) if upload else data.example()
    if found and runs.takes_labels(state["model"], found.rows):
        look: dict[str, Any] = {"placeholder": "The labels in the data", "width": 500}
        widgets.value(
            st.text_input, state, "labels", "Labels for the model to choose from, with commas between", **look
        )
    return found, found is not None


def _open(state: PageState, upload: Upload | None = None, results: str = "") -> None:
    has_photos = isinstance(upload, Photos)
    if has_photos != isinstance(state["upload"], Photos):
        state.set(
            model=next(
                name
                for name, one in sorted(
                    hosting.listed_models().items(), key=lambda item: item[1] in catalogue.BUILT_IN
                )
                if fits(has_photos)(one)
            )
        )
    state.set(upload=upload, results=results)


def _read(state: PageState) -> Data | None:
    file = data.uploaded(state)
    if (found := file.value) is None:
        reading.show(state, file)
        return None
    labels, cells = found.labels(state["gold"]), found.rows
    if len(found.columns.columns) and not found.has_photos:
        file = file._replace(
            choices={**file.choices, "gold": Choice(str(labels.name), (data.NONE, *found.columns))}
        )
    cells = cells.dropna(axis=1, how="all").assign(label=labels).dropna(axis=1, how="all")
    titles = {"name": "Where", "text": "Text", "text_pair": "Second text", "label": "Label"}
    lines = [
        [_short(cell) for cell in cells.iloc[at]] for at in reading.ends(len(cells), 1) if at is not None
    ]
    summary = " ".join([f"Read {counted(len(cells))}. These are the first and the last.", *found.notes])
    reading.show(state, file, summary, [[titles[name] for name in cells], *lines])
    return found


def _short(cell: Any) -> str:
    return cell[:LONGEST_SHOWN] + "…" * (len(cell) > LONGEST_SHOWN) if isinstance(cell, str) else ""
