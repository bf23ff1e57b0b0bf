"""Write a file where a user asked for it."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from flowcore.errors import InputError

# Leaves room for the partial file's prefix and suffix within a file name's 255 bytes.
NAME_CHARACTERS = 50


def write_whole(path: str | os.PathLike[str], data: bytes) -> None:
    """Write all of a file or none of it, so that a full disk never costs an earlier one.

    An earlier file keeps its permissions, and a link keeps pointing at it. A pipe or device is written to.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A file is named by a path, not by {type(path).__name__}.")
    name = os.path.expanduser(path)
    try:
        if not os.path.basename(name) or os.path.isdir(name):
            raise InputError(f"“{path}” does not name a file; add a file name.")
        earlier = None
        with suppress(FileNotFoundError):
            earlier = os.stat(name)
        if earlier is None or stat.S_ISREG(earlier.st_mode):
            _replace(Path(os.path.realpath(name)), data, earlier)
        else:
            _stream(name, data)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} could not be written ({reason}); choose another place.") from error


def _replace(path: Path, data: bytes, earlier: os.stat_result | None) -> None:
    if earlier:  # Replacing a file would get round its being read-only.
        path.open("ab").close()
    partial = path.with_name(f".{path.name[:NAME_CHARACTERS]}.{os.getpid()}.partial")
    mode = stat.S_IMODE(earlier.st_mode) if earlier else 0o666
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if earlier:
            with suppress(PermissionError, AttributeError):  # Not every user or system can give a file away.
                os.chown(partial, earlier.st_uid, earlier.st_gid)
            partial.chmod(mode)
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def _stream(name: str, data: bytes) -> None:
    # Without O_NONBLOCK, opening a pipe that nobody reads would wait for ever.
    with open(os.open(name, os.O_WRONLY | getattr(os, "O_NONBLOCK", 0)), "wb") as file:
        if os.name == "posix":
            os.set_blocking(file.fileno(), True)
        file.write(data)
