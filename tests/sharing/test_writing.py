import os
import stat

import pytest

from flowcore import InputError
from flowcore.core.writing import write_whole


def test_a_file_keeps_its_permissions_and_its_links(tmp_path):
    (real := tmp_path / "private").write_bytes(b"old")
    real.chmod(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_whole(link, b"new")
    assert link.is_symlink() and real.read_bytes() == b"new" and stat.S_IMODE(real.stat().st_mode) == 0o600
    real.chmod(0o666)
    write_whole(real, b"shared")
    assert stat.S_IMODE(real.stat().st_mode) == 0o666 and sorted(tmp_path.iterdir()) == [link, real]


def test_the_home_folder_and_the_longest_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_whole(f"~/{'a' * 255}", b"data")
    assert (tmp_path / ("a" * 255)).read_bytes() == b"data"


def test_a_pipe_is_written_to_and_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InputError, match="could not be written"):
        write_whole(pipe, b"nobody reads")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_whole(pipe, b"data")
        assert reader.read() == b"data" and pipe.is_fifo()


@pytest.mark.parametrize(
    "name", ["", ".", "new/", "missing/file", "file/below", "nul\0", "a" * 300, "loop", None]
)
def test_a_bad_path_gets_one_sentence(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError) as refused:
        write_whole(name, b"data")
    assert "\n" not in str(refused.value) and sorted(os.listdir()) == ["file", "loop"]
