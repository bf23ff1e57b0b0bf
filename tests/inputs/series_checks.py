import numpy as np

from flowcore.inputs.series import read_series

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
