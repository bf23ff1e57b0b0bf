"""Read one time series, oldest first on a regular grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from flowcore.errors import InputError
from flowcore.inputs.dates import ORDERS
from flowcore.inputs.files import Source, read_text
from flowcore.inputs.grid import infer_step, nanoseconds, regular
from flowcore.inputs.numbers import parse_numbers
from flowcore.inputs.series_columns import split_columns
from flowcore.inputs.series_layout import series_table
from flowcore.inputs.tables import AmbiguousInput, column_names
from flowcore.limits import MAX_SERIES_STEPS, MAX_TABLE_CELLS

__all__ = ["AmbiguousInput", "Series", "read_series"]

# Instruments and statistics offices write these where they have no reading.
GAP_CODES = (-999, -9999, -99999, -99.99, -999.9, -999.99)


@dataclass(frozen=True, eq=False)
class Series:
    """`values` is float64 with NaN for gaps, `times` is datetime64[ns], and `notes` says what was changed."""

    values: np.ndarray
    times: np.ndarray | None = None
    name: str = "value"
    notes: tuple[str, ...] = ()

    def future_times(self, steps: int) -> np.ndarray | None:
        """The next `steps` times by the calendar, or None for a series without dates."""
        if self.times is None or len(self.times) < 2:
            return None
        times = pd.DatetimeIndex(self.times).as_unit("us")
        return nanoseconds(pd.date_range(times[-1], periods=steps + 1, freq=infer_step(times))[1:])


def read_series(
    source: Source | Series | Sequence[float | None] | np.ndarray | pd.Series | pd.DataFrame,
    column: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Series:
    """Read `source`, which is a CSV file or numbers in memory.

    `column` names the values, `date_order` is "dmy" or "mdy", and `decimal` is "." or ",". If the file
    leaves one of them open, `AmbiguousInput` says which.

    >>> read_series(b"day;sales\\n30.01.2024;1,5\\n31.01.2024;2,5").values
    array([1.5, 2.5])
    """
    if date_order not in (None, *ORDERS):
        raise InputError(f"The date order {date_order!r} is unknown; use dmy or mdy.")
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark {decimal!r} is unknown; use '.' or ','.")
    column = None if column is None else str(column)
    notes: list[str] = []
    if isinstance(source, Series):
        return _checked(source)
    if isinstance(source, pd.Series | pd.DataFrame):
        table, typed = _pandas_table(source)
        cells, times = split_columns(table, column, date_order, notes)
        values = parse_numbers(cells, "." if cells.name in typed else decimal, None, notes)
    elif isinstance(source, list | tuple | range) or hasattr(source, "__array__"):
        return _finish(_as_values(source), None, "value", notes)
    else:
        table, delimiter = series_table(read_text(cast(Source, source)), decimal, notes)
        cells, times = split_columns(table, column, date_order, notes)
        # Where commas part the cells, 1.234 is a fraction to every program that writes them.
        values = parse_numbers(cells, decimal, "." if delimiter == "," else None, notes)
    if times is None:
        return _finish(values, None, cells.name, notes)
    grid, values = regular(times, values, cells.index, notes)
    return _finish(values, grid, cells.name, notes)


def _check_length(length: int) -> None:
    if length > MAX_SERIES_STEPS:
        raise InputError(f"The series is over the limit of {MAX_SERIES_STEPS:,} steps; keep the latest part.")
    if length < 2:
        raise InputError("The series has fewer than two values; give a longer history.")


def _as_values(numbers: Any) -> np.ndarray:
    try:
        _check_length(len(numbers))
        array = np.asanyarray(numbers).squeeze()
        if array.ndim == 1 and array.dtype.kind in "biufO":
            return np.array(np.ma.filled(array.astype(np.float64), np.nan))
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError, RuntimeError):
        pass
    raise InputError("The series is not one row of numbers; give a flat list, with NaN or None for gaps.")


def _checked(series: Series) -> Series:
    """One that the caller built may break the rules; one that was read comes back equal."""
    values, grid, notes = _as_values(series.values), None, list(series.notes)
    if series.times is not None:
        times = np.asarray(series.times)
        if times.shape != values.shape or times.dtype.kind != "M" or np.isnat(times).any():
            raise InputError("The times do not match the values; give one datetime64 for each value.")
        grid, values = regular(pd.DatetimeIndex(times), values, _row_names(len(values)), notes)
    return _finish(values, grid, series.name, notes)


def _row_names(count: int) -> pd.Index:
    return "row " + pd.RangeIndex(1, count + 1).astype(str)


def _pandas_table(source: pd.Series | pd.DataFrame) -> tuple[pd.DataFrame, set[str]]:
    """The table as text, to be read like a file, and the columns that held real numbers."""
    _check_length(len(source))
    if source.size > MAX_TABLE_CELLS or source.size == 0:
        raise InputError(f"The table must have 1 to {MAX_TABLE_CELLS:,} cells; pass the one column to use.")
    frame = source
    if isinstance(source, pd.Series):
        frame = source.to_frame("value" if source.name is None else source.name)
    if frame.index.name is not None or frame.index.dtype.kind not in "iuf":
        frame = frame.reset_index(allow_duplicates=True)
    names = column_names([str(name) for name in frame.columns], frame.shape[1])
    columns, typed = {}, set()
    for name, (_, cells) in zip(names, frame.items(), strict=True):
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.to_timestamp()
        if cells.infer_objects().dtype.kind in "iuf":
            typed.add(name)
        columns[name] = cells.astype(str).fillna("").str.strip().array
    return pd.DataFrame(columns, index=_row_names(len(frame))), typed


def _finish(values: np.ndarray, times: np.ndarray | None, name: str, notes: list[str]) -> Series:
    if np.isinf(values).any():
        raise InputError(f"Value {np.isinf(values).argmax() + 1} is infinite; correct it or leave a gap.")
    gaps = int(np.isnan(values).sum())
    _check_length(len(values) - gaps)
    if gaps:
        notes.append(f"Gaps are left as missing, not filled in: {gaps} of {len(values)} steps.")
    if (lowest := np.nanmin(values)) in GAP_CODES:
        notes.append(f"{lowest:g} was read as a value; if it stands for a gap, leave those cells empty.")
    return Series(values, times, name, tuple(dict.fromkeys(notes)))
