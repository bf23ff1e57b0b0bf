"""Find the calendar step of a series, and put its values on that regular grid."""

import numpy as np
import pandas as pd
from pandas import offsets

from flowcore.errors import InputError
from flowcore.limits import MAX_SERIES_STEPS

DAY = pd.Timedelta(days=1)
# Loggers drift by a little of their step; more than this share is not drift.
MAX_DRIFT = 0.2
# Trading hours fill a fifth of the week. A grid much emptier than that points to a mistyped date.
MAX_STEPS_PER_ROW = 20


def infer_step(times: pd.DatetimeIndex) -> pd.DateOffset:
    """The step between two or more ascending times, some of which may be missing."""
    times = times.as_unit("us")  # Differences in nanoseconds overflow after 292 years.
    gaps = pd.Series(times[1:] - times[:-1])
    months = np.diff(times.year * 12 + times.month)
    if months.min() > 0 and gaps.min() >= 25 * DAY:
        count = int(np.gcd.reduce(months))
        if (times.day == 1).all():
            return offsets.MonthBegin(count)
        if times.is_month_end.all():
            return offsets.MonthEnd(count)
        if (times.day == times[0].day).all():
            return pd.DateOffset(months=count)
        for step in (offsets.BusinessMonthBegin(count), offsets.BusinessMonthEnd(count)):
            if all(step.is_on_offset(time) for time in times):
                return step
        if gaps.nunique() > 1 and (gaps % (28 * DAY)).any():
            return offsets.MonthEnd(count) if times.day.min() > 20 else offsets.MonthBegin(count)
    usual = gaps.quantile(0.5, interpolation="lower")
    near = gaps[(gaps - usual).abs() <= 2 * MAX_DRIFT * usual]
    if not (gaps % gaps.min()).any() and (gaps == gaps.min()).mean() >= 0.2:
        usual = gaps.min()
    elif (near == usual).mean() < 0.9:  # Drifting times: the intended step is a round one.
        mean = near.mean()
        units = (unit for unit in ("D", "h", "min", "s") if abs(mean.round(unit) - mean) < mean / 50)
        usual = mean.round(next(units, "us"))
    if usual == DAY and times.day_of_week.max() < 5 and (np.diff(times.day_of_week) < 0).any():
        return offsets.BusinessDay()
    return pd.tseries.frequencies.to_offset(usual)


def regular(
    times: pd.DatetimeIndex, values: np.ndarray, places: pd.Index, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Times and values oldest first, one for each step. `places` names each row for messages."""
    rows = pd.DataFrame({"time": times.as_unit("us"), "value": values}, index=places)
    if not times.is_monotonic_increasing:
        newest_first = times.is_monotonic_decreasing
        notes.append(f"The rows were {'newest first' if newest_first else 'out of order'} and were sorted.")
        rows = rows.sort_values("time", kind="stable")
    if (repeats := rows.duplicated()).any():
        notes.append(f"Repeated rows were counted once: {repeats.sum()}, first at {repeats.idxmax()}.")
        rows = rows[~repeats]
    if (clash := rows["time"].duplicated()).any():
        raise InputError(
            f"The time {_show(rows['time'][clash].iloc[0])} comes again on {clash.idxmax()} with another "
            "value; keep one series in the file, with one row for each time."
        )
    if len(rows) < 2:
        raise InputError("The series has only one time; give at least two.")
    times = pd.DatetimeIndex(rows["time"])
    grid, positions = _place(times, infer_step(times), rows.index)
    if moved := int((grid[positions] != times).sum()):
        notes.append(f"Times a little off the regular step were moved onto it: {moved}.")
    if len(grid) > len(times):
        notes.append(f"Steps that had no row were added as gaps: {len(grid) - len(times)}.")
    filled = np.full(len(grid), np.nan)
    filled[positions] = rows["value"]
    return nanoseconds(grid), filled


def nanoseconds(times: pd.DatetimeIndex) -> np.ndarray:
    try:
        return times.as_unit("ns").to_numpy()
    except pd.errors.OutOfBoundsDatetime:
        raise InputError("Dates must lie between 1678 and 2261; correct them or leave them out.") from None


def _place(
    times: pd.DatetimeIndex, step: pd.DateOffset, places: pd.Index
) -> tuple[pd.DatetimeIndex, np.ndarray]:
    """The grid, and the position of each time on it."""
    start = times[0]
    if isinstance(step, offsets.BusinessDay):
        days = times.to_numpy().astype("datetime64[D]")
        positions = np.busday_count(days[0], days)
    elif isinstance(step, offsets.Tick | offsets.Day):
        exact = ((times - start) / (start + step - start)).to_numpy()
        positions = exact.round().astype(np.int64)
        uneven = (abs(exact - positions) > MAX_DRIFT) | (np.diff(positions, prepend=-1) == 0)
        if uneven.any():
            row = uneven.argmax()
            raise InputError(
                f"The time {_show(times[row])} on {places[row]} is off the series' regular step; "
                "resample to even steps, or leave out the dates."
            )
    else:
        months = (times.year * 12 + times.month).to_numpy()
        positions = (months - months[0]) // np.gcd.reduce(np.diff(months))
        if isinstance(step, offsets.MonthBegin):
            start = start.replace(day=1)
    if positions[-1] >= min(MAX_SERIES_STEPS, MAX_STEPS_PER_ROW * len(times)):
        row = np.diff(positions).argmax()
        raise InputError(
            f"The series would be mostly gaps, as {_show(times[row])} on {places[row]} is followed by "
            f"{_show(times[row + 1])} on {places[row + 1]}; correct the dates, or keep one even stretch."
        )
    return pd.date_range(start, periods=positions[-1] + 1, freq=step, unit="us"), positions


def _show(time: pd.Timestamp) -> str:
    return str(time).removesuffix(" 00:00:00")
