"""Read .npy and .npz files without unpickling, and without trusting the sizes that they declare."""

import io
import math
import zipfile
from typing import IO

import numpy as np
from numpy.lib import format as npy

from flowcore.errors import InputError
from flowcore.inputs.files import Source, describe, read_bytes
from flowcore.limits import MAX_ARRAYS, MAX_UNPACKED_BYTES


def read_arrays(source: Source) -> dict[str, np.ndarray]:
    """The arrays of the .npz file `source`, by name. The one array of a .npy file is named "arr_0".

    >>> np.savez("own.npz", attention=np.eye(2))
    >>> list(read_arrays("own.npz"))
    ['attention']
    """
    data, subject = read_bytes(source), describe(source)
    try:
        if data.startswith(npy.MAGIC_PREFIX):
            return {"arr_0": _read_array(io.BytesIO(data), len(data), subject)}
        if data.startswith(b"PK"):
            return _read_archive(data, subject)
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{subject} does not fit in the free memory; save smaller arrays.") from None
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own kinds.
        raise InputError(f"{subject} is damaged or incomplete; save or copy it again.") from error
    raise _not_numpy(subject)


def _not_numpy(subject: str) -> InputError:
    return InputError(f"{subject} is not a NumPy .npy or .npz file; save it with numpy.save or numpy.savez.")


def _check_unpacked(size: int, subject: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{subject} unpacks to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GB; "
            "save fewer or smaller arrays."
        )


def _read_archive(data: bytes, subject: str) -> dict[str, np.ndarray]:
    # The count in the closing record, which zipfile ignores: a damaged directory can hide members.
    count = int.from_bytes(data[data.rindex(b"PK\x05\x06") + 10 :][:2], "little")
    if count > MAX_ARRAYS:
        raise InputError(f"{subject} holds more than the limit of {MAX_ARRAYS:,} arrays; stack them.")
    arrays = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if len({member.filename for member in members}) != count:
            raise zipfile.BadZipFile("the directory lists another number of members")
        _check_unpacked(sum(member.file_size for member in members), subject)
        for member in members:
            # zipfile unpacks other methods, which NumPy never writes, without a bound.
            bounded = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if not (bounded and member.filename.endswith(".npy")):
                raise _not_numpy(subject)
            with archive.open(member) as file:
                arrays[member.filename.removesuffix(".npy")] = _read_array(file, member.file_size, subject)
    if not arrays:
        raise InputError(f"{subject} holds no arrays; pass them to numpy.savez after the file name.")
    return arrays


def _read_array(file: IO[bytes], size: int, subject: str) -> np.ndarray:
    # NumPy reads as long a header as the file claims before it checks the length.
    header = io.BytesIO(file.read(2**14))
    major, _ = npy.read_magic(header)
    shape, _, dtype = (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(header)
    if dtype.hasobject:
        raise InputError(
            f"{subject} holds pickled Python objects, which are unsafe to load; "
            "save plain arrays of numbers or strings."
        )
    _check_unpacked(math.prod(shape) * max(dtype.itemsize, 1), subject)
    # An exact fit also makes the read reach a member's end, where zipfile verifies the checksum.
    if header.tell() + math.prod(shape) * dtype.itemsize != size:
        raise ValueError("the header does not match the size of the data")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
