"""Read the inputs of a batch: a table, JSON, lines of text, or a folder of pictures or series."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from flowcore.core.counting import counted
from flowcore.errors import InputError
from flowcore.inputs import dataset_layout as layout
from flowcore.inputs.files import Source, describe, file_name
from flowcore.inputs.formats import TABLE_SUFFIXES, Nested, read_table
from flowcore.inputs.images import IMAGE_SUFFIXES
from flowcore.inputs.numbers import is_number
from flowcore.inputs.reading import AmbiguousInput, Reading, name_key, quoted
from flowcore.inputs.tables import SAMPLE_ROWS, TableRow
from flowcore.limits import MAX_DOCUMENT_CHARACTERS, MAX_TEXT_CHARACTERS

__all__ = ["AmbiguousInput", "Dataset", "Row", "read_dataset"]

# As `name_key` spells them.
TEXT_NAMES = {"text", "texta", "sentence", "review", "reviewtext", "prompt", "input", "content", "comment"}
TEXT_NAMES |= {
    "commenttext",
    "tweet",
    "message",
    "body",
    "document",
    "question",
    "opinion",
    "feedback",
    "评论",
}
PAIR_NAMES = (
    *(("text", "textpair"), ("texta", "textb"), ("text1", "text2"), ("sentence1", "sentence2")),
    *(("sentencea", "sentenceb"), ("#1string", "#2string"), ("premise", "hypothesis")),
    *(("question1", "question2"), ("question", "context"), ("question", "sentence"), ("question", "passage")),
)
GOLD_NAMES = ("gold", "goldlabel", "label", "labels", "sentiment", "class", "category", "target")
KNOWN_NAMES = TEXT_NAMES.union(*PAIR_NAMES, GOLD_NAMES, ["id"])


@dataclass(frozen=True)
class Row:
    """One input. `index` counts from 0, bad rows included; those have a `problem` and no input."""

    index: int
    name: str
    text: str | None = None
    text_pair: str | None = None
    image: Path | None = None
    series: Path | None = None
    problem: str | None = None
    answer: str | None = None
    """One to cite the sources of."""
    gold: str | None = None
    """The right label, as it is written."""
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The row's other cells."""


class Dataset(list[Row]):
    """The rows, the `reading` that gave them, and by option the `columns` that were used."""

    def __init__(self, rows: Iterable[Row], reading: Reading, columns: Mapping[str, str]) -> None:
        super().__init__(rows)
        self.reading, self.columns = reading, columns

    @property
    def summary(self) -> str:
        ends = " to ".join(
            quoted(row.text) + f" ({row.name})" if row.text else row.name for row in (self[0], self[-1])
        )
        return f"Read {counted(len(self))}, from {ends}."


