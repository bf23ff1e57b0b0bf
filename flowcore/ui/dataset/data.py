"""The rows that the page is given: its example, an uploaded table, or an uploaded folder of photos."""

import io
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from flowcore.batch.explaining import LoadedRow
from flowcore.batch.tables import storable
from flowcore.core.paths import ASSETS
from flowcore.errors import InputError
from flowcore.inputs.datasets import GOLD_NAMES, Row, folder_rows, read_dataset
from flowcore.inputs.images import IMAGE_SUFFIXES
from flowcore.inputs.reading import Choice, name_key
from flowcore.limits import MAX_UNPACKED_BYTES
from flowcore.ui import reading
from flowcore.ui.state import PageState, Upload

NONE = "none"
# A column with no usual name is taken for the labels only if it is the only one that looks like classes.
MOST_LIKELY_CLASSES = 20


@dataclass(frozen=True, repr=False)
class Photos(Upload):
    """`data` is a zip file, which the page has made from an uploaded folder."""


class Data(NamedTuple):
    rows: pd.DataFrame
    """Each one's name and texts, by index."""
    columns: pd.DataFrame
    """The other columns, any of which may hold the labels."""
    load: Callable[[int], LoadedRow]
    digest: str
    """Of what a model is given, so that other labels need no new run."""
    notes: Sequence[str] = ()

    @property
    def has_photos(self) -> bool:
        return self.load(0).row.image is not None

    @property
    def likely_gold(self) -> str:
        keys = {name_key(name): name for name in self.columns}
        kinds = self.columns[:1000].nunique()
        few = list(
            kinds.index[(kinds <= MOST_LIKELY_CLASSES) & ((kinds < len(self.rows)) | (len(kinds) == 1))]
        )
        return next((keys[key] for key in GOLD_NAMES if key in keys), few[0] if len(few) == 1 else NONE)

    def labels(self, column: str) -> pd.Series:
        chosen = column if column in (NONE, *self.columns) else self.likely_gold
        return self.columns.reindex(columns=[chosen])[chosen].astype("str").replace("", None).rename(chosen)


@cache
def example() -> Data:
    return _table(ASSETS / "reviews.csv")[0]


def uploaded(state: PageState) -> reading.ReadFile:
    if isinstance(state["upload"], Photos):
        return reading.read(state, lambda file, **_: (_photos(file, state["upload"].digest), {}))
    return reading.read(state, _table)


def packed(files: Sequence[Any]) -> Photos:
    photos = [file for file in files if file.name.lower().endswith(IMAGE_SUFFIXES)]
    with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
        for name, file in {file.name: file for file in photos}.items():
            archive.writestr(zipfile.ZipInfo(name), file.getvalue())
    return Photos(Path(files[0].name).parts[0], whole.getvalue())


def _table(file: Any, **answers: str) -> tuple[Data, Mapping[str, Choice]]:
    is_single = answers.get("pair_column") == NONE and answers.pop("pair_column")
    rows = read_dataset(file, **answers)
    if is_single and "pair_column" in rows.columns:  # Naming the text's column stops the search for a pair.
        rows = read_dataset(file, **answers, column=rows.columns["column"])
    choices, pair = dict(rows.reading.choices), rows.columns.get("pair_column", NONE)
    seconds = [*choices.get("column", Choice("", ())).choices, pair]
    if others := [name for name in dict.fromkeys(seconds) if name not in (rows.columns["column"], NONE)]:
        choices["pair_column"] = Choice(pair, (NONE, *others))
    if rows[0].columns:
        choices["column"] = Choice(rows.columns["column"], (rows.columns["column"], *rows[0].columns))
    given = ascii([(row.name, row.text, row.text_pair, row.problem) for row in rows]).encode()
    columns = pd.DataFrame([row.columns for row in rows], range(len(rows)), dtype=object).map(storable)
    data = Data(_frame(rows), columns, lambda at: LoadedRow(rows[at]), sha256(given).hexdigest())
    return data._replace(notes=rows.reading.notes), choices


def _photos(file: io.BytesIO, digest: str) -> Data:
    archive = zipfile.ZipFile(file)
    if not archive.namelist():
        raise InputError(
            "The folder has no photos; choose one that has a subfolder of photos for each label."
        )
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError("The photos are over the limit of 1 GB; use fewer, or run flowcore batch on them.")
    # The browser puts the chosen folder's own name first, and that is no label.
    names = {Path(*Path(name).parts[1:] or [name]): name for name in archive.namelist()}
    rows = folder_rows(Path(), names)
    labels = pd.DataFrame({"label": [row.gold for row in rows]})
    return Data(
        _frame(rows), labels, lambda at: LoadedRow(rows[at], archive.read(names[Path(rows[at].name)])), digest
    )


def _frame(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(
        [(row.name, row.text, row.text_pair) for row in rows],
        columns=["name", "text", "text_pair"],
        dtype="str",
    )
