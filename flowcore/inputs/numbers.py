"""Read a column of numbers as people and spreadsheets spell them."""

import re
import unicodedata

import numpy as np
import pandas as pd

from flowcore.errors import InputError
from flowcore.inputs.reading import Reading, quoted

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "missing", "\\n"}
MISSING |= {"-", "--", "–", "—", ".", "..", "...", ":", "?"}
# Instruments and statistics offices write these where they have no reading.
GAP_CODES = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -99999, 999.9, 9999, 9999.9, 99999)
SIGNS = "".join(sign for sign in map(chr, range(0x10000)) if unicodedata.category(sign) == "Sc")
CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|AUD|CAD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|KRW|kr|zł|Kč|Ft|lei|Rs|Fr|руб|円|元"
UNIT = rf" *(?:[A-Z]{{0,2}}[{SIGNS}]|%|°[CF]?|(?:{CODES})\.?) *"
FOOTNOTE = r" *(?:[*†]+|[(\[][A-Za-z. ]+[)\]])$"
# Applied in order, they leave only digits, signs, an exponent and the two marks.
SPELLINGS = (
    (r'^="(.*)"$', r"\1"),
    ("[\u00a0\u202f\u2009]", " "),
    (f"^{UNIT}[-–]$|^[-–]{UNIT}$", "0"),  # as accountants write it
    (f"{UNIT}|{FOOTNOTE}", ""),
    (r"['’ ]([0-9]{3})\b", r"\1"),
    ("[−–-] *", "-"),
    (r"^\((.+)\)$|^([0-9.,]+)-$", r"-\1\2"),
)
WHOLE = "[1-9][0-9]{0,2}(?:[G][0-9]{2})*(?:[G][0-9]{3})+|[0-9]+"
PATTERN = f"[+-]?(?:(?:{WHOLE})(?:[D][0-9]*)?|[D][0-9]+)(?:[eE][+-]?[0-9]+)?"
PATTERNS = {mark: PATTERN.replace("D", mark).replace("G", group) for mark, group in (".,", ",.")}
NUMBER = re.compile("|".join(PATTERNS.values()))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    return len(cell) < 99 and NUMBER.fullmatch(_plain(cell)) is not None


def parse_numbers(cells: pd.Series, reading: Reading, has_points: bool) -> np.ndarray:
    """Values with NaN for missing cells. With `has_points`, 1.234 is a fraction and needs no question."""
    present = ~cells.str.lower().isin(MISSING).to_numpy()
    written, values = cells[present], np.full(len(cells), np.nan)
    plain = written.map(_plain).astype(str)
    fits = {mark: plain.str.fullmatch(pattern) for mark, pattern in PATTERNS.items()}
    mark = reading.named("decimal", list(PATTERNS)) or max(fits, key=lambda mark: fits[mark].sum())
    for place, cell in written[~fits[mark]].items():
        kind = "a number" + f" with {mark!r} as the decimal mark" * is_number(cell)
        raise InputError(f"{quoted(cell)} on {place} is not {kind}; correct it, or empty it for a gap.")
    doubtful = written[plain.str.contains("," if has_points else "[.,]")]
    if len(doubtful) and fits[","].all() and fits["."].all():
        doubt = f"The mark in {quoted(doubtful.iloc[0])} may separate decimals or thousands"
        mark = reading.choose("decimal", list(PATTERNS), doubt)
    reading.note(written.str.contains("%").any(), "Percentages were read as written, so 5% is 5.")
    values[present] = list(map(float, plain.str.replace(".,".replace(mark, ""), "").str.replace(",", ".")))
    for code in np.intersect1d(values, GAP_CODES):
        rest = values[present & ~np.isin(values, GAP_CODES) & np.isfinite(values)]
        is_far = len(rest) and not rest.min() - np.ptp(rest) < code < rest.max() + 3 * np.ptp(rest)
        doubt = f"{code:g} lies far from the other values, and often stands for a gap"
        if is_far and reading.choose("gap_code", ("gap", "value"), doubt) == "gap":
            values[values == code] = np.nan
    return values


def _plain(cell: str) -> str:
    for spelling, plain in () if NUMBER.fullmatch(cell) else SPELLINGS:
        cell = re.sub(spelling, plain, cell)
    return cell
