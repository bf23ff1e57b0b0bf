"""Read one time series, oldest first."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from flowcore.errors import InputError
from flowcore.inputs.dates import parse_dates, rises
from flowcore.inputs.files import Source
from flowcore.inputs.formats import frame_table, read_table
from flowcore.inputs.numbers import parse_numbers
from flowcore.inputs.reading import AmbiguousInput, Choice, Reading, name_key, quoted
from flowcore.inputs.series_columns import split_columns
from flowcore.inputs.series_layout import TIME_NAME, series_delimiter, series_frame
from flowcore.inputs.steps import Calendar, clock_changes
from flowcore.limits import MAX_SERIES_STEPS

__all__ = ["AmbiguousInput", "Series", "read_series"]

OLDEST, NEWEST, BY_DATE = "oldest-first", "newest-first", "by-date"
IN_ORDER = "one step for each row"


@dataclass(frozen=True, eq=False)
class Series:
    """`values` is float64 with NaN for gaps, `times` is datetime64[ns], and `notes` says what was changed."""

    values: np.ndarray
    times: np.ndarray | None = None
    name: str = "value"
    notes: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """Each step's time as the file writes it."""
    step: str = ""
    choices: Mapping[str, Choice] = field(default_factory=dict)
    """By option, each way in which the file could have been read otherwise."""

    @property
    def extent(self) -> str:
        return f"{np.isfinite(self.values).sum():,} values of {quoted(self.name)}, {self.step}"

    @property
    def summary(self) -> str:
        ends = np.flatnonzero(np.isfinite(self.values))[[0, -1]]
        named = (f"{self.values[at]:.10g}" + (f" ({self.labels[at]})" if self.labels else "") for at in ends)
        return f"Read {self.extent}, from {' to '.join(named)}."

    def future_times(self, steps: int) -> np.ndarray | None:
        """The next `steps` times by the calendar, or None for a series without dates."""
        if self.times is None or len(self.times) < 2:
            return None
        shifts = clock_changes(times := pd.DatetimeIndex(self.times).as_unit("us"))
        return _nanoseconds(Calendar(times + shifts).following(steps) - shifts[-1])


def read_series(
    source: Source | Series | Sequence[float | None] | np.ndarray | pd.Series | pd.DataFrame,
    column: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    **answers: str | None,
) -> Series:
    """Read `source`, which is a table's file or numbers in memory.

    `column` names the values, `date_order` is "dmy", "mdy" or "ymd", and `decimal` is "." or ",". If the file
    leaves one of them open, or another of the `answers` in docs/inputs.md, `AmbiguousInput` says which.

    >>> read_series(b"day;sales\\n30.01.2024;1,5\\n31.01.2024;2,5").summary
    "Read 2 values of 'sales', 1 day apart, from 1.5 (30.01.2024) to 2.5 (31.01.2024)."
    """
    reading = Reading(answers | {"column": column, "date_order": date_order, "decimal": decimal})
    if isinstance(source, Series):
        values, times = _as_values(source.values), np.asarray(source.times)
        if times.ndim and (times.shape != values.shape or times.dtype.kind != "M" or np.isnat(times).any()):
            raise InputError("The times do not match the values; give one datetime64 for each value.")
        if source.step:  # It has been read already.
            return replace(source, values=values)
        reading.notes, source = list(source.notes), pd.Series(values, source.times, name=source.name)
    if isinstance(source, pd.Series | pd.DataFrame):
        table = frame_table(source.to_frame(source.name or "value") if source.ndim == 1 else source)
    elif isinstance(source, list | tuple | range) or hasattr(source, "__array__"):
        return _finish(pd.DataFrame({"value": _as_values(source)}), "value", IN_ORDER, reading)
    else:
        table = read_table(cast(Source, source), reading, partial(series_delimiter, reading))
    cells, labels = split_columns(series_frame(table, reading), reading)
    _check_length(len(cells))
    # Where commas part the cells, 1.234 is a fraction to every program that writes them.
    rows = pd.DataFrame({"value": parse_numbers(cells, reading, table.delimiter in ("", ","))}, cells.index)
    choices, usual, doubt = [OLDEST, NEWEST], cast(str | None, OLDEST), ""
    if labels is not None:
        rows["label"] = labels
        doubt = f"The order of the rows from {quoted(labels.iloc[0])} to {quoted(labels.iloc[-1])} is unclear"
        if (dated := parse_dates(labels, reading)) is not None:
            # Sorting by a short year, or by one from another column, could shuffle rows that are in order.
            is_full = labels.name is not None and labels.str.contains(r"\d{4}").all()
            choices.insert(0, BY_DATE)
            is_sure = is_full or dated.is_monotonic_increasing or dated.is_monotonic_decreasing
            if is_sure or reading.choose("direction", choices, doubt) == BY_DATE:
                return _on_the_calendar(rows.assign(time=dated), str(cells.name), reading)
        # An index that falls may only show that someone has turned the table round already.
        falls = len(labels) > 2 and TIME_NAME.search(name_key(str(labels.name))) and rises(labels[::-1])
        usual = None if dated is not None else OLDEST if rises(labels) else NEWEST if falls else None
    is_turned = reading.choose("direction", choices, doubt, usual) == NEWEST
    reading.note(is_turned, "The rows were newest first and were reversed.")
    return _finish(rows[::-1] if is_turned else rows, str(cells.name), IN_ORDER, reading)


