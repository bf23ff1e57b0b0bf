"""Ordinary files that a guessing reader gets wrong. Each is in cases/, and stands for a whole kind."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from flowcore.inputs.datasets import read_dataset
from flowcore.inputs.series import AmbiguousInput, read_series

CASES = Path(__file__).parent / "cases"
NAN = float("nan")
REVIEWS = ["A fine film.", "Dull and slow."]
SALES = [10.25, 11.26, 12.27, 13.28, 14.29]

# The answers that it asks for, the name, the count, the first values, the last, and the next time.
SERIES = {
    "accounting-zero": ({}, "Sales", 20, [1200, -1200, 0, 1500], 3100, "2024-01-21"),
    "clock-change": ({}, "load", 72, np.arange(72) + 0.5, 71.5, "2023-10-30T23"),
    "constant-date-column": ({}, "OBS_VALUE", 19, [3, 3.1], 4.8, "2024"),
    "days-without-year": ({}, "Sales", 365, range(365), 364, None),
    "days-without-year-short": ({}, "Sales", 20, range(100, 120), 119, None),
    "fiscal-years": ({}, "Sales", 11, range(100, 111), 110, "2012"),
    "gap-code": ({"gap_code": "gap"}, "temp", 30, [15, 16, 17, 18, 14] * 2 + [NAN], 14, "2024-05-31"),
    "german-first-row": ({}, "Umsatz", 5, range(200, 205), 204, "2024-10"),
    "german-last-row": ({}, "Umsatz", 5, range(200, 205), 204, "2024-11"),
    "newest-first-fiscal": ({}, "Sales", 13, range(110, 240, 10), 230, "2024"),
    "newest-first-yy-mmm": ({}, "Sales", 24, range(100, 124), 123, "2024-01"),
    "office-hours": ({}, "value", 160, range(100, 260), 259, "2024-04-01T09"),
    "other-currency": ({}, "Sales", 20, range(100, 120), 119, "2024-01-21"),
    "provisional-last-rows": ({}, "Sales", 24, range(100, 124), 123, "2024-01"),
    "row-of-units": ({"column": "Umsatz"}, "Umsatz", 40, SALES, 14.64, "2024-02-10"),
    "three-header-rows": ({"column": "Close"}, "Close", 30, [180.25, 181.25], 208.25, "2024-02-13"),
    "title-like-a-date": ({"column": "Sales"}, "Sales", 40, SALES, 14.64, "2024-02-10"),
    "twice-a-month": ({}, "Pay", 30, range(100, 130), 129, "2025-04-01"),
    "two-ids": ({"series_id": "B"}, "y", 10, np.arange(1010.5, 1020), 1019.5, "2024-01-21"),
    "two-ids-interleaved": ({"series_id": "H1"}, "y", 10, np.arange(1001.5, 1020, 2), 1019.5, None),
    "weeks-moved-by-holidays": ({}, "value", 52, range(100, 152), 151, "2024-01-05"),
    "windows-1252": ({"column": "Umsatz (€)"}, "Umsatz (€)", 200, [1206.91, 1450.98], 1308.86, "2024-07-19"),
    "year-and-week": ({}, "Cases", 29, range(100, 129), 128, "2023-07-24"),
    "years-across": ({}, "Germany DEU", 14, np.arange(30, 44) / 10, 4.3, "2024"),
    "years-as-header": ({"column": "2024"}, "2024", 12, [11.26, 12.27], 15.37, None),
}
OFFERED = {
    "row-of-units": ("Umsatz", "Temp"),
    "three-header-rows": ("Close", "High", "Low", "Open", "Volume"),
    "title-like-a-date": ("Sales", "Temp"),
    "two-ids": ("A", "B", "all rows"),
    "windows-1252": ("Umsatz (€)", "Temperatur °C"),
    "years-as-header": ("2023", "2024"),
}
DATASETS = {
    "commas-in-lines.txt": [
        "Content, pace and acting are all good.",
        "Slow, but worth it.",
        "Dull, and far too long.",
    ],
    "pandas-default.json": REVIEWS,
    "utf-16.txt": REVIEWS,
    "wrapped.json": REVIEWS,
}


def test_every_case_is_listed():
    assert {file.stem for file in (CASES / "series").iterdir()} == set(SERIES)
    assert {file.name for file in (CASES / "datasets").iterdir()} == {*DATASETS, "short-first-row.csv"}


@pytest.mark.parametrize("case", SERIES)
def test_a_series(case):
    (answers, name, count, first, last, following), path = SERIES[case], CASES / "series" / f"{case}.csv"
    if answers:
        with pytest.raises(AmbiguousInput) as raised:
            read_series(path)
        assert [raised.value.option] == list(answers)
        assert raised.value.choices == OFFERED.get(case, raised.value.choices)
    series = read_series(path, **answers)
    assert (series.name, len(series.values), series.values[-1]) == (name, count, last)
    np.testing.assert_array_equal(series.values[: len(first)], list(first))
    future = series.future_times(1)
    assert future is None if following is None else future[0] == np.datetime64(following)
    np.testing.assert_array_equal(read_series(series).values, series.values)


@pytest.mark.parametrize("case", ["office-hours", "weeks-moved-by-holidays", "twice-a-month", "clock-change"])
def test_times_stay_as_they_are_written(case):
    path = CASES / "series" / f"{case}.csv"
    np.testing.assert_array_equal(read_series(path).times, pd.to_datetime(pd.read_csv(path).iloc[:, 0]))


@pytest.mark.parametrize("case", DATASETS)
def test_a_data_set(case):
    assert [row.text for row in read_dataset(CASES / "datasets" / case)] == DATASETS[case]


def test_a_short_first_row_is_asked_about():
    path = CASES / "datasets" / "short-first-row.csv"
    with pytest.raises(AmbiguousInput, match=r"'Loved it \| positive', may be names or data") as raised:
        read_dataset(path)
    assert (raised.value.option, raised.value.choices) == ("header", ("yes", "no"))
    rows = read_dataset(path, header="no", gold="column 2")
    assert [(row.text[:8], row.gold) for row in rows] == [("Loved it", "positive"), ("The plot", "negative")]
