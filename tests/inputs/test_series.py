import pickle

import numpy as np
import pandas as pd
import pytest

from flowcore.errors import InputError
from flowcore.inputs import series as series_module
from flowcore.inputs import tables
from flowcore.inputs.series import AmbiguousInput, Series, read_series

NAN = float("nan")
VALUES = [1200.5, -3.25, 7.0]
DAYS = ["2024-01-30", "2024-01-31", "2024-02-01"]
ROWS = "2024-01-30,1200.5\n2024-01-31,-3.25\n2024-02-01,7\n"
CLEAN = "date,sales\n" + ROWS


def read(text, **options):
    return read_series(text.encode(), **options)


def dated(dates, **options):
    return read("date;v\n" + "".join(f"{date};{n}\n" for n, date in enumerate(dates)), **options)


def assert_times(times, expected):
    np.testing.assert_array_equal(times, np.array(expected, "datetime64[ns]"), strict=True)


def assert_series(series, values, times=None, note=""):
    np.testing.assert_array_equal(series.values, np.array(values, float), strict=True)
    if times is None:
        assert series.times is None
    else:
        assert_times(series.times, times)
    assert note in " ".join(series.notes)


def test_a_clean_file_has_no_notes():
    series = read(CLEAN)
    assert_series(series, VALUES, DAYS)
    assert (series.name, series.notes) == ("sales", ())


SAVED = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted": '"date","sales"\n"2024-01-30","1,200.5"\n"2024-01-31","-3.25"\n"2024-02-01","7"',
    "title": "Sales, 2024\nExported 2024-02-02\n\n" + CLEAN,
    "padded title": "Sales in 2024,\n,\n" + CLEAN,
    "units": "date,sales\n,EUR\n" + ROWS,
    "dashes for units": "date,sales\n,-\n" + ROWS,
    "empty rows": CLEAN.replace("\n", "\n\n,\n"),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "footer": CLEAN + "Total,1204.25\n\nSource: the shop\n",
    "comment": CLEAN.replace("\n2024-02", "\n# February\n2024-02"),
    "repeated header": CLEAN.replace("\n2024-02", "\ndate,sales\n2024-02"),
    "repeated row": CLEAN + "2024-02-01,7\n",
    "newest first": "date,sales\n" + "\n".join(ROWS.split()[::-1]),
    "date last": "sales,date\n1200.5,2024-01-30\n-3.25,2024-01-31\n7,2024-02-01",
    "row numbers": ",date,sales\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS.split())),
    "date in parts": "Year,Month,Day,sales\n2024,Jan,30,1200.5\n2024,1,31,-3.25\n2024,2,1,7",
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(form):
    series = read(SAVED[form])
    assert_series(series, VALUES, DAYS)
    assert series.name == "sales"


def test_no_header():
    assert_series(read(ROWS), VALUES, DAYS)


@pytest.mark.parametrize(
    "spelling",
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%Y", "%A, %B %d, %Y", "%Y年%m月%d日"],
)
def test_date_spellings(spelling):
    assert_series(dated(day.strftime(spelling).upper() for day in pd.to_datetime(DAYS)), [0, 1, 2], DAYS)


@pytest.mark.parametrize(
    ("dates", "times", "following"),
    [
        ("2020|2021", "2020|2021", "2022"),
        ("Nov 2023|dec-23", "2023-11|2023-12", "2024-01"),
        ("2023Q3|Q4 2023", "2023-07|2023-10", "2024-01"),
        ("2024-W01|2024-W02", "2024-01-01|2024-01-08", "2024-01-15"),
        ("2024-01-31|2024-02-29", "2024-01-31|2024-02-29", "2024-03-31"),
        ("Jan 15th, 2024|Feb 15th, 2024", "2024-01-15|2024-02-15", "2024-03-15"),
        ("1/31/2024 11:00 AM|1/31/2024 12:00 PM", "2024-01-31T11|2024-01-31T12", "2024-01-31T13"),
        ("45321|45322", "2024-01-30|2024-01-31", "2024-02-01"),
        ("1704067200|1704070800", "2024-01-01T00|2024-01-01T01", "2024-01-01T02"),
        ("2024-01-01T09:00+09:00|2024-01-01T10:00+09:00", "2024-01-01T09|2024-01-01T10", "2024-01-01T11"),
        ("2024-03-31T01:00+01:00|2024-03-31T03:00+02:00", "2024-03-31T00|2024-03-31T01", "2024-03-31T02"),
        ("2024-03-31T00:00+01:00|2024-04-01T00:00+02:00", "2024-03-31|2024-04-01", "2024-04-02"),
    ],
)
def test_calendar_steps(dates, times, following):
    series = dated(dates.split("|"))
    assert_series(series, [0, 1], times.split("|"))
    assert_times(series.future_times(1), [following])


