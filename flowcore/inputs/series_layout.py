"""Find the rows of a series in a table, between its titles, header and footers. None with a value is lost."""

import re
from collections.abc import Callable, Iterable
from itertools import zip_longest

import pandas as pd

from flowcore.errors import InputError
from flowcore.inputs.dates import is_calendar_word, is_date
from flowcore.inputs.formats import Table
from flowcore.inputs.numbers import MISSING, NUMBER, is_missing, is_number
from flowcore.inputs.reading import NO, YES, Reading, name_key, quoted
from flowcore.inputs.tables import NO_DELIMITER, SAMPLE_ROWS, TableRow, column_names, find_delimiter

TIME_NAME = re.compile(r"date|datum|fecha|time|zeit|month$|monat$|period|epoch|^(ds|day|t|step|week|tag)$")
YEAR = re.compile(r"(1[7-9]|2[01])\d\d(\.0)?")
# A mistyped number, or what programs write in place of a result. These are faulty values, and not titles.
FAULTY = re.compile(r"(?i)[<>~]? ?-?\d[\d.,]*\w?|[+-]?inf(inity)?|#[a-z/0]+[!?]")
SUMMARY = re.compile(r"(?i)\b((sub)?totals?|sum|summe|gesamt|mean|average|median|count)\b")


