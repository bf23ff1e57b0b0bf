"""Find the columns and the header of a table of texts, whose sentences are full of commas."""

import re
from collections.abc import Sequence

from flowcore.inputs import tables
from flowcore.inputs.dates import is_date
from flowcore.inputs.formats import TABLE_SUFFIXES, Table
from flowcore.inputs.numbers import is_missing, is_number
from flowcore.inputs.reading import NO, YES, Reading, name_key, quoted
from flowcore.inputs.tables import TableRow

MAX_TITLE_ROWS = 10


def is_prose(cells: Sequence[str]) -> bool:
    """Most have three words, or a few characters of Chinese, Japanese or Thai, which have no spaces."""
    word = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|(?<!\S)\W*[^\W\d_]")
    wordy = [len(word.findall(cell[:200])) > 2 for cell in cells if cell]
    return any(wordy) and 2 * sum(wordy) >= len(wordy)


def delimiter(known: set[str], lines: list[str], suffix: str) -> str:
    """A header with a `known` name is the best evidence. Without one, a text file is read by lines."""
    filled = [line.strip(" ") for line in lines[: tables.SAMPLE_ROWS] if line.strip()]
    for at, line in enumerate(filled[:MAX_TITLE_ROWS]):
        counts = {mark: sum(mark in one for one in filled[at:]) for mark in tables.DELIMITERS if mark in line}
        shared = [mark for mark, count in counts.items() if 2 * count >= len(filled) - at]
        for mark in [tables.NO_DELIMITER] * (at == 0) + shared:
            cells = [cell.strip(' "') for cell in line.split(mark)]
            is_typed = suffix not in TABLE_SUFFIXES and f"{mark} " in line  # like a sentence
            if known.issuperset(map(name_key, cells)) if is_typed else _are_names(cells, known):
                return mark
    if (mark := tables.find_delimiter(lines)) == "\t" and all("\t" in line.strip() for line in filled):
        return mark
    # Programs put no space after a delimiter, but sentences do after a comma or a semicolon.
    written = rf'(?m){mark}(?![ \d])|^\d+{mark}|{mark} ?\d+$|"{mark}'
    is_split = mark not in ",;" or re.search(written, "\n".join(filled))
    return tables.WHOLE_LINES if suffix not in TABLE_SUFFIXES else mark if is_split else tables.NO_DELIMITER


def header_and_body(table: Table, known: set[str], reading: Reading) -> tuple[list[str], list[TableRow]]:
    if table.names is not None:
        return tables.column_names(table.names, len(table.names)), table.rows
    if not (rows := [row for row in table.rows if any(row.cells)]):
        return [], []
    counts = [sum(map(bool, row.cells)) for row in rows[:MAX_TITLE_ROWS]]
    # A title fills fewer cells than the header below it.
    tops = [at for at, count in enumerate(counts) if max(counts[:at], default=0) < count]
    named = [at for at in range(len(counts)) if _are_names(rows[at].cells, known)]
    at = [*named, *(at for at in tops if counts[at] > 1), 0][0]
    top = {position: cell for position, cell in enumerate(rows[at].cells) if cell}
    sample = [row for row in rows[at + 1 : tables.SAMPLE_ROWS] if row.cells != rows[at].cells]
    below = {i: [row.cell(i) for row in sample if row.cell(i)] for i in top}
    usual: str | None = None
    if table.delimiter == tables.WHOLE_LINES:
        usual = NO
    elif named:  # A label such as "question" may look like a name.
        is_placed = at in tops or (at == 1 and rows[1].line > rows[0].line + 1)
        usual = YES if is_placed and not any(top[i] in below[i] or is_number(top[i]) for i in top) else None
    elif any(below[i] and all(map(_is_figure, below[i])) and not _is_figure(top[i]) for i in top):
        usual = YES
    elif any(_is_data(top[i], below[i], len(top)) for i in top):
        usual = NO
    doubt = f"The {'row' if at else 'first row'}, {quoted(' | '.join(top.values()))}, may be names or data"
    if reading.choose("header", (YES, NO), doubt, usual) == NO:
        widths = [len(row.cells) for row in rows[: tables.SAMPLE_ROWS]]
        return tables.column_names([], max(widths, key=widths.count if table.delimiter else None)), rows
    reading.note(at, f"The title above the header was skipped: {quoted(' '.join(rows[0].cells).strip())}.")
    return tables.column_names(rows[at].cells, len(rows[at].cells)), rows[at + 1 :]


def _is_figure(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or is_missing(cell)


def _is_data(cell: str, below: list[str], columns: int) -> bool:
    is_like_the_rest = cell in below or (columns == 1 and is_prose([cell]) >= is_prose(below))
    return is_like_the_rest or is_number(cell) or len(cell.split()) > 4 or cell.endswith((".", "!", "。"))


def _are_names(cells: list[str], known: set[str]) -> bool:
    """A survey's long question may be a name, but "Content, pace and acting are good." holds none."""
    is_sentence = re.search(r"(?m) \w+\.$|[!。]$", "\n".join(cells))
    return not (is_sentence or known.isdisjoint(map(name_key, cells)))
