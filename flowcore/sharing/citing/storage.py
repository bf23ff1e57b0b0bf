"""A saved citation: a manifest and arrays, as for an explanation. docs/sharing.md has the format."""

import io
import json
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from flowcore.analysis.claims import Claim
from flowcore.analysis.sources import Effect, Sourcing, Zoom
from flowcore.errors import InputError
from flowcore.inputs.archives import read_arrays
from flowcore.inputs.context import Context, Passage
from flowcore.inputs.documents import Document
from flowcore.limits import MAX_FILE_BYTES
from flowcore.methods.ablation.measuring import checked_effort
from flowcore.models.probe import Provenance
from flowcore.sharing import storage
from flowcore.sharing.codecs import (
    ARRAY,
    COUNT,
    FLAG,
    NUMBER,
    TEXT,
    Arrays,
    Fields,
    Many,
    Maybe,
    Named,
    require,
)

Loaded = TypeVar("Loaded", bound=Sourcing)

FORMAT, VERSION = "flowcore citation", 1
PASSAGES = Many(Fields(Passage, document=COUNT, start=COUNT, stop=COUNT))
EFFECTS = Many(Fields(Effect, removed=PASSAGES, log_probability=NUMBER, is_written=FLAG, instead=Maybe(TEXT)))
ZOOMS = Named(Fields(Zoom, words=PASSAGES, scores=ARRAY))
SOURCING = Fields(
    dict,
    origin=Fields(Provenance, model=TEXT, revision=TEXT, precision=TEXT),
    context=Fields(
        Context,
        documents=Many(Fields(Document, name=TEXT, text=TEXT, pages=Many(COUNT), note=TEXT)),
        sentences=PASSAGES,
    ),
    question=TEXT,
    system=TEXT,
    pieces=Many(TEXT),
    is_supplied=FLAG,
    prompt_tokens=COUNT,
    notes=Many(TEXT),
    tokens=Fields(lambda start, stop: range(start, stop), start=COUNT, stop=COUNT),
    effort=NUMBER,
    scores=ARRAY,
    needs_documents=FLAG,
    together=Many(COUNT),
    claims=Many(Fields(Claim, start=COUNT, stop=COUNT, sources=Many(COUNT))),
    no_flow=TEXT,
)


def to_bytes(found: Sourcing) -> bytes:
    arrays = dict[str, Any]()
    manifest = {"format": FORMAT, "version": VERSION, **SOURCING.write(found, arrays)}
    manifest["effects"] = EFFECTS.write(list(found.effects.values()), arrays)
    manifest["zooms"] = ZOOMS.write({str(at): zoom for at, zoom in dict(found.zooms).items()}, arrays)
    arrays[storage.NETWORK] = np.frombuffer(storage.to_bytes(found.graph) if found.graph else b"", np.uint8)
    file = io.BytesIO()
    np.savez_compressed(file, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)
    if file.tell() > MAX_FILE_BYTES:
        raise InputError("This citation is too large to be reopened from a file; use shorter documents.")
    return file.getvalue()


def is_citation(data: bytes) -> bool:
    return data.startswith(b"PK") and {"manifest", storage.NETWORK} <= read_arrays(data).keys()


def read(data: bytes, subject: str, kind: type[Loaded]) -> Loaded:
    arrays = read_arrays(data)
    try:
        manifest = json.loads(arrays["manifest"].tobytes())
        if (version := COUNT.read(manifest["version"], arrays)) <= VERSION:
            require(manifest["format"] == FORMAT)
            return _rebuilt(manifest, arrays, kind)
    except storage.MALFORMED as error:
        raise InputError(f"{subject} is damaged or incomplete; save or copy it again.") from error
    raise InputError(f"{subject} was saved by a newer flowcore, in format {version}; upgrade to open it.")


def _rebuilt(manifest: dict[str, Any], arrays: Arrays, kind: type[Loaded]) -> Loaded:
    network = arrays[storage.NETWORK].tobytes()
    found = replace(
        kind(**SOURCING.read(manifest, arrays)),
        effects={effect.removed: effect for effect in EFFECTS.read(manifest["effects"], arrays)},
        zooms={int(at): zoom for at, zoom in ZOOMS.read(manifest["zooms"], arrays).items()},
        graph=storage.read(network, kind.graph_kind) if network else None,
    )
    _check(found)
    return found


def _check(found: Sourcing) -> None:
    documents, sentences = found.context.documents, found.context.sentences
    require({one.document for one in sentences} == set(range(len(documents))))
    for passages, scores in ((sentences, found.scores), *found.zooms.values()):
        require(passages and all(one.document < len(documents) for one in passages))
        require(all(one.start < one.stop <= len(documents[one.document].text) for one in passages))
        require(
            all(
                (one.document, one.stop) <= (other.document, other.start) for one, other in pairwise(passages)
            )
        )
        require(scores.shape == (len(passages),) and scores.dtype.kind == "f" and np.isfinite(scores).all())
    require(found.tokens and found.tokens.stop <= len(found.pieces) and found.explained)
    require(all(0 <= at < len(sentences) for at in found.zooms))
    require({(), found.context.wholes, found.passages(found.together)} <= found.effects.keys())
    require(all(effect.log_probability <= 0 for effect in found.effects.values()))
    require(found.graph or found.no_flow)
    checked_effort(found.effort)
