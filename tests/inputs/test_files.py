import io
import subprocess
import sys
from pathlib import Path

import pytest

from flowcore.errors import InputError
from flowcore.inputs import files
from flowcore.inputs.files import decoded, read_bytes
from flowcore.limits import MAX_FILE_BYTES


def test_every_kind_of_source_gives_the_contents(tmp_path):
    path = tmp_path / "a b é.bin"
    path.write_bytes(b"abc")
    for source in (path, str(path), b"abc", bytearray(b"abc"), memoryview(b"abc"), io.BytesIO(b"abc")):
        assert read_bytes(source) == b"abc"


def test_an_upload_can_be_read_twice():
    upload = io.BytesIO(b"abc")
    assert [read_bytes(upload), read_bytes(upload)] == [b"abc", b"abc"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"", "is empty"),
        ("no/such/file.csv", "no file at 'no/such/file.csv'"),
        (".", "is a folder"),
        ("a\0b", "cannot be opened"),
        (io.StringIO("abc"), "binary mode"),
        (None, "type NoneType"),
    ],
)
def test_unusable_sources_are_refused_with_the_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        read_bytes(source)


def test_a_file_past_the_limit_is_refused_unread():
    class Huge(io.BytesIO):
        def seek(self, *_):
            return MAX_FILE_BYTES + 1

        def read(self, *_):
            pytest.fail("The file was read.")

    with pytest.raises(InputError, match="limit of 200 MB"):
        read_bytes(Huge())


def test_a_pipe_is_held_to_the_limit(monkeypatch):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    monkeypatch.setattr(files, "MAX_FILE_BYTES", 3)
    assert read_bytes(Pipe(b"abc")) == b"abc"
    with pytest.raises(InputError, match="larger than the limit"):
        read_bytes(Pipe(b"abcd"))


def test_text_loses_its_bom_and_has_one_line_ending():
    assert decoded("\ufeff°C\r\n😀\r这\n".encode(), "") == "°C\n😀\n这\n"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "text", ["Temperature °C", "a;b\n1;5 €\n2;6 €", "It’s “naïve”…", "charset=latin-1 é"]
)
def test_the_encodings_that_excel_saves(text, encoding):
    assert decoded(text.encode(encoding), "") == text


def test_valid_utf_8_is_never_taken_for_windows_1252():
    symbols = "−–’“…°€£₩µ²×é😀这ж→™"
    assert [decoded(f"a {one}5\n".encode(), "")[2] for one in symbols] == list(symbols)
    for text in (f"date;v\n2024-01-01;{one}1,5E-3{other}\n" for one in symbols for other in ("", *symbols)):
        assert decoded(text.encode(), "") == text


@pytest.mark.parametrize(("text", "encoding"), [("Очень хороший фильм", "cp1251"), ("这部电影很好看", "gbk")])
def test_another_script_s_code_page_is_refused(text, encoding):
    with pytest.raises(InputError, match="save it in UTF-8"):
        decoded(text.encode(encoding), "The file")


def test_the_readers_load_neither_torch_nor_streamlit():
    code = (
        "import sys; from flowcore.inputs import archives, datasets, images, series; "
        "print({'torch', 'streamlit'} & set(sys.modules))"
    )
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == "set()"
