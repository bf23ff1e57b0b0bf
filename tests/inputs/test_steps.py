"""Rows are the steps. The calendar adds a gap only where a regular step is clearly missing."""

import numpy as np
import pandas as pd
import pytest

from tests.inputs.series_checks import (
    CLEAN,
    DAYS,
    NAN,
    VALUES,
    assert_series,
    assert_times,
    dated,
    read,
)


def test_weekends_are_not_gaps_in_working_days():
    days = pd.bdate_range("2024-01-04", "2024-01-12").strftime("%Y-%m-%d").tolist()
    series = dated(days)
    assert_series(series, range(7), days)
    assert_times(series.future_times(1), ["2024-01-15"])


def test_drifting_times_stay_as_they_are():
    times = [f"2024-01-01T10:{clock}" for clock in ("00:00", "01:01", "01:59", "03:02", "04:00")]
    assert_series(series := dated(times), range(5), times)
    assert_times(series.future_times(1), ["2024-01-01T10:05"])


def opening_times(days, hours, weeks=4, minutes=60):
    times = pd.date_range("2024-04-01", periods=weeks * 7 * 24 * 60 // minutes, freq=f"{minutes}min")
    return times[times.day_of_week.isin(days) & times.hour.isin(hours)]


SUMMERS = pd.date_range("2020", "2024")[pd.date_range("2020", "2024").month.isin([6, 7, 8])]
SCHEDULES = {
    "six days a week": opening_times(range(6), [0]),
    "Sunday to Thursday": opening_times([6, 0, 1, 2, 3], [0]),
    "a lunch break": opening_times(range(5), [9, 10, 11, 14, 15], minutes=15),
    "a short Saturday": opening_times(range(5), range(9, 18), 5).union(opening_times([5], [9, 10], 5)),
    "night shifts": opening_times(range(7), [22, 23, 0, 1, 2]),
    "summers": SUMMERS,
    "last working days": pd.date_range("2020", periods=30, freq="BME"),
    "the 15th and the last": pd.date_range("2020", periods=30, freq="SME"),
    "every four weeks": pd.date_range("2020", periods=30, freq="28D"),
    "quarter ends": pd.date_range("2020", periods=30, freq="QE"),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_only_a_step_that_the_schedule_has_is_a_gap(name):
    times = SCHEDULES[name]
    cut = len(times) - 7
    assert_series(series := dated(times[:cut]), range(cut), times[:cut])
    assert_times(series.future_times(7), times[cut:])
    assert_series(dated(times.delete(8)), np.insert(np.arange(len(times) - 1.0), 8, NAN), times)


@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
@pytest.mark.parametrize("turn", [1, -1])
def test_summer_time_neither_adds_nor_loses_a_step(start, turn):
    times = pd.date_range(start, periods=200, freq="15min", tz="Europe/Berlin").tz_localize(None)
    assert_series(dated(times[::turn]), range(200)[::turn], times)


def test_uneven_times_are_steps_all_the_same():
    times = pd.Timestamp("2024") + pd.to_timedelta(
        np.random.default_rng(0).integers(1, 999, 50).cumsum(), "min"
    )
    assert_series(series := dated(times), range(50), times, "not all evenly spaced")
    assert series.step == "unevenly spaced"
    assert_series(read(CLEAN + "2024-02-02 12:00,8"), [*VALUES, 8], [*DAYS, "2024-02-02T12"])
