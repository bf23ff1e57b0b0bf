"""Read the inputs of a batch: a table, JSON Lines, lines of text, or a folder of pictures or series."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flowcore.errors import InputError
from flowcore.inputs.entries import PAIR_NAMES, TABLE_SUFFIXES, TEXT_NAMES, Entry, is_unspaced, read_entries
from flowcore.inputs.files import Source, describe, read_text
from flowcore.inputs.images import IMAGE_SUFFIXES
from flowcore.inputs.tables import (
    SAMPLE_ROWS,
    AmbiguousInput,
    choose_column,
    find_column,
    name_key,
    quoted,
    split_lines,
)
from flowcore.limits import MAX_DOCUMENT_CHARACTERS, MAX_TEXT_CHARACTERS

__all__ = ["AmbiguousInput", "Row", "read_dataset"]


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


def read_dataset(
    path: Source, column: str | None = None, pair_column: str | None = None, answer_column: str | None = None
) -> list[Row]:
    """One `Row` for each input in the file or folder `path`.

    `column` and `pair_column` name the texts' columns. Without `column`, both are found by their usual names.
    `answer_column` holds answers to cite the sources of. Where it is empty, the model writes its own.

    >>> [row.text for row in read_dataset(b"id,review\\n1,A fine film\\n2,Too long")]
    ['A fine film', 'Too long']
    """
    name = path if isinstance(path, str | os.PathLike) else getattr(path, "name", "")
    if name is path and os.path.isdir(folder := os.path.expanduser(str(name))):
        return _read_folder(Path(folder))
    suffix = Path(str(name)).suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        raise InputError(f"{describe(path)} is one picture; give the folder that holds the pictures.")
    entries = read_entries(split_lines(read_text(path)), suffix, column)
    if not entries:
        raise InputError(f"{describe(path)} has no rows; put one input on each line.")
    first, second = _text_columns(entries, column, pair_column)
    names = list(dict.fromkeys(name for entry in entries for name in entry.fields))
    try:
        answers = None if answer_column is None else find_column(answer_column, names, names)
    except AmbiguousInput as error:
        raise InputError(str(error).replace("the column", "the answer column")) from None
    return [_row(index, entry, first, second, answers) for index, entry in enumerate(entries)]


def _read_folder(folder: Path) -> list[Row]:
    """Subfolders count too, as pictures often lie in one for each class."""
    found = (file.relative_to(folder) for file in folder.rglob("*") if not os.path.isdir(file))
    files = sorted(file for file in found if not any(part.startswith(".") for part in file.parts))
    # Beside pictures, a CSV file is their labels.
    if images := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]:
        return [Row(index, file.as_posix(), image=folder / file) for index, file in enumerate(images)]
    if tables := [file for file in files if file.suffix.lower() in TABLE_SUFFIXES]:
        return [Row(index, file.as_posix(), series=folder / file) for index, file in enumerate(tables)]
    raise InputError(f"The folder {str(folder)!r} has no readable pictures or CSV files; give one that has.")


def _is_prose(values: Sequence[object]) -> bool:
    texts = [value for value in values if isinstance(value, str) and value.strip()]
    wordy = [len(re.findall("[^\\W\\d_]{2,}", text)) > 2 or is_unspaced(text) for text in texts]
    return any(wordy) and 2 * sum(wordy) >= len(wordy)


def _text_columns(entries: list[Entry], column: str | None, pair: str | None) -> tuple[str, str | None]:
    names = list(dict.fromkeys(name for entry in entries for name in entry.fields))
    if not names:
        raise InputError('No row has any field; give each its text, as in {"text": "A fine film."}.')
    sample = entries[:: len(entries) // SAMPLE_ROWS + 1]
    prose = [name for name in names if _is_prose([entry.fields.get(name) for entry in sample])]
    try:
        second = None if pair is None else find_column(pair, names, prose)
    except AmbiguousInput as error:  # Its selector would set `column`, which is not the one at fault.
        raise InputError(str(error).replace("the column", "the pair column")) from None
    if column is not None:
        return find_column(column, names, prose), second
    keys = {name_key(name): name for name in names if name != second}
    for one, other in PAIR_NAMES:
        if one in keys and other in keys and second is None:
            return keys[one], keys[other]
    usual = [name for key, name in keys.items() if key in TEXT_NAMES]
    prose = [name for name in prose if name != second]
    choices = [keys["text"]] if "text" in keys else [name for name in usual if name in prose]
    choices = choices or prose or usual or list(keys.values()) or names
    if len(choices) > 1:
        raise choose_column("It is not clear which column holds the text", choices)
    return choices[0], second


def _row(index: int, entry: Entry, first: str, second: str | None, answers: str | None) -> Row:
    if entry.problem:
        return Row(index, entry.name, problem=entry.problem)
    try:
        # A second text may be a citation's documents.
        text, pair = _text(entry, first), second and _text(entry, second, MAX_DOCUMENT_CHARACTERS)
        answer = entry.fields.get(answers or "")
        if not isinstance(answer, str | int | float | None):
            raise InputError(f"The row's {quoted(answers or '')} is not one text; give one answer.")
        return Row(
            index, entry.name, text, pair, answer=None if answer is None else str(answer).strip() or None
        )
    except InputError as error:
        return Row(index, entry.name, problem=str(error))


def _text(entry: Entry, column: str, most: int = MAX_TEXT_CHARACTERS) -> str:
    value = entry.fields.get(column)
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"The row has no text in {quoted(column)}; fill it in or remove the row.")
    if len(value) > most:
        raise InputError(f"The text is over the limit of {most:,} characters; shorten it.")
    if re.search("[\ud800-\udfff]", value):
        raise InputError("The text holds half of an emoji or other character; remove its \\ud escape.")
    return value.strip()
