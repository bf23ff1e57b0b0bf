"""The calendar of a series. Rows are the steps: it labels them, and finds those that are clearly missing."""

import numpy as np
import pandas as pd
from pandas import offsets

from flowcore.limits import MAX_SERIES_STEPS

HOUR, DAY, WEEK, MONTH = (pd.Timedelta(hours=hours) for hours in (1, 24, 168, 730.5))
UNITS = {"year": 12 * MONTH, "month": MONTH, "week": WEEK, "day": DAY, "hour": HOUR, "minute": HOUR / 60}
# A holiday moves a weekly figure by up to two days. Loggers drift by less of their step.
MAX_DRIFT = 0.3
# Trading hours fill a fifth of the week. Rows much sparser than that keep no regular step.
MAX_STEPS_PER_ROW = 50


def clock_changes(times: pd.DatetimeIndex) -> pd.TimedeltaIndex:
    """What to add to local times, oldest first, to undo the hours that summer time skipped or repeated."""
    before, gaps = times[:-1], times[1:] - times[:-1]
    usual = gaps.median()
    is_night = (before.day_of_week == 6) & (before.hour < 4) & (usual <= HOUR)
    back = (gaps == usual - HOUR) & before.month.isin([3, 4, 9, 10, 11])
    forward = (gaps == usual + HOUR) & ((before.month == 3) | (abs(before.day_of_year - 274) < 8))
    return pd.to_timedelta(np.cumsum([0, *(is_night * (back.astype(int) - forward))]), unit="h")


class Calendar:
    """Of two or more ascending `times`. Its `grid` has those, and each regular step between them."""

    def __init__(self, times: pd.DatetimeIndex) -> None:
        self.times, self.gaps = times, times[1:] - times[:-1]
        self.length, self.offset = _step(times.unique()) if times.nunique() > 1 else (DAY, None)
        exact = (self.gaps / self.length).to_numpy()
        counts = exact.round().clip(min=1).astype(np.int64)
        self.is_off = abs(exact - counts) > MAX_DRIFT
        is_sparse = counts.sum() >= min(MAX_STEPS_PER_ROW * len(times), 5 * MAX_SERIES_STEPS)
        self.is_regular = self.is_off.sum() <= len(times) // 5 and not is_sparse
        counts = np.append(np.where(self.is_off | (not self.is_regular), 1, counts), 1)
        after = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        self.grid, self.is_row = self._later(times.repeat(counts), after), after == 0
        self.is_step = self.is_row | ~self._is_closed(self.grid)
        self.is_whole = not self.is_off.any() and self.is_regular and self.is_step.sum() == len(times)

    def __str__(self) -> str:
        unit = next((unit for unit, size in UNITS.items() if not self.length % size), "second")
        count = self.length / UNITS.get(unit, HOUR / 3600)
        size = "half a month" if self.length == MONTH / 2 else f"{count:g} {unit}{'s' * (count != 1)}"
        closed = " but for the hours or days that it always skips" * (not self.is_step.all())
        return f"{size} apart{closed}" if self.is_regular else "unevenly spaced"

    def following(self, count: int) -> pd.DatetimeIndex:
        skipped = len(self.grid) - len(self.times)
        reach = count + min(skipped * count, skipped + MAX_STEPS_PER_ROW * count)
        later = self._later(self.times[-1:].repeat(reach), np.arange(1, reach + 1))
        return later[np.sort(self._is_closed(later).argsort(kind="stable")[:count])]

    def _later(self, times: pd.DatetimeIndex, counts: np.ndarray) -> pd.DatetimeIndex:
        if self.offset is None:
            return times + counts * self.length.as_unit("us").to_timedelta64()
        return pd.DatetimeIndex([time + self.offset * int(n) for time, n in zip(times, counts, strict=True)])

    def _is_closed(self, times: pd.DatetimeIndex) -> np.ndarray:
        """Which times lie where the series keeps leaving its steps out: nights, weekends or seasons."""
        if self.is_row.all():
            return np.zeros(len(times), bool)
        both, count = self.grid.append(times), len(self.grid)
        date, weekday = both.normalize(), both.day_of_week.to_numpy()
        clock = ((both - date) / self.length).to_numpy().round()
        closed = (weekday > 4) & (self.times.day_of_week.max() < 5) & (self.length <= DAY)
        if self.length < DAY < self.times[-1] - self.times[0]:
            closed |= (clock < (opened := clock[:count][self.is_row]).min()) | (clock > opened.max())
        cycles = (DAY, clock, date, 3), (DAY, 7 * clock + weekday, date, 3), (WEEK, weekday, date, 2)
        for period, slot, turn, fewest in (*cycles, (12 * MONTH, both.month, both.year, 2)):
            if self.length < period:
                turns = pd.Series(self.is_row).groupby([slot[:count], turn[:count]]).any().groupby(level=0)
                filled, missed = turns.sum(), turns.size() - turns.sum()
                closed |= np.isin(slot, filled.index[(4 * filled < filled.max()) & (missed >= fewest)])
        return closed[count:]


def _step(times: pd.DatetimeIndex) -> tuple[pd.Timedelta, pd.DateOffset | None]:
    """The usual distance between rows, and the rule that gives it if it follows the months."""
    gaps = pd.Series(times[1:] - times[:-1])
    usual = gaps.quantile(0.5, interpolation="lower")
    months, rules = round(usual / MONTH), []
    if abs(usual - MONTH / 2) < 3 * DAY:
        months, rules = 0.5, [offsets.SemiMonthEnd(), offsets.SemiMonthBegin()]
    elif months and abs(usual - months * MONTH) < 5 * DAY:
        rules = [kind(months) for kind in (offsets.MonthEnd, offsets.BMonthEnd, offsets.BMonthBegin)]
        rules[1:1] = [pd.DateOffset(months=months)] * (times.day.nunique() == 1)
    if fitting := [rule for rule in rules if all(map(rule.is_on_offset, times))]:
        return months * MONTH, fitting[0]
    near = gaps[(gaps - usual).abs() <= MAX_DRIFT * usual]
    # Where times drift, the intended step is a round one.
    rounded = (near.mean().round(unit) for unit in ("D", "h", "min", "s") if (near == usual).mean() < 0.6)
    return next((one for one in rounded if abs(one - near.mean()) < usual / 20), usual), None
