"""Open the results folder of a batch, finished or not, from this or any earlier version."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from flowcore.batch.explaining import LoadedRow
from flowcore.batch.identity import identify
from flowcore.errors import InputError, ModelError, described
from flowcore.inputs.datasets import Row
from flowcore.models.probe import IN_MEMORY, Model
from flowcore.models.request import READING_OPTIONS
from flowcore.study.answers import COLUMNS, Study, typed

SUMMARY = "summary.json"
MODEL_GONE = (
    "The model that made these results is not where the batch found it; name its folder with --model."
)


@dataclass(frozen=True, eq=False)
class Results:
    study: Study
    source: str
    """The model's id or its folder, or nothing if it was someone's own and its place is not known."""
    weights: str
    photos: str | None

    @property
    def nbytes(self) -> int:
        return self.study.nbytes

    def require_same(self, model: Model) -> None:
        if identify(model).traits["weights"] != self.weights:
            raise ModelError(
                f"{self.study.model} no longer has the weights, or the precision, that made these results; "
                "run the batch again."
            )

    def loaded_row(self, index: int) -> LoadedRow:
        name, *texts = (
            one if isinstance(one, str) else None
            for one in self.study.inputs.loc[index, ["name", "text", "text_pair"]]
        )
        if not self.study.has_photos:
            return LoadedRow(Row(index, name or "", texts[0], texts[1]))
        path = Path(self.photos or "", name or "")
        if not (
            self.photos and path.resolve().is_relative_to(Path(self.photos).resolve()) and path.is_file()
        ):
            return LoadedRow(
                Row(index, name or "", problem=f"The photo {name!r} is no longer where the batch found it.")
            )
        return LoadedRow.of(Row(index, name or "", texts[0], image=path))


def version(folder: Path) -> int:
    """It changes whenever the batch writes its tables, since the summary is written after them."""
    try:
        return (folder / SUMMARY).stat().st_mtime_ns
    except OSError:
        raise InputError(
            f"The folder {folder.name!r} holds no results yet; make them with flowcore batch."
        ) from None


def open_results(folder: Path) -> Results:
    version(folder)
    try:
        return _read(folder, json.loads((folder / SUMMARY).read_bytes()))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"The results in {folder.name!r} are damaged ({described(error)}); run the batch again."
        ) from error


def _read(folder: Path, summary: dict[str, Any]) -> Results:
    terms, sources, table = summary["terms"], summary.get("sources", {}), folder / "inputs.parquet"
    columns = [name for name in pq.read_schema(table).names if name in COLUMNS]
    inputs = typed(pd.read_parquet(table, columns=["row", *columns]).set_index("row"))
    if inputs["prediction"].isna().all():
        raise InputError(
            f"The results in {folder.name!r} have no predicted classes; open those of a classifier."
        )
    pictures = (
        pd.read_parquet(path) if (path := folder / "pictures.parquet").exists() else {"row": [], "jpeg": []}
    )
    words = pd.read_parquet(folder / "words.parquet")
    study = Study(
        terms["model"],
        inputs,
        words=words[words["row"].isin(inputs.index)],
        pictures=dict(zip(pictures["row"], pictures["jpeg"], strict=True)),
        total=summary["rows"],
        classes=summary.get("model_classes", ()),
        notes=summary.get("gold", {}).get("notes", ()),
        options={name: terms[name] for name in READING_OPTIONS if terms.get(name) is not None},
    )
    is_own = terms["revision"] in ("local", IN_MEMORY)
    source = sources.get("model", "") if is_own else terms["model"]
    return Results(
        study, source * (not is_own or Path(source).is_dir()), terms["weights"], sources.get("photos")
    )
