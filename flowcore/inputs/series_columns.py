"""Tell which columns of a table give the time, which the values, and which part it into several series."""

import re

import pandas as pd

from flowcore.errors import InputError
from flowcore.inputs.dates import is_calendar_word, is_clock, is_date
from flowcore.inputs.numbers import is_number
from flowcore.inputs.reading import Reading, name_key, quoted
from flowcore.inputs.series_layout import TIME_NAME, YEAR, mostly

YEAR_NAME = re.compile(r"(fiscal)?years?|yr|fy|jahr|année|annee|año|ano|anno")
COUNTER_NAME = re.compile(r"column\d+|unnamed:0|index|id|no\.?|nr|#|row|[nx]")
ID_NAME = re.compile(r"(unique|item|series|store|product|sensor|station)?id|ticker|store|dept|sku|country")
# By column name, what stands before each part of a date that is spread over columns.
PARTS = {"month": "-", "monat": "-", "quarter": " Q", "week": " W", "period": " P", "day": "-"}
# A spreadsheet's day numbers, and Unix seconds and milliseconds.
EPOCHS = (1e4, 8e4, "D", "1899-12-30"), (3e8, 4e9, "s", "unix"), (1e10, 4e12, "ms", "unix")
ALL_ROWS = "all rows"


def split_columns(table: pd.DataFrame, reading: Reading) -> tuple[pd.Series, pd.Series | None]:
    """The cells of one series' values, and the labels of their rows if the table has any."""
    wanted = reading.named("column", list(table))
    numeric = [name for name in table if name == wanted or mostly(is_number, table[name])]
    labels, used = _labels(table.drop(columns=wanted or []), numeric)
    if not (values := [name for name in numeric if name not in used]):
        raise InputError("The table has no column of numbers besides its dates; add one with the values.")
    values = [name for name in values if name == wanted or not ID_NAME.fullmatch(name_key(name))] or values
    chosen = reading.choose("column", values, "Several columns hold numbers")
    spare = table.drop(columns=[*values, *used])
    if ids := [name for name in spare if _parts_rows(spare[name], labels)]:
        joined = spare[ids[0]].str.cat([spare[name] for name in ids[1:]], " / ") if ids[1:] else spare[ids[0]]
        doubt = f"The column {quoted(ids[0])} splits the rows into several series"
        if (one := reading.choose("series_id", [*joined.unique(), ALL_ROWS], doubt)) != ALL_ROWS:
            table = table[joined == one]
    # Words that cannot be read may still be times.
    words = [table[name] for name in spare if name not in numeric and 2 * table[name].nunique() > len(table)]
    labels = words[0] if words and (labels is None or _numbers_the_rows(labels)) else labels
    return table[chosen], None if labels is None else labels[table.index]


def _parts_rows(cells: pd.Series, labels: pd.Series | None) -> bool:
    """Whether a column has an id's name, keeps its rows in blocks, or tells equal times apart."""
    if not 1 < cells.nunique() <= len(cells) / 2 or not all(cells):
        return False
    is_id = ID_NAME.fullmatch(name_key(str(cells.name))) or (cells != cells.shift()).sum() == cells.nunique()
    return bool(is_id) or labels is None or (labels + "\n" + cells).nunique() > labels.nunique()


def _labels(table: pd.DataFrame, numeric: list[str]) -> tuple[pd.Series | None, list[str]]:
    """Each row's time as text, and the columns that say when rather than how much."""
    keys = {name_key(name): table[name] for name in table}
    texts = [table[name] for name in table if name not in numeric]
    years = [cells for key, cells in keys.items() if YEAR_NAME.fullmatch(key) and mostly(YEAR.match, cells)]
    parts = {key: keys[key] for key in (*PARTS, "hour", "minute") if key in keys}
    clocks = [cells for cells in texts if mostly(is_clock, cells) and cells.nunique() > 1]
    if "hour" in parts and not clocks:
        clocks = [parts["hour"] + ":" + (parts["minute"].str.zfill(2) if "minute" in parts else "00")]
    # A column such as the day of the export is the same in every row.
    dated = [cells for cells in texts if mostly(is_date, cells) and (clocks or cells.nunique() > 1)]
    if years and not dated:
        date = years[0].replace("", None).ffill().fillna("").str.removesuffix(".0")  # as under merged cells
        for key in [key for key in PARTS if key in parts and (key != "quarter" or "month" not in parts)]:
            date += parts[key].where(parts[key].str.isdigit(), "").str.replace(r"^\b", PARTS[key], regex=True)
            date += (" " + parts[key]).where(~parts[key].str.isdigit(), "")
        dated = [date.rename(None) if parts else date]
    # Beside dates, a column called "time" holds values.
    maybe = [name for name in table.columns[: 1 if dated else None] if name in numeric and len(numeric) > 1]
    counters = [one for name in maybe if (one := _counter(table[name], name == table.columns[0])) is not None]
    words = [cells for cells in texts if mostly(is_calendar_word, cells)]
    found = [*sorted(dated, key=lambda cells: -cells.nunique()), *counters[::-1], *clocks, *words]
    found.sort(key=_numbers_the_rows)
    used = [one.name for one in (*found, *years, *(parts.values() if dated else ())) if one.name in table]
    if found and clocks and is_date(found[0].iloc[0]) and found[0].duplicated().any():
        return (found[0] + " " + clocks[0]).rename(found[0].name), used
    return next(iter(found), None), used


def _numbers_the_rows(cells: pd.Series) -> bool:
    return bool(COUNTER_NAME.fullmatch(name_key(str(cells.name)))) and cells.iloc[0] in ("0", "1")


def _counter(cells: pd.Series, is_first: bool) -> pd.Series | None:
    """A column of numbers that counts the rows or dates them, as text. None if it holds values."""
    numbers, key = pd.to_numeric(cells.str.replace(",", "."), errors="coerce"), name_key(str(cells.name))
    steps, is_named = numbers.drop_duplicates().diff()[1:], bool(TIME_NAME.search(key))
    is_ordered = len(steps) and ((steps > 0).all() or (steps < 0).all())
    if not (TIME_NAME.fullmatch(key) or (is_ordered and (is_named or is_first))):
        return None
    if cells.str.fullmatch(f"{YEAR.pattern}((0[1-9]|1[0-2])([0-3][0-9])?)?").all():
        return cells if is_named or len(cells.iloc[0]) > 4 or abs(steps.median()) in (1, 5, 10) else None
    for low, high, unit, origin in EPOCHS[0 if is_named else 2 if key == "index" else 3 :]:
        if low <= numbers.abs().median() <= numbers.abs().max() <= high:
            times = pd.to_datetime(numbers, unit=unit, origin=origin)
            return times.dt.round("s" if unit == "D" else "ms").astype(str).fillna("")
    return cells if is_named or (COUNTER_NAME.fullmatch(key) and set(steps.abs()) == {1}) else None