def read_dataset(
    path: Source,
    column: str | None = None,
    pair_column: str | None = None,
    answer_column: str | None = None,
    gold: str | None = None,
    **answers: str | None,
) -> Dataset:
    """One `Row` for each input in the file or folder `path`.

    `column` and `pair_column` name the texts' columns. Without `column`, both are found by their usual names.
    `answer_column` holds answers to cite the sources of, and `gold` the right labels. The other `answers`
    are `header` and `sheet`, for which `AmbiguousInput` asks where it must.

    >>> [row.text for row in read_dataset(b"id,review\\n1,A fine film\\n2,Too long")]
    ['A fine film', 'Too long']
    """
    named = {"column": column, "pair_column": pair_column, "answer_column": answer_column, "gold": gold}
    reading = Reading(answers | named)
    if isinstance(path, str | os.PathLike) and os.path.isdir(folder := os.path.expanduser(path)):
        files = (file.relative_to(folder) for file in Path(folder).rglob("*") if not os.path.isdir(file))
        return Dataset(folder_rows(Path(folder), files), reading, {})
    if file_name(path).lower().endswith(IMAGE_SUFFIXES):
        raise InputError(f"{describe(path)} is one picture; give the folder that holds the pictures.")
    known = KNOWN_NAMES | {name_key(str(name)) for name in named.values() if name}
    table = read_table(path, reading, partial(layout.delimiter, known))
    names, rows = layout.header_and_body(table, known, reading)
    if not rows:
        raise InputError(f"{describe(path)} has no rows; put one input on each line.")
    if not names:
        raise InputError('No row has any field; give each its text, as in {"text": "A fine film."}.')
    columns = _columns(names, rows[:: len(rows) // SAMPLE_ROWS + 1], reading)
    read = (_row(at, f"{table.unit} {row.line}", row, names, columns) for at, row in enumerate(rows))
    return Dataset(read, reading, columns)


def folder_rows(folder: Path, found: Iterable[Path]) -> list[Row]:
    """Subfolders count too. Pictures often lie in one for each class, which is then their label."""
    files = sorted(
        file for file in found if not any(part.startswith((".", "__MACOSX")) for part in file.parts)
    )
    # Beside pictures, a CSV file is no series.
    if images := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]:
        return [
            Row(at, file.as_posix(), image=folder / file, gold=file.parent.name or None)
            for at, file in enumerate(images)
        ]
    if tables := [file for file in files if file.suffix.lower() in TABLE_SUFFIXES]:
        return [Row(at, file.as_posix(), series=folder / file) for at, file in enumerate(tables)]
    raise InputError(f"The folder {str(folder)!r} has no readable pictures or CSV files; give one that has.")


def _columns(names: list[str], sample: list[TableRow], reading: Reading) -> dict[str, str]:
    """By option, the columns that have a part to play."""
    options = [
        option for option in ("pair_column", "answer_column", "gold") if reading.given[option] is not None
    ]
    chosen = {option: reading.choose(option, names) for option in options}
    keys = {name_key(name): name for name in names if name not in chosen.values()}
    prose = [
        name for name in keys.values() if layout.is_prose([row.cell(names.index(name)) for row in sample])
    ]
    pairs = [(keys[one], keys[other]) for one, other in PAIR_NAMES if {one, other} <= keys.keys()]
    if pairs and reading.given["column"] is None and "pair_column" not in chosen:
        return chosen | dict(zip(("column", "pair_column"), pairs[0], strict=True))
    usual = [name for key, name in keys.items() if key in TEXT_NAMES]
    likely = [keys["text"]] if "text" in keys else [name for name in usual if name in prose] or prose or usual
    likely = likely or [name for name in keys.values() if not is_number(sample[0].cell(names.index(name)))]
    choices = list(dict.fromkeys([*likely, *prose, *filter(None, [reading.named("column", names)])])) or names
    doubt = "It is not clear which column holds the text"
    return chosen | {
        "column": reading.choose("column", choices, doubt, likely[0] if len(likely) == 1 else None)
    }


def _row(index: int, name: str, row: TableRow, names: list[str], columns: Mapping[str, str]) -> Row:
    cells = {name: row.cell(at) for at, name in enumerate(names)}
    found = {option: cells[column] for option, column in columns.items()}
    texts = [columns.get("column"), columns.get("pair_column")]
    kept: dict[str, Any] = {
        "gold": found.get("gold") or None,
        "columns": {name: cell for name, cell in cells.items() if name not in texts},
    }
    fault = row.fault_under(names)
    # A second text may be a citation's documents.
    for option, most in (("column", MAX_TEXT_CHARACTERS), ("pair_column", MAX_DOCUMENT_CHARACTERS)):
        fault = fault or (_fault(found[option], columns[option], most) if option in found else "")
    if isinstance(found.get("answer_column"), Nested):
        fault = fault or f"has not one text in {quoted(columns['answer_column'])}; give one answer."
    if fault:
        return Row(index, name, problem=f"The row {fault}", **kept)
    return Row(
        index,
        name,
        found["column"],
        found.get("pair_column"),
        answer=found.get("answer_column") or None,
        **kept,
    )


def _fault(text: str, column: str, most: int) -> str:
    if not text or isinstance(text, Nested):
        return f"has no text in {quoted(column)}; fill it in or remove the row."
    if len(text) > most:
        return f"is over the limit of {most:,} characters; shorten it."
    return "holds half of an emoji or other character; remove its \\ud escape." * bool(
        re.search("[\ud800-\udfff]", text)
    )
