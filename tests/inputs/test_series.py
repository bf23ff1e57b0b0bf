import pickle

import numpy as np
import pandas as pd
import pytest

from flowcore.errors import InputError
from flowcore.inputs import formats
from flowcore.inputs import series as series_module
from flowcore.inputs.series import AmbiguousInput, Series, read_series
from tests.inputs.series_checks import (
    CLEAN,
    DAYS,
    NAN,
    ROWS,
    VALUES,
    assert_series,
    assert_times,
    dated,
    read,
)

TWO_WAYS = {"oldest-first": [1, 2], "newest-first": [2, 1]}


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
    "shuffled": "date,sales\n" + "\n".join(ROWS.split()[at] for at in (1, 2, 0)),
    "facts above": "Station,Berlin\nLatitude,52.5\n\n" + CLEAN,
    "footnotes": CLEAN.replace("02-01,7", "02-01 (p),7*"),
    "dates across": "," + ",".join(DAYS) + "\nsales,1200.5,-3.25,7",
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
        ("2020/21|2021/22", "2020|2021", "2022"),
        ("Juni 2024|juil. 2024", "2024-06|2024-07", "2024-08"),
        ("2024-01-31 23:00|2024-01-31 24:00", "2024-01-31T23|2024-02-01T00", "2024-02-01T01"),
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


@pytest.mark.parametrize(
    "labels",
    [
        "Dec 30|Dec 31|Jan 1|Jan 2",
        "5-Jan|12-Jan|19-Jan|26-Jan|2-Feb",
        "01-Nov|01-Dec|01-Jan|01-Feb",
        "30.01.|31.01.|01.02.|02.02.",
        "Thu|Fri|Mon|Tue",
        "October|November|December|January",
        "Week 9|Week 10|Week 11",
        "Q3 FY23|Q4 FY23|Q1 FY24|Q2 FY24",
        "Jan 5 09:00|Jan 5 10:00|Jan 5 11:00",
    ],
)
def test_labels_with_no_year_keep_their_rows_in_order(labels):
    labels = labels.split("|")
    assert_series(series := dated(labels), range(len(labels)))
    assert list(series.labels) == labels
    assert_series(dated(labels[::-1]), range(len(labels))[::-1], note="reversed")


def test_a_fiscal_year_beside_its_months_does_not_shuffle_them():
    text = "Year,Month,v\n2023,Nov,1\n2023,Dec,2\n2023,Jan,3\n2023,Feb,4"
    with pytest.raises(AmbiguousInput, match="how the rows run"):
        read(text)
    assert_series(read(text, direction="oldest-first"), [1, 2, 3, 4])


def test_the_summary_says_what_was_read():
    assert (
        read(CLEAN).summary
        == "Read 3 values of 'sales', 1 day apart, from 1200.5 (2024-01-30) to 7 (2024-02-01)."
    )
    assert read("1\n2").summary == "Read 2 values of 'column 1', one step for each row, from 1 to 2."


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
        ("R$ 1.200,50", 1200.5),
        ("12,50 zł", 12.5),
        ("-   €", 0),
    ],
)
def test_number_spellings(cell, value):
    assert read(f"date;v\n2024-01-01;{cell}\n2024-01-02;1").values.tolist() == [value, 1]


