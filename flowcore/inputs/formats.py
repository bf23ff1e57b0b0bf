"""Open a table of any format, each with its library's reader, as rows of text."""

import gzip
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import openpyxl
import pandas as pd
import pyarrow.parquet as pq

from flowcore.errors import InputError
from flowcore.inputs.files import Source, decoded, describe, file_name, read_bytes
from flowcore.inputs.reading import Reading, name_key
from flowcore.inputs.tables import DELIMITERS, NO_DELIMITER, TableRow, split_rows
from flowcore.limits import MAX_FILE_BYTES, MAX_TABLE_CELLS, MAX_TABLE_LINES, MAX_UNPACKED_BYTES

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".parquet", ".gz")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
NOT_JSON, UNPACKED = "is not valid JSON; correct or remove it.", "bytes once it is unpacked"
ROW_KEY = re.compile(r"-?\d")


class Nested(str):
    """A cell that held a list or an object."""


class Table(NamedTuple):
    rows: list[TableRow]
    names: list[str] | None = None
    """None if any header is still among the rows."""
    unit: str = "row"
    delimiter: str = ""
    """Empty for a format that stores numbers as numbers."""


def read_table(source: Source, reading: Reading, delimiter_of: Callable[[list[str], str], str]) -> Table:
    """`delimiter_of` is given the lines of a text file, and its suffix."""
    data, subject = read_bytes(source), describe(source)
    suffix = "".join(re.findall(r"(\.\w+?)(?:\.gz)?$", file_name(source).lower()))
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
            _require(len(data), MAX_FILE_BYTES, UNPACKED)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"%PDF", b"\x89PNG", b"\xff\xd8")):
            return _parquet(io.BytesIO(data)) if data[:4] == b"PAR1" else _workbook(io.BytesIO(data), reading)
        if NO_DELIMITER in (text := decoded(data, subject)):
            raise InputError(f"{subject} holds null characters, so is not plain text; save it as CSV UTF-8.")
        _require(text.count("\n"), MAX_TABLE_LINES, "lines")  # Splitting takes many times the memory.
        _require(text.count("\n") + max(map(text.count, DELIMITERS)), MAX_TABLE_CELLS, "cells")
        if suffix in JSON_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"', text):
            return _json(text, suffix in JSON_SUFFIXES[:2], reading)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library fails with its own kinds of error.
        raise InputError(f"{subject} is damaged, locked or no table; save it as .xlsx or CSV.") from error
    delimiter = delimiter_of(lines := text.split("\n"), suffix)
    return Table(split_rows(lines, delimiter), None, "line", delimiter)


def frame_table(frame: pd.DataFrame) -> Table:
    if frame.index.name is not None or frame.index.dtype.kind not in "iuf":
        frame = frame.reset_index(allow_duplicates=True)
    return Table(_rows(frame.itertuples(index=False, name=None)), list(map(_text, frame.columns)))


def _require(size: float, most: int, unit: str) -> None:
    if size > most:
        raise InputError(f"The table is over the limit of {most:,} {unit}; split or shorten it.")


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if not pd.api.types.is_scalar(value):
        return Nested(value)
    text = "" if pd.isna(value) else str(value.start_time if isinstance(value, pd.Period) else value)
    return text.removesuffix(".0").removesuffix(" 00:00:00")


def _rows(values: Iterable[Iterable[Any]]) -> list[TableRow]:
    """Measured as they come, since a packed file can repeat one long text in every cell."""
    rows, cells, size = [], 0, 0
    for number, row in enumerate(values, 1):
        rows.append(TableRow(number, texts := list(map(_text, row))))
        _require(number, MAX_TABLE_LINES, "rows")
        _require(cells := cells + len(texts), MAX_TABLE_CELLS, "cells")
        _require(size := size + sum(map(len, texts)), MAX_FILE_BYTES, "characters")
    return rows


def _workbook(file: io.BytesIO, reading: Reading) -> Table:
    _require(sum(part.file_size for part in zipfile.ZipFile(file).infolist()), MAX_UNPACKED_BYTES, UNPACKED)
    with warnings.catch_warnings(action="ignore"):  # about styles that it does not keep
        book: Any = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in book:
            sheet.reset_dimensions()  # Some programs state too small a size, which would cut rows off.
        names = [one.title for one in book if one.sheet_state == "visible" and any(map(any, one.values))]
        chosen = reading.choose("sheet", names or book.sheetnames, "The workbook has several sheets")
        return Table([row for row in _rows(book[chosen].values) if any(row.cells)])


def _parquet(file: io.BytesIO) -> Table:
    about = pq.read_metadata(file)
    _require(about.num_rows * about.num_columns, MAX_TABLE_CELLS, "cells")
    size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    _require(size, MAX_UNPACKED_BYTES, UNPACKED)
    return frame_table(pq.ParquetFile(file, read_dictionary=about.schema.names).read().to_pandas())


def _json(text: str, is_lines: bool, reading: Reading) -> Table:
    if isinstance(whole := _parsed(text), dict) and not is_lines:
        lists = [key for key, one in whole.items() if one and isinstance(one, list) and type(one[0]) is dict]
        if not lists:
            return frame_table(_pandas_json(whole))
        whole = whole[reading.choose("sheet", lists, "The file holds several lists")]
    if is_array := isinstance(whole, list):
        if all(isinstance(row, list) for row in whole):
            return Table(_rows(whole))
        records = dict(enumerate(whole, 1))
    else:
        records = {number: _parsed(line) for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    if 2 * len(broken := {at for at, one in records.items() if one is NOT_JSON}) > len(records):
        raise InputError("Most lines of the file are not valid JSON; write one whole object on each line.")
    spellings: dict[str, str] = {}  # Rows from several sources may spell one key as "text" and as "Text".
    for at, one in records.items():
        fields = one if isinstance(one, dict) else {} if at in broken else {"text": one}
        merged = {spellings.setdefault(name_key(name), name): cell for name, cell in fields.items()}
        records[at] = merged if len(merged) == len(fields) else fields
    names = list(dict.fromkeys(name for one in records.values() for name in one))
    texts = zip(records, _rows(map(one.get, names) for one in records.values()), strict=True)
    rows = [TableRow(at, row.cells, NOT_JSON * (at in broken)) for at, row in texts]
    return Table(rows, names, "item" if is_array else "line")


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    return NOT_JSON


def _pandas_json(whole: dict[str, Any]) -> pd.DataFrame:
    """pandas does not record which way round it wrote a table, but the keys of rows are numbers or dates."""
    if {"columns", "data"} <= whole.keys():
        return pd.DataFrame(whole["data"], whole.get("index"), whole["columns"], object)
    inner = [key for one in whole.values() if isinstance(one, dict) for key in one] or ["value"]
    if all(map(ROW_KEY.match, whole)) and not all(map(ROW_KEY.match, inner)):
        return pd.DataFrame.from_dict(whole, "index", object)
    return pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in whole.items()})
