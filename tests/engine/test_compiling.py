"""A damaged or unwritable cache of compiled code must cost only time."""

import errno
import importlib
import sys

import pytest
from numba.core.caching import IndexDataCacheFile

SOURCE = "from flowcore.engine.compiling import compiled\n@compiled\ndef double(x):\n    return 2 * x\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """The same function as a new process would find it."""
    (tmp_path / "kernel.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda: importlib.reload(importlib.import_module("kernel")).double
    del sys.modules["kernel"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_an_empty_or_cut_file_is_written_again(fresh, tmp_path, suffix, kept):
    fresh()(1)
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:kept])
    assert fresh()(2) == 4
    healed = fresh()
    assert healed(3) == 6 and healed.stats.cache_hits


@pytest.mark.parametrize("is_damaged", [False, True])
@pytest.mark.parametrize("code", [errno.EACCES, errno.ENOSPC])
def test_a_file_that_cannot_be_written_is_done_without(fresh, tmp_path, monkeypatch, code, is_damaged):
    def refuse(*_):
        raise OSError(code, "refused")

    if is_damaged:
        fresh()(1)
        next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    assert fresh()(2) == 4
