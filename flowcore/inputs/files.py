"""Take the contents of a path, bytes or an open file, within the size limit."""

import io
import math
import os
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from flowcore.errors import InputError
from flowcore.limits import MAX_FILE_BYTES

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def named_file(data: bytes, name: str) -> io.BytesIO:
    """So that messages can name it."""
    file = io.BytesIO(data)
    file.name = name
    return file


def file_name(source: object) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return Path(name).name if isinstance(name, str | os.PathLike) else ""


def describe(source: object) -> str:
    """The words that start a message about `source`."""
    return f"The file {name[:80]!r}" if (name := file_name(source)) else "The file"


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


def decoded(data: bytes, subject: str) -> str:
    """With every line ending as a newline."""
    # Left to rank them itself, it reads "°C" as Chinese, and some valid UTF-8 as Windows-1252.
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    found = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if found is None or (found.encoding == "cp1252" and found.chaos > 0.5):  # such as Cyrillic read that way
        raise InputError(f"{subject} is not text in UTF-8, UTF-16 or Windows-1252; save it in UTF-8.")
    return io.IncrementalNewlineDecoder(None, translate=True).decode(str(found), final=True)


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
