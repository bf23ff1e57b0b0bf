"""A batch's folder. Each row is committed to one SQLite file, from which the outputs are then written.

SQLite undoes a write that was cut off, and its lock, which keeps a second run out, dies with the process.
"""

import errno
import hashlib
import json
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from flowcore.batch.identity import CODE, differences
from flowcore.batch.job import Outcome
from flowcore.batch.tables import TABLES
from flowcore.core.writing import write_whole
from flowcore.errors import InputError

FILE = "flowcore-batch.sqlite"
OUTPUTS = (*(f"{name}.parquet" for name in TABLES), "summary.json", "summary.txt")
APPLICATION_ID = int.from_bytes(b"flo1")
LOCK_SECONDS = 1
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE terms (json TEXT)",
    # A row with a problem has no fingerprint.
    "CREATE TABLE outcomes (row INTEGER PRIMARY KEY, fingerprint TEXT, outcome BLOB)",
    "CREATE TABLE written (name TEXT, digest TEXT, PRIMARY KEY (name, digest))",
)


class Journal:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self._database = folder, database

    def finished(self) -> dict[int, str]:
        """The fingerprint of each row that has been explained."""
        return dict(self._database.execute("SELECT row, fingerprint FROM outcomes WHERE fingerprint != ''"))

    def agree(self, terms: Mapping[str, Any]) -> dict[str, Any]:
        """Refuse other terms than the results so far were made on, and forget the rows that failed."""
        text = json.dumps(terms, default=lambda number: number.item())
        if self.finished():
            (earlier,) = self._database.execute("SELECT json FROM terms").fetchone()
            if json.loads(earlier).get(CODE) != terms.get(CODE):
                raise InputError(
                    f"{self.folder} holds results from another version of flowcore, whose scores must not be "
                    "mixed with these. They are left as they are; use another folder."
                )
            if different := differences(json.loads(earlier), json.loads(text)):
                raise InputError(
                    f"{self.folder} holds results made with {different}; match that or use another folder."
                )
        with self._database:
            self._database.execute("DELETE FROM outcomes WHERE fingerprint = ''")
            self._database.execute("DELETE FROM terms")
            self._database.execute("INSERT INTO terms VALUES (?)", (text,))
        return json.loads(text)

    def add(self, outcome: Outcome) -> None:
        packed = zlib.compress(json.dumps(vars(outcome)).encode())
        with self._database:
            self._database.execute(
                "INSERT INTO outcomes VALUES (?, ?, ?)", (int(outcome.row), outcome.fingerprint, packed)
            )

    def outcomes(self) -> Iterator[Outcome]:
        for (packed,) in self._database.execute("SELECT outcome FROM outcomes ORDER BY row"):
            yield Outcome(**json.loads(zlib.decompress(packed)))

    def publish(self, name: str, data: bytes) -> None:
        self.require_own(name)
        # Noted first, so that the file is known as ours wherever the run is cut off.
        with self._database:
            self._database.execute(
                "INSERT OR IGNORE INTO written VALUES (?, ?)", (name, hashlib.sha256(data).hexdigest())
            )
        write_whole(self.folder / name, data)

    def require_own(self, name: str) -> None:
        """A file is ours only as we wrote it: one that was edited since holds someone's work."""
        path = self.folder / name
        if not os.path.lexists(path):
            return
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                found = (name, hashlib.file_digest(file, "sha256").hexdigest())
            if found in self._database.execute("SELECT name, digest FROM written").fetchall():
                return
        raise _foreign(path)

    def remove_leftovers(self) -> None:
        """What `write_whole` leaves when it is killed."""
        for (name,) in self._database.execute("SELECT DISTINCT name FROM written").fetchall():
            for path in self.folder.glob(f".{name}.*.partial"):
                if re.fullmatch(rf"\.{re.escape(name)}\.\d+\.partial", path.name):
                    path.unlink()


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """Hold the folder for one run. A failure of its disk meanwhile becomes one sentence."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(folder / FILE, timeout=LOCK_SECONDS)) as database:
            _lock(database, folder / FILE)
            journal = Journal(folder, database)
            for name in OUTPUTS:
                journal.require_own(name)
            journal.remove_leftovers()
            yield journal
    except (OSError, sqlite3.Error, zlib.error) as error:
        raise _explained(folder, error) from error
    except InputError as error:
        if _is_full(error.__cause__):
            raise _explained(folder, error.__cause__) from error
        raise


def _lock(database: sqlite3.Connection, path: Path) -> None:
    with database:
        database.execute("BEGIN EXCLUSIVE")
        database.execute("PRAGMA locking_mode = EXCLUSIVE")  # The lock now outlasts each commit.
        if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            if database.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise _foreign(path)
            for statement in SCHEMA:
                database.execute(statement)


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path} was not written by this batch, or was edited; move it or choose another folder."
    )


def _is_full(error: BaseException | None) -> bool:
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlite_errorname", "") == "SQLITE_FULL"
    )


def _explained(folder: Path, error: BaseException | None) -> InputError:
    name = getattr(error, "sqlite_errorname", "")
    if _is_full(error):
        return InputError(f"The disk that holds {folder} is full; free some space and run again to resume.")
    if name.startswith("SQLITE_BUSY"):
        return InputError(f"Another batch is writing to {folder}; wait for it or choose another folder.")
    if name in ("SQLITE_NOTADB", "SQLITE_CORRUPT") or isinstance(error, zlib.error):
        return InputError(f"{folder / FILE} is damaged or not a batch's; choose another folder.")
    cause = getattr(error, "strerror", None) or error
    return InputError(f"{folder} cannot be written ({cause}); check its space and rights, or choose another.")
