"""The one or two runs that the page shows: a batch's results, or a model that is run here."""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from flowcore.batch.explaining import LoadedRow
from flowcore.batch.job import Job
from flowcore.errors import InputError, ModelError
from flowcore.models.probe import Model
from flowcore.study import folders
from flowcore.study.answers import Study
from flowcore.study.live import LiveRun
from flowcore.study.suspects import Trials
from flowcore.ui import address, hosting, store
from flowcore.ui.dataset.data import Data, example
from flowcore.ui.state import PageState


@dataclass(frozen=True)
class Shown:
    study: Study
    key: Hashable
    """What its rows and its model are known by."""
    model_name: str
    load: Callable[[int], LoadedRow]
    live: LiveRun | None = None
    results: folders.Results | None = None
    folder: Path | None = None
    explained: frozenset[int] = frozenset()
    """The rows of a live run that were explained when `study` was taken."""
    labels: Hashable = None
    """What its right labels are known by."""

    @property
    def trials(self) -> Trials:
        return _kept(("trials", self.key, self.labels), Trials)

    def model(self) -> Model:
        if not self.model_name:
            raise ModelError(folders.MODEL_GONE)
        model = store.model(self.model_name)
        if results := self.results:
            store.latest("dataset-same-model", (self.key, id(model)), lambda: results.require_same(model))
        return model


def first(state: PageState, data: Data | None) -> Shown:
    if data is None:
        return _of_folder("first", state["results"])
    labels = data.labels(state["gold"]).replace(
        {label: name for label, name in meanings(state).items() if name}
    )
    own = state["labels"].strip() or list(labels.dropna().unique())
    job = _job(state["model"], data.rows, own, state["truncate"])
    return _of_model("first", state["model"], data.digest, data.rows, data.load, labels, job)


def second(state: PageState, other: Shown) -> Shown:
    if state["second"] in hosting.listed_results():
        return _of_folder("second", state["second"])
    study = other.study
    classes = study.classes or sorted(study.answered["prediction"].unique())
    job = _job(
        state["second"], study.inputs, [name.lower() for name in classes], bool(study.options.get("truncate"))
    )
    key, no_labels = (other.key, len(study.inputs)), study.inputs["gold"][:0]
    return _of_model("second", state["second"], key, study.inputs, other.load, no_labels, job)


def meanings(state: PageState) -> dict[str, str]:
    try:
        return {label: str(name) for label, name in json.loads(state["meanings"]).items()}
    except (ValueError, AttributeError):  # none yet, or a link that was edited
        return {}


def takes_labels(model: str, rows: pd.DataFrame) -> bool:
    return "labels" in store.described(model).signature.takes and rows["text_pair"].isna().all()


def _job(model: str, rows: pd.DataFrame, labels: Any, truncate: bool) -> Job:
    if takes_labels(model, rows) and not labels:
        raise InputError("This model needs labels to choose from; type some, with commas between.")
    return Job(labels=labels if takes_labels(model, rows) else None, truncate=truncate or None)


def _of_model(
    slot: str,
    name: str,
    of: Hashable,
    rows: pd.DataFrame,
    load: Callable[[int], LoadedRow],
    labels: pd.Series,
    job: Job,
) -> Shown:
    key = of, name, repr(job.labels), job.truncate
    live = _kept(
        ("run", key), lambda: LiveRun(store.described(name).title, rows, load, job), rows is example().rows
    )
    explained = frozenset(live.explained)
    request = id(live), live.version, (digest := int(pd.util.hash_pandas_object(labels).sum()))
    return Shown(
        store.latest(f"dataset-{slot}", request, lambda: live.study(labels)),
        key,
        name,
        load,
        live,
        explained=explained,
        labels=digest,
    )


def _of_folder(slot: str, title: str) -> Shown:
    if title not in (listed := hosting.listed_results()):
        raise InputError("This link names results that the app was not started with; choose others.")
    folder, model = Path(listed[title]["folder"]), listed[title]["model"]
    request = "results", title, folders.version(folder)
    results = store.latest(f"dataset-{slot}", request, lambda: folders.open_results(folder), shared=True)
    return Shown(results.study, (title, results.weights), model, results.loaded_row, None, results, folder)


def _kept(key: Hashable, make: Callable[[], Any], is_shared: bool = False) -> Any:
    """Under this browser's own key, so that a reload loses no work. Only the example's is shared."""

    def filed() -> store.Cached:
        value = make()
        return store.Cached(key, value, getattr(value, "nbytes", 2**16))

    return store.RESULTS.get((None if is_shared else address.browser(), "dataset", key), filed).value
