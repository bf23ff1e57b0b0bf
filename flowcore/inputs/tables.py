"""Split delimited text into rows that remember their line."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from flowcore.limits import MAX_FILE_BYTES

# The comma is last, as it loses ties: it also occurs inside numbers and sentences.
DELIMITERS = "\t;|,"
DECLARED = re.compile(f'"?sep=([{DELIMITERS}])"?')
SAMPLE_ROWS = 200
# No text holds the first, so splitting by it leaves one column. The second also leaves quotes alone.
NO_DELIMITER, WHOLE_LINES = "\0", "\n"
OPEN_QUOTE = "opens a quote that it does not close; close it, or write it as two quotes."

csv.field_size_limit(MAX_FILE_BYTES)  # One overlong cell must not end the reading of the others.


class TableRow(NamedTuple):
    line: int
    cells: list[str]
    fault: str = ""
    """The end of a sentence about the row."""

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""

    def fault_under(self, names: Sequence[str]) -> str:
        extra = f"has more cells than the table's {len(names)}; put quotes around a cell that holds a comma."
        return self.fault or extra * any(self.cells[len(names) :])


def find_delimiter(lines: list[str]) -> str:
    """The one that splits the most rows into the same number of cells."""
    if declared := DECLARED.fullmatch(lines[0]):
        return declared[1]
    sample = [line[:10_000] for line in islice(filter(str.strip, lines), SAMPLE_ROWS)]

    def agreement(delimiter: str) -> float:
        widths = Counter(len(row.cells) for row in _quoted_rows(sample, delimiter))
        commonest = max((count for width, count in widths.items() if width > 1), default=0)
        # A title row or a stray line must not hand the file to the decimal commas.
        return commonest / (widths.total() or 1) * (0.8 if delimiter == "," else 1)

    best = max(DELIMITERS, key=agreement)
    return best if agreement(best) > 0.25 else NO_DELIMITER


def split_rows(lines: list[str], delimiter: str) -> list[TableRow]:
    """The rows that are not blank lines, with their cells stripped."""
    if delimiter == WHOLE_LINES or (delimiter == "\t" and _quotes_are_text("\n".join(lines))):
        rows = [_unquoted(number, line, delimiter) for number, line in enumerate(lines, 1) if line.strip()]
    else:
        rows = list(_quoted_rows(lines, delimiter))
    return rows[1:] if DECLARED.fullmatch(lines[0]) else rows


def column_names(header: Sequence[str], width: int) -> list[str]:
    """Distinct names for `width` columns; those without one are called by their position."""
    names: dict[str, None] = {}
    for number, cell in zip(range(1, width + 1), [*header, *[""] * width], strict=False):
        name = " ".join(cell.split()) or f"column {number}"
        names[f"{name} (column {number})" if name in names else name] = None
    return list(names)


def _unquoted(number: int, line: str, delimiter: str, fault: str = "") -> TableRow:
    return TableRow(number, [cell.strip() for cell in line.split(delimiter)], fault)


def _quoted_rows(lines: list[str], delimiter: str) -> Iterator[TableRow]:
    """Rows by the rules of CSV. A row that breaks them is split as it stands, so that it spoils no other."""
    position = searched = 0
    while (start := position) < len(lines):
        # Lines that an open quote ran over are read singly, or each could run over all the rest again.
        end = start + 1 if start < searched else len(lines)
        rest = (lines[at].rstrip(" ") + "\n" for at in range(start, end))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if lines[position].strip():
                    yield TableRow(position + 1, [cell.strip() for cell in cells])
                position = start + reader.line_num
        except csv.Error:
            searched, line = max(searched, start + reader.line_num - 1), lines[position]
            is_open = line.count('"') % 2 and delimiter != NO_DELIMITER
            yield _unquoted(position := position + 1, line, delimiter, OPEN_QUOTE * is_open)


def _quotes_are_text(text: str) -> bool:
    """Spreadsheets quote the cells of a tab-separated file as in CSV; research data sets do not."""
    cell = re.compile(r'(?<![^\t\n]) *"(?:[^"]|"")*+" *(?![^\t\n])')
    # Two unmatched quotes, rows apart, would pass for one cell.
    return '"' in cell.sub("", text) or any("\n" in one and "\t" in one for one in cell.findall(text))