def _on_the_calendar(rows: pd.DataFrame, name: str, reading: Reading) -> Series:
    is_turned = np.sign(np.diff(rows["time"].astype("int64"))).sum() < 0
    rows = rows[::-1] if is_turned else rows
    shifts = clock_changes(pd.DatetimeIndex(rows["time"]))
    rows = rows.assign(time=rows["time"] + shifts, shift=shifts)
    is_moved, rows = not rows["time"].is_monotonic_increasing, rows.sort_values("time", kind="stable")
    reading.note(is_turned or is_moved, "The rows were sorted by date, oldest first.")
    if (again := rows["time"].duplicated()).any():
        doubt = f"The time {quoted(rows['label'][again].iloc[0])} comes again on {again.idxmax()}"
        if (how := reading.choose("repeats", ("sum", "mean", "last", "separate"), doubt)) != "separate":
            groups = rows.groupby("time")["value"]
            rows = rows.assign(value=groups.transform(how).where(groups.transform("count") > 0))[~again]
    _check_length(len(rows))
    calendar, far = Calendar(pd.DatetimeIndex(rows["time"])), len(rows) / 10 if is_moved else 20 * len(rows)
    for end in (end for end in (0, -1) if calendar.gaps[end] / calendar.length > max(10, far)):
        cell = quoted(rows["label"].iloc[end])
        raise InputError(f"{cell} on {rows.index[end]} lies far from the other times; correct or remove it.")
    reading.note(calendar.is_off.any(), "The times are not all evenly spaced, but each row is one step.")
    rows = rows.set_axis(np.flatnonzero(calendar.is_row)).reindex(np.flatnonzero(calendar.is_step))
    rows["time"] = _nanoseconds(calendar.grid[calendar.is_step] - pd.TimedeltaIndex(rows["shift"].ffill()))
    return _finish(rows.fillna({"label": ""}), name, str(calendar), reading)


def _nanoseconds(times: pd.DatetimeIndex) -> np.ndarray:
    with suppress(pd.errors.OutOfBoundsDatetime):
        return times.as_unit("ns").to_numpy()
    raise InputError("Dates must lie between 1678 and 2261; correct them or leave them out.")


def _check_length(length: int) -> None:
    if length > MAX_SERIES_STEPS:
        raise InputError(f"The series is over the limit of {MAX_SERIES_STEPS:,} steps; keep the latest part.")
    if length < 2:
        raise InputError("The series has fewer than two values; give a longer history.")


def _as_values(numbers: Any) -> np.ndarray:
    _check_length(len(numbers) if getattr(numbers, "ndim", 1) else 0)
    with suppress(TypeError, ValueError, OverflowError, RuntimeError):
        array = np.asanyarray(numbers).squeeze()
        if array.ndim == 1 and array.dtype.kind in "biufO":
            return np.array(np.ma.filled(array.astype(np.float64), np.nan))
    raise InputError("The series is not one row of numbers; give a flat list, with NaN or None for gaps.")


def _finish(rows: pd.DataFrame, name: str, step: str, reading: Reading) -> Series:
    values, times = rows["value"].to_numpy(copy=True), rows["time"].to_numpy() if "time" in rows else None
    if np.isinf(values).any():
        raise InputError(f"Value {np.isinf(values).argmax() + 1} is infinite; correct it or leave a gap.")
    _check_length(len(values) - (gaps := int(np.isnan(values).sum())))
    reading.note(gaps, f"Gaps are left as missing, not filled in: {gaps} of {len(values)} steps.")
    labels = tuple(rows["label"].tolist()) if "label" in rows else ()
    return Series(values, times, name, tuple(reading.notes), labels, step, reading.choices)