def mostly(test: Callable[[str], object], cells: Iterable[str]) -> bool:
    """Whether at least half of the cells that are not missing pass, in an even sample."""
    present = (column := pd.Series(cells, dtype=str))[~column.str.lower().isin(MISSING)]
    results = [bool(test(cell)) for cell in present.iloc[:: len(present) // SAMPLE_ROWS + 1]]
    return any(results) and 2 * sum(results) >= len(results)


def series_delimiter(reading: Reading, lines: list[str], _suffix: str) -> str:
    """Lines like 12,5 under no header with a comma are one column or two: only the user can tell."""
    sample = [line.strip() for line in lines[:SAMPLE_ROWS] if line.strip()]
    paired = [line for line in sample if "," in line]
    if not paired or paired[0][0] == "," or not all(map(NUMBER.fullmatch, paired)):
        return find_delimiter(lines)
    doubt = f"{quoted(paired[0])} may be one number or two columns, as its decimal mark is ',' or '.'"
    is_one = any(map(str.isdigit, sample[1:])) or all(re.search(r",\d{3}(\.\d+)?$", one) for one in paired)
    is_one = is_one and "," not in sample[0]
    return NO_DELIMITER if is_one or reading.choose("decimal", (".", ","), doubt) == "," else ","


def series_frame(table: Table, reading: Reading) -> pd.DataFrame:
    """The data as strings under their column names, and indexed by place, such as "line 7"."""
    names, rows = (table.names, table.rows) if table.names else _header_and_body(table.rows, reading)
    names = column_names(names, len(names) or max(len(row.cells) for row in rows))
    for row in rows:
        if fault := row.fault_under(names):
            raise InputError(f"{table.unit.capitalize()} {row.line} {fault}")
    columns = {name: [row.cell(at) for row in rows] for at, name in enumerate(names)}
    frame = pd.DataFrame(columns, [f"{table.unit} {row.line}" for row in rows], dtype=str)
    across = list(filter(_is_time, names))
    others = frame.drop(columns=across)
    if len(across) < 3 and len(rows) == 1:
        raise InputError("The file has only one row of data; put each value on a line of its own.")
    if len(across) < 3 or any(mostly(_is_time, others[name]) for name in others):
        return frame.loc[:, (frame != "").any()]
    # Time runs across, so each row is a series. What differs between the rows names them.
    titles = [" ".join(row[:2]) for row in others.loc[:, others.nunique() >= min(2, len(rows))].to_numpy()]
    turned = frame[across].T.set_axis(column_names(titles, len(rows)), axis=1)
    return pd.concat([pd.Series(across, across, name="date"), turned], axis=1).rename("column {}".format)


def _is_time(cell: str) -> bool:
    return is_date(cell) or is_calendar_word(cell) or bool(YEAR.fullmatch(cell))


def _header_and_body(rows: list[TableRow], reading: Reading) -> tuple[list[str], list[TableRow]]:
    rows = [row for row in rows if any(row.cells) or len(row.cells) == 1]  # Alone, "" is a gap.
    sample = [row.cells for row in rows[:: len(rows) // SAMPLE_ROWS + 1] if any(map(is_number, row.cells))]
    columns = list(zip_longest(*sample, fillvalue=""))
    numeric = [at for at, cells in enumerate(columns) if mostly(is_number, cells)]
    dated = [at for at, cells in enumerate(columns) if at not in numeric and mostly(is_date, cells)]
    cells = [[row.cell(at) for at in numeric if not is_missing(row.cell(at))] for row in rows]
    values = [[c for c in row if is_number(c) or (FAULTY.fullmatch(c) and not is_date(c))] for row in cells]

    def is_dated(at: int) -> bool:
        return any(is_date(rows[at].cell(position)) for position in dated)

    def has_names(at: int) -> bool:
        return len(cells[at]) >= max(1, 2 * len(values[at])) and not is_dated(at)

    valued = [at for at, found in enumerate(values) if found]
    start = next((at for at in valued if (is_dated(at) if dated else not has_names(at))), None)
    if start is None:
        raise InputError("The file has no column of numbers; put one value in each row, after its date.")
    top = next((at + 1 for at in reversed(range(start)) if has_names(at)), 0)
    header = max(rows[:top], key=_likeness_to_names, default=None)
    first = min(at for at in valued if at >= top)
    # Numbers can be names too: years, or the 0 that pandas gives a column with no name.
    years, below = ([int(c[:4]) for c in row if YEAR.fullmatch(c)] for row in [*values[first:], []][:2])
    is_run = len(years) > 1 + len(below) and max(years) - min(years) == len(years) - 1
    if is_run or not (top or is_dated(first)):
        is_plain = rows[first].cells[:2] != ["", "0"] and len(years) <= len(below)
        doubt = f"The first row holds {quoted(values[first][-1])}, which may be a name or a value"
        if reading.choose("header", (YES, NO), doubt, YES if is_run else NO if is_plain else None) == YES:
            header, top = rows[first], first + 1

    totals = {at for at in valued if SUMMARY.search(f"{rows[at].cells[0]} {rows[at].cells[-1]}")}

    def is_step(at: int) -> bool:
        if values[at]:  # A word that is in many rows names the series, and does not mark a total.
            return at not in totals or is_dated(at) or len(totals) > max(3, len(valued) / 3)
        if dated or (header and rows[at].cells == header.cells) or re.match("#[^N]", rows[at].cells[0]):
            return is_dated(at)
        is_marked = rows[at].cells[-1] or len(columns) == 1  # A footer leaves the other cells empty.
        return first < at and (at < valued[-1] or bool(is_marked and is_missing(rows[at].cells[-1])))

    kept = {at: rows[at] for at in range(top, len(rows)) if is_step(at)} or {first: rows[first]}
    if skipped := [row for at, row in enumerate(rows) if at not in kept and row is not header]:
        shown = f"{len(skipped)}, such as {quoted(' '.join(skipped[-1].cells).strip())}"
        reading.notes.append(f"Titles, totals and rows with no value were skipped: {shown}.")
    is_spaced = len(columns) == 1 and rows[valued[-1]].line - rows[first].line > valued[-1] - first
    reading.note(is_spaced, "Blank lines between rows were skipped, not counted as gaps.")
    names = header.cells if header and (len(header.cells) > 1 or len(columns) == 1) else []  # or a title
    return names, list(kept.values())


def _likeness_to_names(row: TableRow) -> tuple[int, bool, int]:
    """A header has more names than a title or a row of tickers, and stands above its units."""
    count = len({cell for cell in row.cells if not is_missing(cell)})
    return count, bool(TIME_NAME.search(name_key(row.cells[0]))), row.line * (count < 2)
