"""Read the labels of a series' rows as dates, by respelling each in ISO 8601."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd

from flowcore.errors import InputError
from flowcore.inputs.numbers import FOOTNOTE
from flowcore.inputs.reading import Reading, quoted
from flowcore.inputs.steps import Calendar

FIRST_SHORT_YEAR = 1940
# In English, German, French and Spanish. Three or more first letters will do.
NAMES = "january janvier enero,february février febrero,march märz mrz mars marzo,april avril abril,mayo mai,"
NAMES += "june junio juin,july julio juillet,august août agosto,september septembre septiembre,"
NAMES += "october oktober octobre octubre,november novembre noviembre,december dezember décembre diciembre"
MONTHS = {n[:k]: m for m, ns in enumerate(NAMES.split(","), 1) for n in ns.split() for k in range(3, 11)}
WEEKDAY = r"\b(mon|tue|wed|thu|fri|sat|sun)(?:[a-z]*day|r?s?)\b"
CLOCK = re.compile(
    r"(?:^|(?<=\d)t|[\s,]+(?:at )?)(\d\d?)(?::(\d\d)(:\d\d(?:[.,]\d+)?)?|(?= ?[ap]m))\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt)?\s*([+-]\d\d(?::?\d\d)?)?(?: [a-z]{2,3}t)?$"
)
FILLER = rf"{FOOTNOTE}|{WEEKDAY}|(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|de)\b|(?<=\d) ?(?:[aefpr]|est|prov\w*)\.?$"
ISO_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ](?:[01][0-9]|2[0-3]):[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?)?"


def is_date(cell: str) -> bool:
    """Whether it has the form of a date. A bare number has not, though it may be a year."""
    return not cell.isdigit() and _respell(cell, "dmy") != ""


def is_clock(cell: str) -> bool:
    return CLOCK.match(cell.lower()) is not None


def is_calendar_word(cell: str) -> bool:
    return cell.lower().rstrip(".") in MONTHS or bool(re.fullmatch(f"{WEEKDAY}|q[1-4]", cell.lower()))


def rises(labels: pd.Series) -> bool:
    """Whether labels such as "Week 5", "Jan 01" or "10:30" count upwards, but for the start of each cycle."""
    days = labels.str.lower().str.replace(
        WEEKDAY, lambda day: str("montuewedthufrisatsun".find(day[1])), regex=True
    )
    parts = days.str.findall(r"^-\d+|\d+|[^\W\d]+")
    keys = [
        [MONTHS.get(one) or int(one) for one in row if one in MONTHS or one[-1].isdecimal()] for row in parts
    ]
    ups, downs = (sum(map(compare, keys, keys[1:])) for compare in (list.__lt__, list.__gt__))
    return ups >= 2 * downs and ups > 0 and "ago" not in f"{labels.name} {days.iloc[0]}".lower()


def parse_dates(cells: pd.Series, reading: Reading) -> pd.DatetimeIndex | None:
    """Times without a zone, or None if the labels are not dates with a year."""
    spelled = {"dmy": cells}
    if not cells.str.fullmatch(ISO_DAY).all():
        years = cells.str.extract(r"(?i)^(?:fy ?)?(\d{4}) ?[-/–] ?(?:\d\d)?(\d\d)\D*$")
        if ((years[0].astype(float) + 1) % 100 == years[1].astype(float)).all():  # Such as 2001-02.
            return _times(years[0])
        spelled = {one: pd.Series([_respell(cell, one) for cell in cells]) for one in ("dmy", "mdy", "ymd")}
        # The number in "Jan 05" or "23-Dec" is a year only if it stays as the months go by.
        days = cells.str.extract(r"(?i)^(?!fy)\D*(\d\d?)\D*$")[0].astype(float)
        are_days = days.between(1, 31).all() and (days.max() == 1 or (days.diff() == 0)[1:].mean() < 0.5)
        if are_days or (spelled["dmy"] != "").mean() < 2 / 3:
            return None
    times = {order: _times(texts) for order, texts in spelled.items()}
    order = _order(cells, times, reading)
    for place, cell in cells[times[order].isna()].items():
        raise InputError(f"{quoted(cell)} on {place} is not a date; write it like the others, or remove it.")
    is_short = spelled[order].iloc[0][:4] not in cells.iloc[0]
    reading.note(is_short, f"Two-digit years were read as {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}.")
    local = _times(spelled[order].str.replace(r"(:[0-9.]+)(?:Z|[+-][0-9:]+)$", r"\1", regex=True))
    # Across a change to summer time, days are even on the local clock, but hours only in UTC.
    in_utc = (local - times[order]).nunique() > 1 and (local - local.normalize()).nunique() > 1
    reading.note(in_utc, "Times were converted to UTC, as their offsets differ.")
    return times[order] if in_utc else local


def _order(cells: pd.Series, times: dict[str, pd.DatetimeIndex], reading: Reading) -> str:
    best = reading.named("date_order", list(times)) or min(times, key=lambda order: times[order].isna().sum())
    rivals = [order for order, one in times.items() if not (one.hasnans or one.equals(times[best]))]
    # Most dates could start with a short year. That is a rival only if it brings them closer together.
    if "ymd" in rivals and np.ptp(times["ymd"].asi8) >= np.ptp(times[best].asi8):
        rivals.remove("ymd")
    if not rivals or times[best].hasnans:
        return best
    # With twelve days or fewer, a gap or two can make the wrong order look even by chance.
    days = {order: times[order].normalize().unique().sort_values() for order in sorted([best, *rivals])}
    even = [order for order, one in days.items() if len(one) > 12 and Calendar(one).is_whole]
    doubt = f"{quoted(cells.iloc[(times[best] != times[rivals[0]]).argmax()])} can be read in several orders"
    return reading.choose("date_order", list(days), doubt, even[0] if len(even) == 1 else None)


def _times(spelled: pd.Series) -> pd.DatetimeIndex:
    is_late = spelled.str.contains("T24:").to_numpy()  # Meters end their day at 24:00.
    times = pd.to_datetime(spelled.str.replace("T24:", "T00:"), format="ISO8601", errors="coerce", utc=True)
    return pd.DatetimeIndex(times).tz_localize(None).as_unit("us") + is_late * np.timedelta64(1, "D")


def _respell(cell: str, order: str) -> str:
    cell, time = cell.lower() * (len(cell) < 60), ""
    if clock := CLOCK.search(cell):
        hour, minute, second, half, utc, offset = clock.groups("")
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        time = f"T{hours:02}:{minute or '00'}{second.replace(',', '.')}{offset or 'Z' * bool(utc)}"
        cell = cell[: clock.start()]
    year, month, day = _parts(cell, order, bool(time))
    if len(year) == 2:
        year = str(FIRST_SHORT_YEAR + (int(year) - FIRST_SHORT_YEAR) % 100)
    return f"{year}-{month:0>2}-{day:0>2}{time}" * (len(year) == 4 and len(month) < 3 and len(day) < 3)


@lru_cache(maxsize=4096)
def _parts(text: str, order: str, has_clock: bool) -> list[str]:
    """The year, the month and the day, or nothing."""
    text = re.sub(FILLER, "", text).strip()
    numbers, words = re.findall(r"[0-9]+", text), "".join(re.findall(r"[^\W\d_年月日]+", text))
    short, *long = sorted(numbers, key=len) or [""]
    if re.fullmatch(r"\d{4}(\d\d){0,2}|fy ?\d\d(\d\d)?", text):
        return [short[:4], short[4:6] or "1", short[6:] or "1"]
    if list(map(len, long)) == [4] and words == "w" and len(short) < 3:
        return str(np.busday_offset(f"{long[0]}-01-04", int(short) - 1, "backward", "Mon")).split("-")[-3:]
    # 2024.5 and 1,2024 are numbers.
    if list(map(len, long)) == [4] and (
        words in ("m", "q") or re.fullmatch(r"\d+[-/年]\d+月?|0\d\.\d+", text)
    ):
        return [long[0], str(3 * int(short) - 2) if words == "q" else short, "1"]
    if words in MONTHS and len(numbers) in (2, 1 + has_clock):
        *day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return [year, str(MONTHS[words]), "".join(day) or "1"]
    if len(numbers) == 3 and not words and re.search(r"\d([-/. ]) ?\d+\1 ?\d|年", text):
        return numbers if len(numbers[0]) == 4 else [numbers[order.index(part)] for part in "ymd"]
    return ["", "", ""]
