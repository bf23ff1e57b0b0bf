"""Read a column of numbers as people and spreadsheets spell them."""

import re

import numpy as np
import pandas as pd

from flowcore.errors import InputError
from flowcore.inputs.tables import AmbiguousInput, quoted

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "missing"}
    | {"-", "--", "–", "—", ".", "..", "...", ":", "?", "\\n"}
)
# What programs write in place of a result. They are faulty values, not titles or comments.
FAULT = re.compile(r"[+-]?inf(inity)?|#[a-z/0]+[!?]", re.IGNORECASE)
# Applied in order, they leave only digits, signs, an exponent and the two marks.
SPELLINGS = (
    (r'^="(.*)"$', r"\1"),
    ("[\u00a0\u202f\u2009]", " "),
    (" *(?:[$€£¥₹%]|USD|EUR|GBP|CHF) *", ""),
    (r"['’ ]([0-9]{3})\b", r"\1"),
    ("[−–-] *", "-"),
    (r"^\((.+)\)$", r"-\1"),
    (r"^([0-9.,]+)-$", r"-\1"),
)


def _pattern(decimal: str, group: str) -> str:
    whole = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2}})*(?:[{group}][0-9]{{3}})+|[0-9]+"
    return rf"[+-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
NUMBER = re.compile("|".join(PATTERNS.values()))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    for spelling, plain in SPELLINGS:
        cell = re.sub(spelling, plain, cell)
    return NUMBER.fullmatch(cell) is not None


def parse_numbers(cells: pd.Series, decimal: str | None, usual: str | None, notes: list[str]) -> np.ndarray:
    """Values with NaN for missing cells. `usual` is the mark that, if written, needs no question."""
    present = ~cells.str.lower().isin(MISSING).to_numpy()
    written = plain = cells[present]
    if not plain.str.fullmatch(r"-?[0-9.,]+").all():
        for spelling, replacement in SPELLINGS:
            plain = plain.str.replace(spelling, replacement, regex=True)
    fits = {mark: plain.str.fullmatch(PATTERNS[mark]) for mark in ([decimal] if decimal else PATTERNS)}
    mark = max(fits, key=lambda mark: fits[mark].sum())
    if not fits[mark].all():
        row = int(fits[mark].argmin())
        kind = f"a number with {mark!r} as the decimal mark" if is_number(written.iloc[row]) else "a number"
        raise InputError(
            f"{quoted(written.iloc[row])} on {written.index[row]} is not {kind}; "
            "correct it, or leave the cell empty for a gap."
        )
    if len(fits) == 2 and fits[","].all() and fits["."].all():
        doubtful = plain.str.contains("," if usual == "." else "[.,]")
        if doubtful.any():
            row = int(doubtful.argmax())
            raise AmbiguousInput(
                f"The mark in {quoted(written.iloc[row])} on {written.index[row]} may separate decimals or "
                "thousands; choose the decimal mark, '.' or ','.",
                "decimal",
                PATTERNS,
            )
    if written.str.contains("%").any():
        notes.append("Percentages were read as written, so 5% is 5.")
    if written.str.contains("[0-9] [0-9]").any():
        notes.append("Spaces between digits were read as separating thousands, not columns.")
    values = np.full(len(cells), np.nan)
    digits = plain.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    values[present] = [float(number) for number in digits.tolist()]
    return values