def test_a_column_of_years():
    assert_series(read("Year,v\n2021,5\n2020,4\n2019,3"), [3, 4, 5], ["2019", "2020", "2021"])


def test_date_and_clock_in_two_columns():
    series = read("date,time,v\n2024-01-01,22:00,1\n2024-01-01,23:00,2\n2024-01-02,0:00,3")
    assert_series(series, [1, 2, 3], ["2024-01-01T22", "2024-01-01T23", "2024-01-02T00"])


def test_weekends_are_not_gaps_in_working_days():
    days = pd.bdate_range("2024-01-04", "2024-01-12").strftime("%Y-%m-%d").tolist()
    series = dated(days)
    assert_series(series, range(7), days)
    assert_times(series.future_times(1), ["2024-01-15"])


def test_drifting_times_are_moved_with_a_note():
    series = dated(f"2024-01-01 10:{clock}" for clock in ("00:00", "01:01", "01:59", "03:02", "04:00"))
    assert_series(series, range(5), [f"2024-01-01T10:0{minute}" for minute in range(5)], "moved")


@pytest.mark.parametrize(
    "row", ["", "2024-01-31,\n", "2024-01-31\n", "2024-01-31,#N/A\n", "2024-01-31,NaN\n"]
)
def test_gaps_stay_missing(row):
    series = read(f"date,v\n2024-01-29,1\n2024-01-30,2\n{row}2024-02-01,4\n")
    assert_series(series, [1, 2, NAN, 4], ["2024-01-29", *DAYS], "1 of 4 steps")


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("12,34,567", 1234567),
        ("-2\u202f000 000,25 €", -2000000.25),
        ("CHF 1'234.5", 1234.5),
        ("($1,200.50)", -1200.5),
        ("−1,5E-3", -0.0015),
        ("12.5 %", 12.5),
    ],
)
def test_number_spellings(cell, value):
    assert read(f"date;v\n2024-01-01;{cell}\n2024-01-02;1").values.tolist() == [value, 1]


@pytest.mark.parametrize(
    ("text", "values", "note"),
    [
        ("1\n2\n3", [1, 2, 3], ""),
        ("Shop\n2024 sales\n1\n2\n3", [1, 2, 3], "skipped"),
        ('v\n1\n""\n3', [1, NAN, 3], "Gaps"),
        ("v\n1\n\n3", [1, 3], "Blank lines"),
        ("v\n1,5\n2\n3,25", [1.5, 2, 3.25], ""),
        ("v\n1\n-999\n3", [1, -999, 3], "-999 was read as a value"),
        ("step,v\n3,7\n2,5\n1,6", [6, 5, 7], "reversed"),
        ("time,v\n10:01,7\n10:00,5\n9:59,6", [6, 5, 7], "reversed"),
        ("time,v\n23:58,7\n23:59,5\n0:00,6\n0:01,4", [7, 5, 6, 4], "oldest first"),
        ("time,v\n23:59,5\n0:00,6", [5, 6], "oldest first"),
    ],
)
def test_series_without_dates(text, values, note):
    series = read(text)
    assert_series(series, values, None, note)
    assert series.future_times(3) is None


@pytest.mark.parametrize(
    ("text", "option", "answers"),
    [
        ("date,Open,Close\n2024-01-01,1,2\n2024-01-02,3,4", "column", {"Open": [1, 3], "Close": [2, 4]}),
        ("date,v\n01/02/2024,1\n02/01/2024,2", "date_order", {"dmy": [2, 1], "mdy": [1, 2]}),
        ("a;v\nx;1.234\ny;2.345", "decimal", {".": [1.234, 2.345], ",": [1234, 2345]}),
    ],
)
def test_ambiguity_is_asked_and_each_answer_works(text, option, answers):
    with pytest.raises(AmbiguousInput) as raised:
        read(text)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.option, error.choices) == (option, tuple(answers))
    for answer, values in answers.items():
        assert read(text, **{option: answer}).values.tolist() == values


