"""Tell which columns of a table give the time, and which the values."""

import re

import numpy as np
import pandas as pd

from flowcore.errors import InputError
from flowcore.inputs.dates import MONTHS, is_clock, is_date, parse_dates
from flowcore.inputs.grid import DAY
from flowcore.inputs.numbers import MISSING, is_number
from flowcore.inputs.series_layout import mostly
from flowcore.inputs.tables import SAMPLE_ROWS, choose_column, find_column, name_key, quoted

TIME_NAME = re.compile(r"date|datum|fecha|time|zeit|month|period|epoch|^ds$|^day$")
YEAR_NAME = re.compile(r"years?|yr|jahr|année|annee|año|ano|anno")
COUNTER_NAME = re.compile(
    r"column\d+|unnamed:0|index|id|no\.?|nr|#|row|[tnx]|step|time|day|week|month|period"
)
YEAR_IN_TEXT = r"\b(?:19|20)[0-9]{2}\b"
PARTS = ("month", "day", "hour", "minute")
SPREADSHEET_DAY_ZERO = "1899-12-30"


def split_columns(
    table: pd.DataFrame, column: str | None, date_order: str | None, notes: list[str]
) -> tuple[pd.Series, pd.DatetimeIndex | None]:
    """The cells of the value column, and their times if the table has any."""
    names = list(table.columns)
    numeric = [name for name in names if mostly(is_number, _sample(table[name]))]
    chosen = None if column is None else find_column(column, names, numeric)
    others = [name for name in names if name != chosen] if len(names) > 1 else []
    dates, used = _date_cells(table[others], numeric, notes)
    candidates = [name for name in numeric if name not in used]
    if (direction := _counts_rows(table[names[0]])) and names[0] in others and len(candidates) > 1:
        candidates = [name for name in candidates if name != names[0]]
        used.append(names[0])
        if direction < 0 and dates is None:
            notes.append(f"The rows were reversed, as {quoted(names[0])} counts down.")
            table = table[::-1]
    if chosen is None:
        if not candidates:
            raise InputError("The table has no column of numbers besides its dates; add one with the values.")
        if len(candidates) > 1:
            raise choose_column("Several columns hold numbers", candidates)
        chosen = candidates[0]
    if dates is None:
        if _clock_runs_back(table):
            notes.append(f"The rows were reversed, as {quoted(names[0])} counts down.")
            table = table[::-1]
        if len(names) > 1 and not used:
            notes.append("No column holds dates, so the rows are taken as even steps, oldest first.")
        return table[chosen], None
    return table[chosen], parse_dates(dates, date_order, notes)


