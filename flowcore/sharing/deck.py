"""Several examples, presented, saved and reported as one. docs/sharing.md has the file's format."""

import io
import json
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from flowcore.analysis.result import Result
from flowcore.core.writing import write_whole
from flowcore.errors import InputError
from flowcore.inputs.archives import read_arrays
from flowcore.inputs.files import Source, describe, read_bytes
from flowcore.limits import MAX_DECK_EXAMPLES, MAX_FILE_BYTES, MAX_UNPACKED_BYTES
from flowcore.sharing import report, storage
from flowcore.sharing.codecs import COUNT, TEXT, Many, require

SUFFIX, FORMAT, VERSION = ".flowdeck", "flowcore deck", 1


class Deck:
    """The explanations in `examples`, in order, under one `title`.

    >>> deck = flowcore.Deck([result, result.ask("NEGATIVE")], "Why, and why not")
    >>> len(deck.examples)
    2
    """

    def __init__(self, examples: Iterable[Result], title: str = "") -> None:
        self.examples: tuple[Any, ...] = tuple(examples)
        self.title = title
        if not (self.examples and all(isinstance(one, Result) for one in self.examples) and TEXT.fits(title)):
            raise InputError("A deck takes a list of one or more explanations, and a title that is text.")
        check_size(self.examples)

    @property
    def nbytes(self) -> int:
        return sum(one.nbytes for one in self.examples)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file at `path`, which `flowcore.load_deck` and the app reopen with no model.

        >>> flowcore.Deck([result]).save("talk.flowdeck")
        """
        write_whole(path, to_bytes(self))

    def to_html(self) -> str:
        """An interactive report of every example, as one page that needs no network.

        >>> size = Path("talk.html").write_text(flowcore.Deck([result]).to_html(), encoding="utf-8")
        """
        return report.deck_report(self.examples, self.title)

    def __repr__(self) -> str:
        return f"Deck(title={self.title!r}, examples={len(self.examples)})"


def check_size(examples: Iterable[Result]) -> None:
    sizes = [one.record.nbytes for one in examples]
    if len(sizes) > MAX_DECK_EXAMPLES or sum(sizes) > MAX_UNPACKED_BYTES:
        limit = f"{MAX_DECK_EXAMPLES} examples and {MAX_UNPACKED_BYTES // 2**30} GB"
        raise InputError(f"A deck holds up to {limit}; remove an example first.")


def to_bytes(deck: Deck) -> bytes:
    arrays: dict[str, Any] = {
        f"example{at}": np.frombuffer(storage.to_bytes(one), np.uint8) for at, one in enumerate(deck.examples)
    }
    manifest = {"format": FORMAT, "version": VERSION, "title": deck.title, "examples": list(arrays)}
    file = io.BytesIO()
    np.savez(file, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)
    if file.tell() > MAX_FILE_BYTES:
        raise InputError("This deck is too large to be reopened from a file; remove an example.")
    return file.getvalue()


def read(source: Source, kind: type[Result]) -> Deck:
    """A saved explanation opens as a deck of one."""
    data, subject = read_bytes(source), describe(source)
    arrays = read_arrays(data) if data.startswith(b"PK") else {}
    if "manifest" not in arrays:
        raise InputError(f"{subject} is not a saved deck; choose a {SUFFIX} file.")
    try:
        manifest = json.loads(arrays["manifest"].tobytes())
        if manifest["format"] != FORMAT:
            return Deck([storage.read(data, kind)])
        if (version := COUNT.read(manifest["version"], arrays)) <= VERSION:
            names, examples = Many(TEXT).read(manifest["examples"], arrays), list[Result]()
            require(names)
            for name in names:
                examples.append(storage.read(arrays[name].tobytes(), kind))
                check_size(examples)
            return Deck(examples, TEXT.read(manifest["title"], arrays))
    except InputError:
        raise
    except storage.MALFORMED as error:
        raise InputError(f"{subject} is damaged or incomplete; save or copy it again.") from error
    raise InputError(f"{subject} was saved by a newer flowcore, in format {version}; upgrade to open it.")


def is_deck(data: bytes) -> bool:
    return data.startswith(b"PK") and "example0" in read_arrays(data)
