"""Split delimited text into rows that remember their line, and find columns by name."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from flowcore.errors import InputError
from flowcore.limits import MAX_FILE_BYTES, MAX_TABLE_CELLS, MAX_TABLE_LINES

Option = Literal["column", "date_order", "decimal"]

# The comma is last, as it loses ties: it also occurs inside numbers and sentences.
DELIMITERS = "\t;|,"
DECLARED = re.compile(f'"?sep=([{DELIMITERS}])"?')
SAMPLE_ROWS = 200
# No text holds this, so splitting by it leaves one column.
NO_DELIMITER = "\0"

csv.field_size_limit(MAX_FILE_BYTES)  # One overlong cell must not end the reading of the others.


class AmbiguousInput(InputError):
    """The file can be read in several ways: pass one of `choices` as the argument `option`."""

    def __init__(self, message: str, option: Option, choices: Iterable[str]) -> None:
        super().__init__(message)
        self.option = option
        self.choices = tuple(choices)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (str(self), self.option, self.choices)


class TableRow(NamedTuple):
    line: int
    cells: list[str]
    open_quote: bool = False


def split_lines(text: str) -> list[str]:
    """The limits are checked by counting, as splitting takes many times the memory of the text."""
    if (lines := text.count("\n")) > MAX_TABLE_LINES:
        raise InputError(f"The file is over the limit of {MAX_TABLE_LINES:,} lines; split or shorten it.")
    if any(mark in text and lines + text.count(mark) > MAX_TABLE_CELLS for mark in DELIMITERS):
        raise InputError(f"The table is over the limit of {MAX_TABLE_CELLS:,} cells; keep fewer columns.")
    if NO_DELIMITER in text:
        raise InputError("The file holds null characters, so is not plain text; save it in UTF-8.")
    return text.split("\n")


def find_delimiter(lines: list[str]) -> str:
    """The one that splits the most rows into the same number of cells."""
    if declared := DECLARED.fullmatch(lines[0]):
        return declared[1]
    sample = [line[:10_000] for line in islice(filter(str.strip, lines), SAMPLE_ROWS)]

    def agreement(delimiter: str) -> float:
        widths = Counter(len(record.cells) for record in _quoted_records(sample, delimiter))
        rows = widths.total()
        del widths[1]
        # A title row or a stray line must not hand the file to the decimal commas.
        return max(widths.values(), default=0) / (rows or 1) * (0.8 if delimiter == "," else 1)

    best = max(DELIMITERS, key=agreement)
    return best if agreement(best) > 0.25 else NO_DELIMITER


def split_records(lines: list[str], delimiter: str) -> list[TableRow]:
    """The rows that are not blank lines, with their cells stripped."""
    if delimiter == "\t" and _quotes_are_text(lines):
        records = [_unquoted(number, line, "\t") for number, line in enumerate(lines, 1) if line.strip()]
    else:
        records = list(_quoted_records(lines, delimiter))
    return records[1:] if DECLARED.fullmatch(lines[0]) else records


def column_names(header: Sequence[str], width: int) -> list[str]:
    """Distinct names for `width` columns; those without one are called by their position."""
    names: dict[str, None] = {}
    for position in range(width):
        name = " ".join(header[position].split()) if position < len(header) else ""
        name = name or f"column {position + 1}"
        names[f"{name} (column {position + 1})" if name in names else name] = None
    return list(names)


def name_key(name: str) -> str:
    """What is left of a column's name without letter case, spaces and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def find_column(wanted: str, names: Sequence[str], choices: Sequence[str]) -> str:
    matches = [wanted] if wanted in names else [name for name in names if name_key(name) == name_key(wanted)]
    if len(matches) != 1:
        raise choose_column(f"No single column is named {quoted(wanted)}", matches or choices or names)
    return matches[0]


def choose_column(cause: str, choices: Sequence[str]) -> AmbiguousInput:
    listed = ", ".join(map(quoted, choices[:12])) + (", …" if len(choices) > 12 else "")
    return AmbiguousInput(f"{cause}; choose the column from {listed}.", "column", choices)


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:40] + "…")


def _unquoted(number: int, line: str, delimiter: str) -> TableRow:
    return TableRow(number, [cell.strip() for cell in line.split(delimiter)])


def _quoted_records(lines: list[str], delimiter: str) -> Iterator[TableRow]:
    """Rows by the rules of CSV. A row that breaks them is split as it stands, so that it spoils no other."""
    position = searched = 0
    while position < len(lines):
        start = position
        # Lines that an open quote ran over are read singly, or each could run over all the rest again.
        end = start + 1 if start < searched else len(lines)
        rest = (lines[index].rstrip(" ") + "\n" for index in range(start, end))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if lines[position].strip():
                    yield TableRow(position + 1, [cell.strip() for cell in cells])
                position = start + reader.line_num
        except csv.Error:
            searched = max(searched, start + reader.line_num - 1)
            line = lines[position]
            position += 1
            yield _unquoted(position, line, delimiter)._replace(open_quote=line.count('"') % 2 == 1)


def _quotes_are_text(lines: list[str]) -> bool:
    """Spreadsheets quote the cells of a tab-separated file as in CSV; research data sets do not."""
    if not any('"' in line for line in lines):
        return True
    text = "\n".join(lines)
    quoted_cell = re.compile(r'(?<![^\t\n]) *"(?:[^"]|"")*+" *(?![^\t\n])')
    if '"' in quoted_cell.sub("", text):
        return True
    # Two unmatched quotes, rows apart, would pass for one cell.
    return any("\n" in cell and "\t" in cell for cell in quoted_cell.findall(text))
