"""One series and one labelled table, in every way that people save them."""

import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from flowcore.errors import InputError
from flowcore.inputs import formats
from flowcore.inputs.datasets import read_dataset
from flowcore.inputs.series import AmbiguousInput, read_series

SALES = pd.DataFrame(
    {"Date": pd.date_range("2024-01-20", periods=14), "Sales (€)": np.arange(14) * 100.25 - 7}
)
TEXTS = ["A naïve, “charming” film – très bien", 'She said "no"; then\nleft', "NA", "1984", "Costs £5"]
REVIEWS = pd.DataFrame({"id": ["007", "8", "9", "10", "x"], "Text": TEXTS, "Label": [1, 0, 0, 1, 1]})


def upload(name, data):
    file = io.BytesIO(data.encode() if isinstance(data, str) else data)
    file.name = name
    return file


def workbook(frame, *more, **options):
    with pd.ExcelWriter(file := io.BytesIO(), engine="openpyxl") as writer:
        frame.to_excel(writer, sheet_name="Data", **options)
        for name, other in more:
            other.to_excel(writer, sheet_name=name, index=False)
        writer.book.create_sheet("Empty")
        if "startrow" in options:
            writer.sheets["Data"]["A1"] = "Report for 2024"
    return file.getvalue()


SAVED = {
    "a.csv": lambda frame: frame.to_csv(index=False),
    "index.csv": lambda frame: frame.to_csv(),
    "utf-8 with a mark.csv": lambda frame: frame.to_csv(index=False).encode("utf-8-sig"),
    "windows.csv": lambda frame: frame.to_csv(index=False, lineterminator="\r\n").encode("cp1252"),
    "german.csv": lambda frame: frame.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y").encode("cp1252"),
    "unicode.txt": lambda frame: frame.to_csv(sep="\t", index=False, date_format="%m/%d/%y").encode("utf-16"),
    "a.csv.gz": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
    "a.parquet": lambda frame: frame.to_parquet(),
    "index.parquet": lambda frame: frame.set_index(frame.columns[0]).to_parquet(),
    "a.xlsx": lambda frame: workbook(frame, index=False),
    "index.xlsx": lambda frame: workbook(frame),
    "title and margin.xlsx": lambda frame: workbook(frame, index=False, startrow=3, startcol=2),
    "no suffix": lambda frame: workbook(frame, index=False),
    "a.jsonl.gz": lambda frame: gzip.compress(
        frame.to_json(None, orient="records", lines=True, date_format="iso").encode()
    ),
    **{
        f"{orient}.json": lambda frame, orient=orient: frame.to_json(orient=orient, date_format="iso")
        for orient in ("columns", "index", "records", "split", "table")
    },
}


@pytest.mark.parametrize("name", SAVED)
def test_a_series(name):
    series = read_series(upload(name, SAVED[name](SALES)))
    assert series.name == "Sales (€)"
    np.testing.assert_array_equal(series.values, SALES["Sales (€)"])
    np.testing.assert_array_equal(series.times, SALES["Date"])


@pytest.mark.parametrize("name", SAVED)
def test_a_labelled_table(name):
    rows = read_dataset(upload(name, SAVED[name](REVIEWS)), gold="label")
    assert [row.text for row in rows] == TEXTS
    assert [(row.columns["id"], int(row.gold)) for row in rows] == list(
        zip(REVIEWS.id, REVIEWS.Label, strict=True)
    )


@pytest.mark.parametrize(
    "text", ['{"v":{"%d":1,"%d":2.5}}', '{"%d":1,"%d":2.5}', '[{"date":%d,"v":1},{"date":%d,"v":2.5}]']
)
def test_json_with_dates_in_milliseconds(text):
    series = read_series(upload("a.json", text % (1704067200000, 1704153600000)))
    assert (series.values.tolist(), str(series.times[1])[:10]) == ([1, 2.5], "2024-01-02")


def test_which_of_several_sheets_is_asked():
    file = upload("a.xlsx", workbook(SALES, ("Reviews", REVIEWS), index=False))
    with pytest.raises(AmbiguousInput) as raised:
        read_series(file)
    assert (raised.value.option, raised.value.choices) == ("sheet", ("Data", "Reviews"))
    assert len(read_series(file, sheet="data").values) == 14
    assert read_dataset(file, sheet="Reviews")[0].name == "row 2"


def test_a_sheet_that_understates_its_size_is_read_whole():
    source, file = zipfile.ZipFile(io.BytesIO(workbook(SALES, index=False))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as changed:
        for name in source.namelist():
            changed.writestr(name, source.read(name).replace(b'ref="A1:B15"', b'ref="A1:B3"'))
    assert openpyxl.load_workbook(file, read_only=True)["Data"].max_row == 3
    assert len(read_series(file).values) == 14


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.xlsx"])
def test_the_limits_hold_for_what_a_file_unpacks_to(name, monkeypatch):
    file = upload(name, SAVED[name](pd.DataFrame({"text": ["la " * 500] * 1000})))
    assert len(file.getvalue()) < 10**5 and len(read_dataset(file)) == 1000
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 10**6)
    with pytest.raises(InputError, match="over the limit of 1,000,000"):
        read_dataset(file)
    monkeypatch.setattr(formats, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="bytes once it is unpacked"):
        read_dataset(file)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.xlsx"])
def test_a_file_that_is_cut_short_is_named_as_damaged(name):
    with pytest.raises(InputError, match=f"'{name}' is damaged"):
        read_series(upload(name, SAVED[name](SALES)[:-30]))
