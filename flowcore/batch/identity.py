"""What tells models apart. It is read from the loaded model, as a name says nothing of its weights."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from flowcore.core.lock import MODEL_LOCK
from flowcore.core.paths import PACKAGE
from flowcore.methods.method import Method
from flowcore.methods.registry import METHODS
from flowcore.models.probe import Model
from flowcore.models.request import Signature

DIGEST_LENGTH = 12
CODE = "flowcore code"
# These say where and how a model was loaded or last called, and change no result.
INCIDENTAL = ("_name_or_path", "transformers_version", "truncation", "padding")
# A batch cannot import these folders. Any other module may decide its results.
UNRELATED = ("ui", "cli", "learn", "study", "_app")


class Identity(NamedTuple):
    traits: dict[str, str]
    """Those that a result depends on."""
    description: str
    signature: Signature
    classes: list[str]
    """As its configuration names them; none unless it is a classifier."""
    takes_groups: bool


def identify(model: Model) -> Identity:
    import torch  # here, so that a Dask client or scheduler does without it

    from flowcore.models.predicting import classes_of, takes_groups

    weights = hashlib.sha256()
    for tensor in model.module.state_dict().values():
        weights.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    traits = {
        "model": model.name,
        "revision": model.revision,
        "dtype": model.precision,
        "weights": weights.hexdigest()[:DIGEST_LENGTH],
        "configuration": _digest(model.module.config.to_dict()),
        CODE: _code(),
    }
    with MODEL_LOCK.hold():
        if model.tokenizer is not None:
            core = getattr(model.tokenizer, "backend_tokenizer", None)
            described = (
                json.loads(core.to_str())
                if core
                else {"vocabulary": sorted(model.tokenizer.get_vocab().items())}
            )
            traits["tokenizer"] = _digest(described | {"template": model.tokenizer.chat_template})
    if pooling := model.pooling:
        after = [weight.tolist() for weight in pooling.after.parameters()]
        traits["pooling"] = _digest(vars(pooling) | {"weights": after})
    if model.image_processor is not None:
        traits["image processor"] = _digest(model.image_processor.to_dict())
    signature = model.family.signature
    if model.family.without_picture:
        signature = signature._replace(needs=("text",), accepts=("image", *signature.accepts))
    return Identity(traits, model.family.description, signature, classes_of(model), takes_groups(model))


def describe_method(method: Method) -> str:
    """A user's own method is known by its code and its plain attributes, as its name may outlast an edit."""
    if method is METHODS.get(method.name):
        return method.name
    code = method.scores.__code__
    constants = [value for value in code.co_consts if isinstance(value, str | int | float)]
    plain = {name: value for name, value in vars(method).items() if isinstance(value, str | int | float)}
    return f"{method.name} {_digest(plain | {'code': [code.co_code.hex(), code.co_names, constants]})}"


def differences(there: Mapping[str, Any], here: Mapping[str, Any]) -> str:
    """Such as "retain 0.5, not 1.0"; empty if there are none."""
    names = [name for name in {**there, **here} if there.get(name) != here.get(name)]
    # Another model differs in everything, and its name is enough.
    names = ["model"] if "model" in names else names
    return "; ".join(f"{name} {there.get(name)!r}, not {here.get(name)!r}" for name in names)


def _digest(values: Mapping[str, Any]) -> str:
    def essential(value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        return {str(name): essential(item) for name, item in value.items() if name not in INCIDENTAL}

    text = json.dumps(essential(values), sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


@cache
def _code() -> str:
    """A version number would miss an edit in a checkout."""
    files = [file.relative_to(PACKAGE) for file in PACKAGE.rglob("*.py")]
    related = [file.as_posix() for file in files if file.parts[0] not in UNRELATED]
    return _digest({name: (PACKAGE / name).read_text("utf-8") for name in related})
