"""The saved file: a NumPy .npz of plain arrays, with a JSON manifest. docs/sharing.md has the format."""

import io
import json
from typing import Any, TypeVar

import numpy as np

from flowcore.analysis.result import Result
from flowcore.errors import InputError
from flowcore.inputs.archives import read_arrays
from flowcore.inputs.files import Source, describe, read_bytes
from flowcore.limits import MAX_FILE_BYTES, MAX_UNPACKED_BYTES
from flowcore.methods.builtin.baselines import ATTENTION_GRADIENTS
from flowcore.methods.method import Stored
from flowcore.methods.registry import DEFAULT_METHODS
from flowcore.sharing import validation
from flowcore.sharing.codecs import COUNT, Arrays, require
from flowcore.sharing.schema import CONTENTS, FORMAT, MIGRATIONS, VERSION, Contents

Loaded = TypeVar("Loaded", bound=Result)

SUFFIX = ".flowcore"
NETWORK = "network"
"""The member that only a saved citation has."""
MALFORMED = (ValueError, TypeError, KeyError, RecursionError, OverflowError)


def to_bytes(result: Result) -> bytes:
    too_large = InputError("This explanation is too large to be reopened from a file; save a shorter input.")
    if result.record.nbytes + result.record.attention.mean.nbytes > MAX_UNPACKED_BYTES - 2**24:
        raise too_large
    contents, arrays = _contents(result), dict[str, Any]()
    try:
        text = json.dumps({"format": FORMAT, "version": VERSION, **CONTENTS.write(contents, arrays)})
        _rebuilt(json.loads(text), arrays, Result)
    except MALFORMED as error:
        raise InputError(
            "This explanation could not be reopened, so it was not saved; check that its captions are text."
        ) from error
    file = io.BytesIO()
    np.savez_compressed(file, manifest=np.frombuffer(text.encode(), np.uint8), **arrays)
    if file.tell() > MAX_FILE_BYTES:
        raise too_large
    return file.getvalue()


def read(source: Source, kind: type[Loaded], subject: str = "") -> Loaded:
    data, subject = read_bytes(source), subject or describe(source)
    not_saved = InputError(f"{subject} is not a saved explanation; choose a {SUFFIX} file.")
    if not data.startswith(b"PK"):
        raise not_saved
    arrays = read_arrays(data)
    if "manifest" not in arrays:
        raise not_saved
    if "example0" in arrays:
        raise InputError(f"{subject} is a deck of several examples; open it with flowcore.load_deck.")
    if NETWORK in arrays:
        raise InputError(f"{subject} is a citation, which a deck cannot hold; open it with flowcore.load.")
    try:
        manifest = json.loads(arrays["manifest"].tobytes())
        if (version := COUNT.read(manifest["version"], arrays)) <= VERSION:
            require(manifest["format"] == FORMAT)
            for earlier in range(version, VERSION):
                MIGRATIONS[earlier](manifest)
            return _rebuilt(manifest, arrays, kind)
    except MALFORMED as error:
        raise InputError(f"{subject} is damaged or incomplete; save or copy it again.") from error
    raise InputError(f"{subject} was saved by a newer flowcore, in format {version}; upgrade to open it.")


def _contents(result: Result) -> Contents:
    added = [name for name in result.methods if name not in DEFAULT_METHODS]
    has_baselines = result.reruns and result.record.relevance and not result.record.no_flow
    baselines = [method.name for method in ATTENTION_GRADIENTS if has_baselines]
    kept = dict.fromkeys([*added, *result.stored, *baselines])
    return Contents(
        result.record,
        result.settings,
        result.captions,
        result.checked,
        result.attribution,
        {name: result.scores(name) for name in result.methods if name in DEFAULT_METHODS},
        tuple(Stored.of(result.method(name), result.scores(name)) for name in kept),
        tuple(added),
        result.display,
        result.handovers if result.can_rerun or result.traces else None,
        result.matches() if result.has_matches else None,
    )


def _rebuilt(manifest: dict[str, Any], arrays: Arrays, kind: type[Loaded]) -> Loaded:
    contents: Contents = CONTENTS.read(manifest, arrays)
    validation.check(contents)
    stored, measured = {method.name: method for method in contents.methods}, contents.attribution
    require(not stored.keys() & set(DEFAULT_METHODS))
    result = kind(
        contents.record,
        contents.settings,
        effort=measured.effort if measured else 1,
        attributions={measured.effort: measured} if measured else {},
        traces={measured.effort: contents.handovers} if measured and contents.handovers else {},
        matchings=[contents.matches] if contents.matches else [],
        added=tuple(stored[name] for name in contents.added),
        stored=stored,
        display=contents.display,
        captions=contents.captions,
    )
    require(contents.scores.keys() <= set(result.methods))
    for name, scores in contents.scores.items():
        result.remember_scores(name, scores)
    if contents.trust:
        require(result.view(target=None).methods[0] in contents.trust.checks)
        result.remember_trust(contents.trust)
    return result
