import io
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy

from flowcore.errors import InputError
from flowcore.inputs import archives
from flowcore.inputs.archives import read_arrays

WEIGHTS = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def zipped(name, data, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize(
    "array", [WEIGHTS, np.asfortranarray(WEIGHTS), WEIGHTS.astype(">f2"), np.array(["[CLS]", "é😀"])]
)
def test_npy(array):
    np.testing.assert_array_equal(read_arrays(saved(np.save, array))["arr_0"], array, strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_keeps_names_and_order(save):
    arrays = read_arrays(saved(save, weights=WEIGHTS, labels=["a", "b"], empty=np.zeros(0), scalar=3))
    assert list(arrays) == ["weights", "labels", "empty", "scalar"]
    np.testing.assert_array_equal(arrays["weights"], WEIGHTS)
    assert (arrays["labels"].tolist(), arrays["empty"].size, arrays["scalar"]) == (["a", "b"], 0, 3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"1,2\n3,4\n", "not a NumPy"),
        (zipped("archive/data.pkl", b"x"), "not a NumPy"),
        (zipped("a.npy", saved(np.save, WEIGHTS), zipfile.ZIP_BZIP2), "not a NumPy"),
        (saved(np.save, np.array([{}, None])), "pickled"),
        (saved(np.savez, a=np.array([{}, None])), "pickled"),
        (saved(np.savez), "holds no arrays"),
        (saved(np.save, WEIGHTS)[:-1], "damaged or incomplete"),
    ],
    ids=["csv", "torch", "bzip2", "pickle", "pickle in npz", "no arrays", "cut short"],
)
def test_refusals(data, cause):
    with pytest.raises(InputError, match=cause):
        read_arrays(data)


def test_a_declared_size_past_the_limit_is_refused():
    header = saved(npy.write_array_header_1_0, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    for data in (header, zipped("a.npy", header)):
        with pytest.raises(InputError, match="limit of 1 GB"):
            read_arrays(data)


def test_the_limits_count_all_arrays_together(monkeypatch):
    data = saved(np.savez_compressed, a=np.zeros(100), b=np.zeros(100))
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more"):
        read_arrays(data)
    monkeypatch.setattr(archives, "MAX_ARRAYS", 1)
    with pytest.raises(InputError, match="limit of 1 arrays"):
        read_arrays(data)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_is_refused_or_keeps_its_values(save):
    data = saved(save, a=WEIGHTS, b=WEIGHTS + 1)
    for position in range(len(data)):
        flipped = data[:position] + bytes([data[position] ^ 0x55]) + data[position + 1 :]
        for damaged in (flipped, data[:position]):
            try:
                arrays = read_arrays(damaged)
            except InputError:
                continue
            np.testing.assert_equal(arrays, {"a": WEIGHTS, "b": WEIGHTS + 1})