@pytest.mark.parametrize(
    ("text", "values", "note"),
    [
        ("1\n2\n3", [1, 2, 3], ""),
        (",Month,v\n0,March,7\n1,February,6\n2,January,5", [5, 6, 7], "reversed"),
        ("step,v,measure\n1,5,mean\n2,6,mean\n3,7,mean\n4,8,mean", [5, 6, 7, 8], ""),
        ("v,Month\n5,Jan\n6,Feb\n11,Total", [5, 6], "totals"),
        ("Month,v\nJan,5\nFeb,6\nMar,NA\nSource: the shop,", [5, 6, NAN], "skipped"),
        ("Shop\n2024 sales\n1\n2\n3", [1, 2, 3], "skipped"),
        ('v\n1\n""\n3', [1, NAN, 3], "Gaps"),
        ("v\n1\n\n3", [1, 3], "Blank lines"),
        ("v\n1,5\n2\n3,25", [1.5, 2, 3.25], ""),
        ("v\n-1200\n-999\n3", [-1200, -999, 3], ""),
        ("step,v\n3,7\n2,5\n1,6", [6, 5, 7], "reversed"),
        ("time,v\n10:01,7\n10:00,5\n9:59,6", [6, 5, 7], "reversed"),
        ("time,v\n23:58,7\n23:59,5\n0:00,6\n0:01,4", [7, 5, 6, 4], ""),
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
        ("a;v\nx1;1.234\nx2;2.345", "decimal", {".": [1.234, 2.345], ",": [1234, 2345]}),
        ("date,v\n24-01-05,1\n24-01-06,2\n24-01-07,3", "date_order", {"dmy": [1, 2, 3], "ymd": [1, 2, 3]}),
        ("Sales\n1,5\n2,7", "decimal", {".": [5, 7], ",": [1.5, 2.7]}),
        ("a;v\nx;1\ny;2", "direction", TWO_WAYS),
        ("time,v\n23:59,1\n0:00,2", "direction", TWO_WAYS),
        ("Miesiąc;v\nlipiec;1\nczerwiec;2", "direction", TWO_WAYS),
        ("when,v\n1 day ago,1\n2 days ago,2", "direction", TWO_WAYS),
        (",Miesiąc,v\n0,lipiec,1\n1,czerwiec,2", "direction", TWO_WAYS),
        ("date,km,time\n2024-01-01,5,30\n2024-01-02,6,40", "column", {"km": [5, 6], "time": [30, 40]}),
        (",v\n1,1\n0,2", "direction", TWO_WAYS),
        ("2024\n1\n2", "header", {"yes": [1, 2], "no": [2024, 1, 2]}),
        ("v\n1\n-999\n3", "gap_code", {"gap": [1, NAN, 3], "value": [1, -999, 3]}),
        ("v\n1\n9999\n3", "gap_code", {"gap": [1, NAN, 3], "value": [1, 9999, 3]}),
        (
            "date,v\n2024-01-01,1\n2024-01-02,7\n2024-01-02,7",
            "repeats",
            {"sum": [1, 14], "mean": [1, 7], "last": [1, 7], "separate": [1, 7, 7]},
        ),
        ("shop,v\nA,1\nB,2\nA,3\nB,4", "series_id", {"A": [1, 3], "B": [2, 4], "all rows": [1, 2, 3, 4]}),
        ("Land,2021,2022,2023\nA,1,2,3\nB,4,5,6", "column", {"A": [1, 2, 3], "B": [4, 5, 6]}),
    ],
)
def test_ambiguity_is_asked_and_each_answer_works(text, option, answers):
    with pytest.raises(AmbiguousInput) as raised:
        read(text)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.option, error.choices) == (option, tuple(answers))
    for answer, values in answers.items():
        series = read(text, **{option: answer})
        np.testing.assert_array_equal(series.values, values)
        assert series.choices[option] == (answer, error.choices)


def test_the_header_that_pandas_gives_a_series_with_no_name_is_asked_about():
    with pytest.raises(AmbiguousInput, match="'0', which may be a name or a value"):
        read(text := pd.Series([5, 7]).to_csv())
    assert_series(read(text, header="yes"), [5, 7])


def test_one_number_or_two_columns_is_asked():
    with pytest.raises(AmbiguousInput, match="one number or two columns"):
        read("1,5\n2,7\n3,1")
    assert_series(read("1,5\n2,7\n3,1", decimal=","), [1.5, 2.7, 3.1])
    assert_series(read("1,5\n2,7\n3,1", decimal="."), [5, 7, 1])


def test_even_steps_settle_the_date_order():
    months = pd.date_range("2022-01-01", periods=14, freq="MS")
    assert_series(dated(months.strftime("%d/%m/%Y")), range(14), months)
    assert_series(dated(months.strftime("%m/%d/%Y")), range(14), months)


def test_a_date_order_that_is_given_is_obeyed():
    assert_series(dated(["01/01/20", "01/01/21"], date_order="mdy"), [0, 1], ["2020", "2021"])
    with pytest.raises(InputError, match="'13/01/2024' on line 3 is not a date"):
        dated(["12/01/2024", "13/01/2024"], date_order="mdy")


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
        (CLEAN + ",1204.25", "'' on line 5 is not a date"),
        (CLEAN + "2023-02-02,8\n2024-02-03,9", "'2023-02-02' on line 5 lies far from the other times"),
        (CLEAN + "2024-02-01,8", "'2024-02-01' comes again on line 5"),
        (CLEAN + "2042-02-02,8", "'2042-02-02' on line 5 lies far"),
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
    monkeypatch.setattr(formats, f"MAX_TABLE_{unit.upper()}", 3)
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
