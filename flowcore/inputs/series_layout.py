"""Find the data of a series in a file, between its titles, header and footers."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

import pandas as pd

from flowcore.errors import InputError
from flowcore.inputs.dates import is_date
from flowcore.inputs.numbers import FAULT, NUMBER, is_missing, is_number
from flowcore.inputs.tables import (
    NO_DELIMITER,
    SAMPLE_ROWS,
    AmbiguousInput,
    TableRow,
    column_names,
    find_delimiter,
    quoted,
    split_lines,
    split_records,
)

SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average)\b", re.IGNORECASE)
NO_NUMBERS = (
    "The file has no column of numbers; save it as CSV with one value in each row, "
    "after its date and a comma if it has one."
)


def mostly(test: Callable[[str], bool], cells: Iterable[str]) -> bool:
    """Whether at least half of the cells that are not missing pass."""
    results = [test(cell) for cell in cells if not is_missing(cell)]
    return any(results) and 2 * sum(results) >= len(results)


def series_table(text: str, decimal: str | None, notes: list[str]) -> tuple[pd.DataFrame, str]:
    """The data as strings under their column names and indexed by "line N", and the delimiter."""
    lines = split_lines(text)
    delimiter = find_delimiter(lines)
    if delimiter == "," and _commas_are_in_numbers(lines, decimal):
        delimiter = NO_DELIMITER
    records = split_records(lines, delimiter)
    # In a single column, "" is how programs write a gap.
    records = [record for record in records if any(record.cells) or delimiter == NO_DELIMITER]
    sample = records[:: len(records) // SAMPLE_ROWS + 1]
    widths = Counter(len(record.cells) for record in sample if any(map(_is_datum, record.cells)))
    if not widths:
        raise InputError(NO_NUMBERS)
    width = widths.most_common(1)[0][0]
    anchor, is_data = _anchor(sample, width)

    def is_row(record: TableRow) -> bool:
        cell = _cell(record, anchor)
        return (is_data(cell) or bool(FAULT.fullmatch(cell))) and (width == 1 or len(record.cells) > 1)

    start = next((index for index, record in enumerate(records) if is_row(record)), 0)
    while start and _is_unanchored_row(records[start - 1], anchor, is_data, start == 1):
        start -= 1
    end = len(records)
    while end > start + 1 and _is_footer(records[end - 1], anchor, is_data):
        end -= 1
    header = _header(records[:start], width)
    titles = header.cells if header else []
    rows: list[TableRow] = []
    skipped = [record for record in records[:start] + records[end:] if record is not header]
    for record in records[start:end]:
        is_aside = record.cells == titles or (record.cells[0].startswith("#") and not is_row(record))
        (skipped if is_aside and not is_missing(record.cells[0]) else rows).append(record)
    if len(rows) == 1:
        raise InputError("The file has only one row of data; put each value on a line of its own.")
    if skipped:
        first = min(skipped)
        notes.append(
            f"Lines that are not data were skipped: {len(skipped)}, "
            f"first line {first.line} ({quoted(' '.join(first.cells).strip())})."
        )
    if blank := records[end - 1].line - records[start].line + 1 - (end - start):
        notes.append(f"Blank lines between rows were skipped, not counted as gaps: {blank}.")
    return _frame(rows, titles, len(titles) or width), delimiter


def _cell(record: TableRow, position: int) -> str:
    return record.cells[position] if position < len(record.cells) else ""


def _is_datum(cell: str) -> bool:
    return is_date(cell) or is_number(cell)


def _anchor(sample: list[TableRow], width: int) -> tuple[int, Callable[[str], bool]]:
    """The column, and the test of its cell, that tell a row of data from other lines."""
    for test in (is_date, is_number):
        for position in range(width):
            if mostly(test, (_cell(record, position) for record in sample if len(record.cells) >= width)):
                return position, test
    raise InputError(NO_NUMBERS)


def _is_unanchored_row(record: TableRow, anchor: int, is_data: Callable[[str], bool], is_first: bool) -> bool:
    """A leading row with a gap or a typo in the anchor, which must not pass for a title."""
    cell = _cell(record, anchor)
    if all(map(is_missing, record.cells)):
        return is_data is is_number  # Among dated rows, it is a row of units or a rule.
    if is_missing(cell):
        return not is_first and any(map(is_number, record.cells))
    if len(record.cells) == 1 and is_data is is_number:
        return not is_first and cell[0].isdigit() and not re.search("[A-Za-z]{2}", cell)
    return cell[0].isdigit() and any(map(is_number, record.cells[anchor + 1 :]))


def _is_footer(record: TableRow, anchor: int, is_data: Callable[[str], bool]) -> bool:
    cell = _cell(record, anchor)
    if is_data(cell):
        return is_data is is_number and SUMMARY.match(record.cells[0]) is not None
    if is_missing(cell):
        return is_data is is_date or len(record.cells) <= anchor or not all(map(is_missing, record.cells))
    return not (cell[0].isdigit() or FAULT.fullmatch(cell))


def _header(above: list[TableRow], width: int) -> TableRow | None:
    """The fullest of the lines above the data, so neither a title nor a row of units."""
    fitting = [record for record in above if len(record.cells) > 1 or width == 1]
    return max(reversed(fitting), key=lambda record: min(width, sum(map(bool, record.cells))), default=None)


def _frame(rows: list[TableRow], titles: list[str], width: int) -> pd.DataFrame:
    for row in rows:
        if row.open_quote:
            raise InputError(f"Line {row.line} opens a quote that it does not close; remove or close it.")
        if any(row.cells[width:]):
            raise InputError(
                f"Line {row.line} has more cells than the table's {width}; remove the extra ones, "
                "or put quotes around numbers that hold a comma."
            )
    columns = {
        name: [_cell(row, position) for row in rows]
        for position, name in enumerate(column_names(titles, width))
    }
    return pd.DataFrame(columns, index=[f"line {row.line}" for row in rows], dtype=str)


def _commas_are_in_numbers(lines: list[str], decimal: str | None) -> bool:
    """Lines like 12,5 under no header with a comma are one column or two: only the user can tell."""
    sample = [line.strip() for line in lines[:SAMPLE_ROWS] if not is_missing(line.strip())]
    start = next((index for index, line in enumerate(sample) if NUMBER.fullmatch(line)), None)
    if start is None or (start and "," in sample[start - 1]):
        return False
    body = sample[start:]
    if not all(NUMBER.fullmatch(line) or "," not in line for line in body):
        return False
    with_commas = [line for line in body if "," in line]
    if decimal == "," or (start and all(re.search(r",\d{3}(\.\d+)?$", line) for line in with_commas)):
        return True
    if start and any(line.lstrip("-").isdigit() for line in body):
        return True
    if decimal is None and with_commas:
        raise AmbiguousInput(
            f"{quoted(with_commas[0])} may be one number or two columns; "
            "choose the decimal mark, ',' for one number or '.' for two columns.",
            "decimal",
            (".", ","),
        )
    return False