def test_one_number_or_two_columns_is_asked():
    with pytest.raises(AmbiguousInput, match="one number or two columns"):
        read("1,5\n2,7\n3,1")
    assert_series(read("1,5\n2,7\n3,1", decimal=","), [1.5, 2.7, 3.1])
    assert_series(read("1,5\n2,7\n3,1", decimal="."), [5, 7, 1])


def test_even_steps_settle_the_date_order():
    months = pd.date_range("2022-01-01", periods=14, freq="MS")
    assert_series(dated(months.strftime("%d/%m/%Y")), range(14), months, "day first")
    assert_series(dated(months.strftime("%m/%d/%Y")), range(14), months, "month first")


def test_column_names_ignore_case():
    assert read(CLEAN, column="SALES").name == "sales"
    with pytest.raises(AmbiguousInput, match="named 'price'; choose the column from 'sales'"):
        read(CLEAN, column="price")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,sales\n", "no column of numbers"),
        ("1 5\n2 6\n3 7", "no column of numbers"),
        ("1,2,3,4,5", "only one row"),
        (CLEAN + "2024-02-02,ten", "'ten' on line 5 is not a number"),
        ("v\ninf\n1\n2", "'inf' on line 2"),
        ("v\n1\n#DIV/0!\n2", "'#DIV/0!' on line 3"),
        ("v\n1\n2\n#REF!", "'#REF!' on line 4"),
        ("v\n1\n1e999", "Value 2 is infinite"),
        (CLEAN + "2024-02-30,1", "'2024-02-30' on line 5 is not a date"),
        ("Monat;v\nJuli 2024;1\nJuni 2024;2", "'Juli 2024' on line 2 is not a date"),
        ("date,v\n24-01-05,1\n24-01-06,2\n24-01-07,3", "four digits"),
        (CLEAN + "2024-02-01,8", "2024-02-01 comes again on line 5"),
        (CLEAN + "2042-02-02,8", "mostly gaps.* 2042-02-02 on line 5"),
        (CLEAN + "2024-02-02 12:00,8", "line 5 is off the series' regular step"),
        (CLEAN + "2024-02-02,1,5", "Line 5 has more cells"),
        (CLEAN + '2024-02-02,"1', "Line 5 opens a quote"),
        ("date,v\n1500-01-01,1\n1501-01-01,2", "between 1678 and 2261"),
        ("date,v\n2024-01-01,1\n2024-01-02,", "fewer than two values"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("unit", ["lines", "cells"])
def test_table_limits(unit, monkeypatch):
    monkeypatch.setattr(tables, f"MAX_TABLE_{unit.upper()}", 3)
    with pytest.raises(InputError, match=f"limit of 3 {unit}"):
        read(CLEAN)


def test_numbers_in_memory(monkeypatch):
    for source in ([1, None, 3], np.ma.masked_equal([1, 2, 3], 2), np.array([[1], [NAN], [3]])):
        assert_series(read_series(source), [1, NAN, 3])
    with pytest.raises(InputError, match="not one row of numbers"):
        read_series(np.ones((3, 2)))
    monkeypatch.setattr(series_module, "MAX_SERIES_STEPS", 3)
    with pytest.raises(InputError, match="limit of 3 steps"):
        read_series(range(4))


def test_pandas_objects_keep_every_digit():
    values = [1.234, 1 / 3, 1e-20]
    assert_series(read_series(pd.Series(values, pd.to_datetime(DAYS))), values, DAYS)
    assert_series(read_series(pd.DataFrame({"day": DAYS, "a": 1, "b": values}), "b"), values, DAYS)


def test_a_series_is_checked_again_without_change():
    first = read(SAVED["newest first"])
    again = read_series(first)
    assert_series(again, VALUES, DAYS)
    assert (again.name, again.notes) == (first.name, first.notes)
    with pytest.raises(InputError, match="times do not match"):
        read_series(Series(first.values, first.times[:2]))


def test_a_mistyped_file_is_read_or_refused_but_never_crashes():
    random = np.random.default_rng(0)
    for text in random.choice(list(SAVED.values()), 300):
        position = random.integers(len(text))
        typo = random.choice(["", *',;"\n\t-./:09 #x'])
        try:
            series = read(text[:position] + typo + text[position + random.integers(3) :])
        except InputError:
            continue
        assert series.times is None or (np.diff(series.times) > np.timedelta64(0, "s")).all()