def _sample(cells: pd.Series) -> list[str]:
    present = cells[~cells.str.lower().isin(MISSING)]
    return present.iloc[:: len(present) // SAMPLE_ROWS + 1].tolist()


def _is_year(cell: str) -> bool:
    return re.fullmatch(r"\d{4}(\.0)?", cell) is not None


def _clock_runs_back(table: pd.DataFrame) -> bool:
    """Whether times of day without dates, as loggers write them, come newest first."""
    clocks = table.iloc[:, 0]
    if not all(is_clock(cell) and int(re.findall(r"\d+", cell)[0]) < 24 for cell in clocks):  # Or mm:ss.
        return False
    steps = pd.Series(parse_dates("2000-01-01 " + clocks, None, [])).diff() % DAY  # Past midnight too.
    return steps.median() > DAY / 2


def _counts_rows(cells: pd.Series) -> int:
    """1 or -1 if the column only numbers the rows, upwards or downwards, and else 0."""
    if not (COUNTER_NAME.fullmatch(name_key(cells.name)) and cells.str.fullmatch("[0-9]{1,9}").all()):
        return 0
    steps = set(np.diff(cells.astype(int)).tolist())
    return steps.pop() if steps in ({1}, {-1}) else 0


def _date_cells(
    table: pd.DataFrame, numeric: list[str], notes: list[str]
) -> tuple[pd.Series | None, list[str]]:
    """The times as text, and the columns that they came from."""
    dated = [name for name in table if mostly(is_date, _sample(table[name]))]
    if dated:
        # A column such as the day of the export is the same in every row.
        name = max(dated, key=lambda name: table[name].nunique())
        if len(dated) > 1:
            notes.append(f"The times are those of the column {quoted(name)}.")
        return _with_clock(table, table[name], dated)
    keys = {name_key(name): name for name in table}
    for position, (key, name) in enumerate(keys.items()):
        cells = table[name]
        if name not in numeric:
            # Ignoring dates that cannot be read could leave the rows reversed.
            named = TIME_NAME.search(key) and cells.str.contains("[0-9]{4}").any()
            if named or (position == 0 and cells.is_unique and cells.str.contains(YEAR_IN_TEXT).all()):
                return cells, [name]
        elif YEAR_NAME.fullmatch(key) and mostly(_is_year, _sample(cells)):
            return _from_parts(table, keys, name)
        elif len(numeric) > 1 and (TIME_NAME.search(key) or position == 0):
            dates = _from_numbers(cells, named=TIME_NAME.search(key) is not None, notes=notes)
            if dates is not None:
                return _with_clock(table, dates, [name])
    return None, []


def _with_clock(table: pd.DataFrame, dates: pd.Series, used: list[str]) -> tuple[pd.Series, list[str]]:
    """Add the time of day, where several rows share a date and a column of its own tells them apart."""
    if dates.duplicated().any():
        for name in table:
            if mostly(is_clock, _sample(table[name])):
                return dates + " " + table[name], [*used, name]
            if name_key(name) == "hour":
                return dates + " " + table[name] + ":00", [*used, name]
    return dates, used


def _from_parts(table: pd.DataFrame, keys: dict[str, str], year: str) -> tuple[pd.Series, list[str]]:
    years = table[year].str.removesuffix(".0")
    if "quarter" in keys and "month" not in keys:
        return years + "Q" + table[keys["quarter"]].str.lstrip("Qq"), [year, keys["quarter"]]
    if "month" not in keys:
        return years, [year]
    month, day, hour, minute = (table[keys[part]] if part in keys else None for part in PARTS)
    assert month is not None
    dates = years + "-" + month.map(lambda cell: str(MONTHS.get(cell.lower(), cell)))
    if day is not None:
        dates += "-" + day
        if hour is not None:
            dates += " " + hour + ":" + ("00" if minute is None else minute.str.zfill(2))
    return dates, [year, *(keys[part] for part in PARTS if part in keys)]


def _from_numbers(cells: pd.Series, named: bool, notes: list[str]) -> pd.Series | None:
    """Dates written as plain numbers. Without a name that says so, they must be in order."""
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    ordered = numbers.is_unique and (numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing)
    if not (named or ordered):
        return None
    compact = cells.str.fullmatch("(1[7-9]|2[01])[0-9]{2}((0[1-9]|1[0-2])([0-3][0-9])?)?").all()
    if compact and (named or len(cells.iloc[0]) > 4 or numbers.diff().abs().median() in (1, 5, 10)):
        notes.append(f"The numbers in {quoted(cells.name)} were read as dates.")
        return cells
    for low, high, unit, origin, kind in (
        (10_000, 80_000, "D", SPREADSHEET_DAY_ZERO, "a spreadsheet's day numbers"),
        (3e8, 4e9, "s", "unix", "Unix seconds, in UTC"),
        (3e11, 4e12, "ms", "unix", "Unix milliseconds, in UTC"),
    ):
        if named and numbers.between(low, high).all():
            notes.append(f"The numbers in {quoted(cells.name)} were read as {kind}.")
            times = pd.to_datetime(numbers, unit=unit, origin=origin)
            return times.dt.round("s" if unit == "D" else "ms").astype(str)
    return None
