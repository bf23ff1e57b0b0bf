"""The saved file: a NumPy .npz of plain arrays, with a JSON manifest. docs/sharing.md has the format."""

import io
import json
import os
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from flowcore.analysis import methods
from flowcore.analysis.methods import Settings
from flowcore.analysis.trust import Trust
from flowcore.engine.network import layer_range
from flowcore.errors import InputError
from flowcore.explanation import Explanation
from flowcore.inputs.archives import read_arrays
from flowcore.inputs.files import Source, describe, read_bytes
from flowcore.limits import MAX_FILE_BYTES, MAX_TOKENS, MAX_UNPACKED_BYTES
from flowcore.record import Record

FORMAT, VERSION, SUFFIX = "flowcore", 1, ".flowcore"


def to_bytes(result: Explanation) -> bytes:
    too_large = InputError("This explanation is too large to be reopened from a file; save a shorter input.")
    if result.record.nbytes > MAX_UNPACKED_BYTES - 2**24:
        raise too_large
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := f"array{len(arrays)}"] = value
        return name

    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "record": result.record,
        "settings": asdict(result.settings),
        "trust": result.checked,
        "captions": result.captions,
    }
    text = json.dumps(manifest, default=plain).encode()
    file = io.BytesIO()
    np.savez_compressed(file, manifest=np.frombuffer(text, np.uint8), **arrays)
    if file.tell() > MAX_FILE_BYTES:
        raise too_large
    return file.getvalue()


def write_whole(path: Path, data: bytes) -> None:
    """Write all of the file or none of it, so that a full disk never costs an earlier one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path} could not be written ({error.strerror}); choose another place.") from error
    finally:
        partial.unlink(missing_ok=True)


def load(source: Source) -> Explanation:
    """Reopen a saved explanation, with no model and no network."""
    data, subject = read_bytes(source), describe(source)
    not_saved = InputError(f"{subject} is not a saved explanation; choose a {SUFFIX} file.")
    if not data.startswith(b"PK"):
        raise not_saved
    arrays = read_arrays(data)
    if "manifest" not in arrays:
        raise not_saved
    try:
        manifest = json.loads(arrays["manifest"].tobytes())
        if (version := _typed(manifest["version"], int, arrays)) <= VERSION:
            return _rebuilt(manifest, arrays)
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
        raise InputError(f"{subject} is damaged or incomplete; save or copy it again.") from error
    raise InputError(f"{subject} was saved by a newer flowcore, in format {version}; upgrade to open it.")


def _rebuilt(manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> Explanation:
    _require(manifest["format"] == FORMAT and manifest["version"] == VERSION)
    record, settings = (
        _typed(manifest["record"], Record, arrays),
        _typed(manifest["settings"], Settings, arrays),
    )
    _check_record(record)
    _check_settings(record, settings)
    result = Explanation(record, settings, captions=_typed(manifest["captions"], dict[str, str], arrays))
    if checked := _typed(manifest["trust"], Trust | None, arrays):
        _require({result.methods[0], "random"} <= set(checked.checks) <= set(methods.TITLES))
        _require(
            all(
                len(c.deletion) == len(c.insertion) == len(checked.fractions) > 0
                for c in checked.checks.values()
            )
        )
        result.remember(checked)
    return result


def _typed(value: Any, kind: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON as the annotated type, or an error."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        fits = (option for option in arguments if option is type(value) or value in get_args(option))
        return _typed(value, next(fits, arguments[0]), arrays)
    if origin is Literal:
        _require(value in arguments)
    elif origin is tuple:
        _require(isinstance(value, list))
        kinds = arguments[:1] * len(value) if arguments[-1] is Ellipsis else arguments
        return tuple(_typed(item, one, arrays) for item, one in zip(value, kinds, strict=True))
    elif origin is dict:
        return {name: _typed(item, arguments[1], arrays) for name, item in dict.items(value)}
    elif kind is np.ndarray:
        return arrays[value]
    elif hints := getattr(kind, "__annotations__", None) and get_type_hints(kind):
        named = dict(value) if is_dataclass(kind) else dict(zip(hints, value, strict=True))
        _require(set(named) == set(hints))
        return kind(**{name: _typed(named[name], hint, arrays) for name, hint in hints.items()})
    elif kind is float:
        _require(type(value) in (int, float) and np.isfinite(float(value)))
    else:
        _require(type(value) is kind)
    return value


def _check_record(record: Record) -> None:
    attention, count = record.attention, len(record.tokens)
    layers = len(attention.layer_names)
    _require(layers > 0 and 0 < count <= 2 * MAX_TOKENS)
    for weights in (attention.mean, attention.peak):
        _check_array(weights, (layers, count, count), lowest=0)
    _check_array(attention.heads, (layers, None, count, count), lowest=0)
    _check_array(attention.idle, (layers, count), kind="b")
    _check_array(record.readout, (count,), lowest=0)
    _require(np.isclose(record.readout.sum(), 1))
    if evidence := record.evidence:
        _check_array(evidence.sides, (2, layers, count, count), lowest=0)
        _check_array(evidence.by_head, (layers, None))
        _require(attention.heads is None or evidence.by_head.shape == attention.heads.shape[:2])
        for scores in (evidence.gradient_rollout, evidence.column_sums):
            _check_array(scores, (count,))
    _check_array(record.picture, (None, None, 3), kind="u")
    patches = [token.extent for token in record.tokens if token.kind == "patch"]
    _require(bool(patches) == (record.picture is not None) and all(len(extent) == 4 for extent in patches))
    _require(len({extent[0] for extent in patches}) * len({extent[1] for extent in patches}) == len(patches))
    _require(record.picture is None or record.picture.dtype == np.uint8)
    spans = [token.extent for token in record.tokens if token.kind == "span"]
    _require(bool(spans) == (record.forecast is not None))
    steps = len(record.generated) or 1
    if forecast := record.forecast:
        _check_array(forecast.bands, (3, None))
        _require(forecast.history.ndim == 1 and forecast.history.dtype.kind == "f")
        steps = forecast.bands.shape[1]
        _check_array(forecast.times, (len(forecast.history) + steps,), kind="M")
        _require(all(0 <= start < stop <= len(forecast.history) for start, stop in spans))
    _require(0 <= record.step < steps and (not record.generated or record.step < count))


def _check_settings(record: Record, settings: Settings) -> None:
    methods.target_weights(record, settings)
    methods.head_weights(record, settings.heads)
    layer_range(settings.layers, record.layers)
    _require(
        settings.threshold >= 0 and 0 < settings.retain <= 1 and (record.causal or not settings.relative)
    )


def _check_array(
    array: np.ndarray | None, shape: tuple[int | None, ...], kind: str = "f", lowest: float = -np.inf
) -> None:
    if array is not None:
        _require(array.dtype.kind == kind and array.size > 0)
        _require(all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)))
        _require(np.isfinite(array).all() and (kind != "f" or array.min() >= lowest))


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("the manifest and the arrays do not describe an explanation")
