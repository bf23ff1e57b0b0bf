"""The choices of the Data set page, and the controls at its top."""

import json
from collections.abc import Callable
from typing import Any

import streamlit as st

from flowcore.core.counting import counted
from flowcore.inputs.reading import Choice
from flowcore.models import catalogue, request
from flowcore.models.catalogue import ListedModel
from flowcore.study.answers import Study
from flowcore.ui import choices, controls, elements, hosting, pickers, reading, widgets
from flowcore.ui.dataset import data, runs
from flowcore.ui.dataset.data import Data, Photos
from flowcore.ui.state import PageState, Upload

CLASSIFIERS = (catalogue.SST2, catalogue.MNLI, catalogue.VIT)
# "meanings" is JSON: the class that the user has chosen for each label that matches none.
DATA: dict[str, Any] = choices.READING | {"gold": "", "meanings": "", "labels": "", "truncate": False}
INPUT = DATA | {"model": catalogue.SST2, "results": "", "upload": None}
FILTER = {"truth": "", "answer": "", "find": "", "rows": ""}
VIEW = {"tab": "Errors", "table_page": 0, "typed_model": "", "second": "", "stopped": False}
RESETS: dict[str, tuple[str, ...]] = dict.fromkeys((*FILTER, "tab", "second"), ("table_page",))
RESETS |= dict.fromkeys(INPUT, (*FILTER, "table_page", "stopped"))
RESETS |= dict.fromkeys(("model", "gold"), (*RESETS["model"], "meanings"))
RESETS |= dict.fromkeys(("upload", "results"), (*RESETS["model"], "second", *DATA))
MOST_MEANINGS = 10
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


def meanings(state: PageState, study: Study) -> None:
    """Let the user say which class each label means, where the model names them otherwise."""
    chosen = runs.meanings(state)
    if not 0 < len(labels := sorted({*study.unmatched, *chosen})) <= MOST_MEANINGS:
        return
    titles = {"": "Choose…"} | {name: name for name in study.classes}
    with elements.row(gap="xsmall"):
        for at, label in enumerate(labels):

            def choose(name: str, label: str = label) -> None:
                state.set(meanings=json.dumps(runs.meanings(state) | {label: name}))

            shown = chosen[label] if chosen.get(label) in titles else ""
            asked = elements.literal(f"“{label[:30]}” means")
            widgets.select(state, f"meaning{at}", asked, titles, shown, choose, width=150)


def _open(state: PageState, upload: Upload | None = None, results: str = "") -> None:
    has_photos = isinstance(upload, Photos)
    if has_photos != isinstance(state["upload"], Photos):
        fitting = {name: one for name, one in hosting.listed_models().items() if fits(has_photos)(one)}
        state.set(model=min(fitting, key=lambda name: fitting[name] in catalogue.BUILT_IN))  # one's own first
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
    count = counted(len(cells), "photo" if found.has_photos else "row")
    summary = " ".join(
        [f"Read {count}.", *["These are the first and the last."] * (len(lines) < len(cells)), *found.notes]
    )
    reading.show(state, file, summary, [[titles[name] for name in cells], *lines])
    return found


def _short(cell: Any) -> str:
    return cell[:LONGEST_SHOWN] + "…" * (len(cell) > LONGEST_SHOWN) if isinstance(cell, str) else ""
