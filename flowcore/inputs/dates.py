"""Read a column of dates, by respelling each in ISO 8601 under one order of day and month."""

import re
from functools import lru_cache

import pandas as pd

from flowcore.errors import InputError
from flowcore.inputs.grid import regular
from flowcore.inputs.tables import AmbiguousInput, quoted

ORDERS = {"dmy": "day first", "mdy": "month first"}
FIRST_SHORT_YEAR = 1940
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTHS = {name[:length]: month for month, name in enumerate(MONTH_NAMES, 1) for length in (3, 4, None)}
CLOCK = re.compile(
    r"(?:^|[t\s,]+(?:at )?)(\d{1,2})(?::(\d\d)(:\d\d(?:[.,]\d+)?)?|(?= ?[ap]m))\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt)?\s*([+-]\d\d(?::?\d\d)?)?$"
)
FILLER = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b")
ISO_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?)?"
ZONE = r"(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)$"


def is_date(cell: str) -> bool:
    """Whether it has the form of a date. A bare number has not, though it may be a year."""
    return not cell.isdigit() and _respell(cell, "dmy") is not None


def is_clock(cell: str) -> bool:
    return CLOCK.match(cell.lower()) is not None


def parse_dates(cells: pd.Series, order: str | None, notes: list[str]) -> pd.DatetimeIndex:
    """Times without a zone. The index of `cells` names each row for messages."""
    if cells.str.fullmatch(ISO_DAY).all():
        spellings = {"dmy": cells}
    else:
        spellings = {key: _respell_all(cells, key) for key in ([order] if order else ORDERS)}
    readings = {key: _to_times(spelled) for key, spelled in spellings.items()}
    best = min(readings, key=lambda key: readings[key].isna().sum())
    if readings[best].hasnans:
        row = int(readings[best].isna().argmax())
        depends = _respell(cells.iloc[row], "dmy") != _respell(cells.iloc[row], "mdy")
        raise InputError(
            f"{quoted(cells.iloc[row])} on {cells.index[row]} is not a date"
            f"{f' with the {ORDERS[best]}' if depends else ''}; "
            "write it like 2024-01-31, or remove the column."
        )
    if len(readings) == 2 and not readings["mdy"].hasnans and not readings["mdy"].equals(readings[best]):
        best = _only_even_order(cells, readings)
        notes.append(f"Dates were read {ORDERS[best]}, as only that gives even steps.")
    if spellings[best].iloc[0][:4] not in cells.iloc[0]:
        _check_short_years(cells, readings[best], order)
        notes.append(f"Two-digit years were read as {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}.")
    return _drop_zone(spellings[best], readings[best], notes)


def _to_times(spelled: pd.Series) -> pd.DatetimeIndex:
    times = pd.to_datetime(spelled, format="ISO8601", errors="coerce", utc=True)
    return pd.DatetimeIndex(times).tz_localize(None)


def _drop_zone(spelled: pd.Series, utc: pd.DatetimeIndex, notes: list[str]) -> pd.DatetimeIndex:
    if not spelled.str.contains(":.*" + ZONE).any():
        return utc
    local = _to_times(spelled.str.replace(r"(:[0-9.]+)" + ZONE, r"\1", regex=True))
    # Across a change to summer time, days are even on the local clock, but hours only in UTC.
    if (local - utc).nunique() == 1 or (local - local.normalize()).nunique() == 1:
        notes.append("Times are as written, without their time zone.")
        return local
    notes.append("Times were converted to UTC, as their offsets differ.")
    return utc


def _only_even_order(cells: pd.Series, readings: dict[str, pd.DatetimeIndex]) -> str:
    def is_even(times: pd.DatetimeIndex) -> bool:
        times = times.unique()
        try:
            grid, _ = regular(times, times.year.to_numpy(), times, [])
        except InputError:
            return False
        return len(grid) == len(times) and bool(times.isin(grid).all())

    # With twelve days or fewer, a gap or two can make the wrong order look even by chance.
    even = [key for key, times in readings.items() if times.normalize().nunique() > 12 and is_even(times)]
    if len(even) == 1:
        return even[0]
    row = int((readings["dmy"] != readings["mdy"]).argmax())
    raise AmbiguousInput(
        f"{quoted(cells.iloc[row])} on {cells.index[row]} may have the day or the month first; "
        "choose the date order, dmy or mdy.",
        "date_order",
        ORDERS,
    )


def _check_short_years(cells: pd.Series, times: pd.DatetimeIndex, order: str | None) -> None:
    """Days written as 24-01-05, 24-01-06 would otherwise pass for 24 January of successive years."""
    if order is None and not (times.is_month_start.all() or times.is_month_end.all()):
        year_first = _to_times(_respell_all(cells, "ymd"))
        if not year_first.hasnans and year_first.max() - year_first.min() < times.max() - times.min():
            raise InputError(
                f"{quoted(cells.iloc[0])} on {cells.index[0]} may start or end with the year; "
                "write the years with four digits."
            )


def _respell_all(cells: pd.Series, order: str) -> pd.Series:
    return pd.Series([_respell(cell, order) or "" for cell in cells.tolist()], dtype=str)


def _respell(cell: str, order: str) -> str | None:
    cell, time = cell.lower(), ""
    if len(cell) > 60:
        return None
    if clock := CLOCK.search(cell):
        hour, minute, second, half, utc, offset = clock.groups("")
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        time = f"T{hours:02}:{minute or '00'}{second.replace(',', '.')}{offset or ('Z' if utc else '')}"
        cell = cell[: clock.start()]
    day = _respell_day(cell, order)
    return day and day + time


@lru_cache(maxsize=1024)
def _respell_day(text: str, order: str) -> str | None:
    if re.fullmatch(r"\d{4}(\d\d){0,2}", text):
        return f"{text[:4]}-{text[4:6] or '01'}-{text[6:] or '01'}"
    if week := re.fullmatch(r"(\d{4})-?w(\d\d)", text):
        monday = pd.to_datetime(f"{week[1]} {week[2]} 1", format="%G %V %u", errors="coerce")
        return str(monday)[:10]
    numbers = re.findall(r"\d+", text)
    words = re.findall(r"[a-z]+", FILLER.sub("", text))
    if len(numbers) == 2 and words in ([], ["m"], ["q"]):
        year, period = sorted(numbers, key=len, reverse=True)
        # 2024.5 and 1,2024 are numbers.
        if len(year) != 4 or len(period) > 2 or not (words or re.fullmatch(r"\d+[-/]\d+|0\d\.\d+", text)):
            return None
        return _iso(year, str(3 * int(period) - 2) if words == ["q"] else period, "1")
    if len(words) == 1 and words[0] in MONTHS and len(numbers) in (1, 2):
        month = str(MONTHS[words[0]])
        if len(numbers) == 1:  # Spreadsheets write 24 January as 24-Jan, and January 2024 as Jan-24.
            return None if len(numbers[0]) < 4 and text[0].isdigit() else _iso(numbers[0], month, "1")
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return _iso(year, month, day)
    if len(numbers) == 3 and not words and re.search(r"\d([-/. ]) ?\d+\1 ?\d|年", text):
        parts = dict(zip("ymd" if len(numbers[0]) == 4 else order, numbers, strict=True))
        return _iso(parts["y"], parts["m"], parts["d"])
    return None


def _iso(year: str, month: str, day: str) -> str | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    if len(year) == 2:
        year = str(FIRST_SHORT_YEAR + (int(year) - FIRST_SHORT_YEAR) % 100)
    return f"{year}-{month:0>2}-{day:0>2}"
