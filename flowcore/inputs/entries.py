"""Turn a table, JSON Lines or lines of text into entries with named fields."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from flowcore.errors import InputError
from flowcore.inputs.numbers import is_number
from flowcore.inputs.tables import (
    DELIMITERS,
    NO_DELIMITER,
    SAMPLE_ROWS,
    TableRow,
    column_names,
    find_delimiter,
    name_key,
    split_records,
)
from flowcore.limits import MAX_TABLE_LINES

TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
# As `name_key` spells them.
TEXT_NAMES = frozenset(
    {"text", "texta", "sentence", "review", "reviewtext", "prompt", "input", "content"}
    | {"comment", "commenttext", "tweet", "message", "body", "document", "question"}
)
PAIR_NAMES = (
    *(("text", "textpair"), ("texta", "textb"), ("text1", "text2"), ("sentence1", "sentence2")),
    *(("sentencea", "sentenceb"), ("#1string", "#2string"), ("premise", "hypothesis")),
    *(("question1", "question2"), ("question", "context"), ("question", "sentence"), ("question", "passage")),
)
KNOWN_NAMES = TEXT_NAMES.union(*PAIR_NAMES)
MAX_TITLE_ROWS = 10


class Entry(NamedTuple):
    name: str
    fields: Mapping[str, object]
    problem: str | None = None


def read_entries(lines: list[str], suffix: str, column: str | None) -> list[Entry]:
    start = next((line.strip() for line in lines if line.strip()), "")
    if suffix in JSON_SUFFIXES or (suffix not in TABLE_SUFFIXES and re.match(r'\{\s*"', start)):
        return _json_entries(lines)
    known = KNOWN_NAMES | ({name_key(column)} if column else set())
    delimiter = _header_delimiter(lines, known)
    if suffix in TABLE_SUFFIXES or delimiter not in (None, NO_DELIMITER) or column:
        return _table_entries(lines, delimiter or find_delimiter(lines), known)
    if find_delimiter(lines) == "\t" and all("\t" in line.strip() for line in lines if line.strip()):
        return _table_entries(lines, "\t", known)
    return [Entry(f"line {number}", {"text": line}) for number, line in enumerate(lines, 1) if line.strip()]


def _header_delimiter(lines: list[str], known: frozenset[str]) -> str | None:
    """Sentences are full of commas, so a header with a known name is better evidence than they are."""
    filled = [line for line in lines[:MAX_TITLE_ROWS] if line.strip() and len(line) < 10_000]
    if filled and name_key(filled[0].strip(' "')) in known:
        return NO_DELIMITER
    for line in filled:
        for delimiter in DELIMITERS:
            cells = [cell.strip(' "') for cell in line.split(delimiter)]
            named = len(cells) > 1 and not known.isdisjoint(map(name_key, cells))
            is_header = named and (line is filled[0] or not any(map(_is_data, cells)))
            if is_header and 2 * sum(delimiter in other for other in filled) >= len(filled):
                return delimiter
    return None


def _json_entries(lines: list[str]) -> list[Entry]:
    spellings: dict[str, str] = {}

    def entry(name: str, value: object) -> Entry:
        fields = value if isinstance(value, dict) else {"text": value}
        # Rows joined from several sources may spell one key as "text" and as "Text".
        merged = {spellings.setdefault(name_key(key), key): field for key, field in fields.items()}
        return Entry(name, merged if len(merged) == len(fields) else fields)

    try:
        whole = json.loads("\n".join(lines))
    except (ValueError, RecursionError):
        whole = None
    if isinstance(whole, list):
        if len(whole) > MAX_TABLE_LINES:
            raise InputError(f"The file is over the limit of {MAX_TABLE_LINES:,} rows; split or shorten it.")
        return [entry(f"item {number}", value) for number, value in enumerate(whole, 1)]
    entries = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                entries.append(entry(f"line {number}", json.loads(line, strict=False)))
        except (ValueError, RecursionError):
            entries.append(Entry(f"line {number}", {}, "The line is not valid JSON; correct or remove it."))
    if 2 * sum(entry.problem is not None for entry in entries) > len(entries):
        raise InputError("Most lines of the file are not valid JSON; write one whole object on each line.")
    return entries


def is_unspaced(text: str) -> bool:
    """Chinese, Japanese and Thai put no spaces between words."""
    return re.search("[\u0e00-\u0e7f\u3040-\u9fff]{4}", text) is not None


def _is_phrase(cell: str) -> bool:
    return len(cell.split()) > 1 or is_unspaced(cell)


def _is_data(cell: str) -> bool:
    return is_number(cell) or len(cell.split()) > 4 or cell.endswith((".", "!", "。"))


def _find_header(records: list[TableRow], known: frozenset[str]) -> tuple[list[str], list[TableRow]]:
    """The column names, if there are any, and the rows below them."""
    top = records[:MAX_TITLE_ROWS]
    filled = [sum(map(bool, record.cells)) for record in top]
    # Titles fill one cell, above rows that fill more.
    start = next((index for index, count in enumerate(filled) if count > 1), 0)
    for index, record in enumerate(top):
        named = not known.isdisjoint(map(name_key, record.cells))
        if named and (index <= start or not any(map(_is_data, record.cells))):
            return record.cells, records[index + 1 :]
    cells, below = top[start].cells, records[start + 1 :]
    sample = [record.cells for record in below[:SAMPLE_ROWS]]
    if len(cells) == 1:  # One word names the sentences below it, but is itself an item in a list of words.
        heads = not _is_phrase(cells[0]) and any(_is_phrase(row[0]) for row in sample)
    else:
        heads = not sample or 2 * sum(len(row) >= len(cells) for row in sample) > len(sample)
    return (cells, below) if heads and not any(map(_is_data, cells)) else ([], records)


def _is_one_column(lines: list[str], header: list[str]) -> bool:
    """Programs put no space after a delimiter, but sentences do after a comma."""
    return not header and not any(
        re.search(r',(?![ \d])|^\d+,|,\s*\d+$|", ', line) for line in lines[:SAMPLE_ROWS]
    )


def _table_entries(lines: list[str], delimiter: str, known: frozenset[str]) -> list[Entry]:
    records = [record for record in split_records(lines, delimiter) if any(record.cells)]
    if not records:
        return []
    header, body = _find_header(records, known)
    if delimiter == "," and _is_one_column(lines, header):
        return _table_entries(lines, NO_DELIMITER, known)
    widths = [len(record.cells) for record in body[:SAMPLE_ROWS]]
    names = column_names(header, len(header) or max(widths, key=widths.count))
    entries = []
    for record in body:
        problem = None
        if record.open_quote and delimiter != NO_DELIMITER:
            problem = "The row opens a quote that it does not close; close it, or write it as two quotes."
        elif any(record.cells[len(names) :]):
            problem = f"The row has more cells than the table's {len(names)}; put quotes around its text."
        entries.append(Entry(f"line {record.line}", dict(zip(names, record.cells, strict=False)), problem))
    return entries
