"""Take the contents of a path, bytes or an open file, within the size limit."""

import io
import os
from pathlib import Path
from typing import IO

from flowcore.errors import InputError
from flowcore.limits import MAX_FILE_BYTES

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]


def describe(source: object) -> str:
    """The words that start a message about `source`."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if isinstance(name, str | os.PathLike) and Path(name).name:
        return f"The file {Path(name).name[:80]!r}"
    return "The file"


def read_bytes(source: Source) -> bytes:
    try:
        data = _contents(source)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no file at {str(source)[:200]!r}; check the path.") from None
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(f"{describe(source)} cannot be opened ({reason}); give a readable file.") from error
    if not data:
        raise InputError(f"{describe(source)} is empty; save or upload it again.")
    return data


def read_text(source: Source) -> str:
    """The decoded file, with every line ending as a newline."""
    data = read_bytes(source)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:  # A guessed code page would turn °C into 癈 without a word.
        raise InputError(
            f"{describe(source)} is not text in UTF-8; save it with that encoding (in Excel, as CSV UTF-8)."
        ) from None
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def _contents(source: Source) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        _check_size(memoryview(source).nbytes, source)
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if path.is_dir():
            raise InputError(f"{str(source)!r} is a folder; give one of the files in it.")
        with path.open("rb") as file:
            return _contents(file)
    if not hasattr(source, "read"):
        raise InputError(f"Input of type {type(source).__name__} cannot be read; give a path or a file.")
    if hasattr(source, "seekable") and source.seekable():
        _check_size(source.seek(0, os.SEEK_END), source)
        source.seek(0)  # An upload is read again on every rerun of a page.
    data = source.read(MAX_FILE_BYTES + 1)
    if not isinstance(data, bytes):
        raise InputError(f"{describe(source)} is open as text; open it in binary mode ('rb').")
    _check_size(len(data), source)
    return data


def _check_size(size: int, source: Source) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{describe(source)} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB; use a smaller one."
        )
