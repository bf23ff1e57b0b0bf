"""What is asked of a model: an input, and which of its outputs to explain."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from flowcore.errors import InputError
from flowcore.inputs.text import clean

DEFAULT_CITED_TOKENS = 128


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelOptions:
    """What only some models take, as `flowcore.explain` describes it. None means that it was not given."""

    labels: Sequence[str] | str | None = None
    hypothesis: str | None = None
    multi_label: bool | None = None
    truncate: bool | None = None
    source_language: str | None = None
    target_language: str | None = None
    thinking: bool | None = None


@dataclass(frozen=True, eq=False)
class ModelInput(ModelOptions):
    """`image` and `series` are anything that `flowcore.inputs` reads."""

    text: str | None = None
    text_pair: str | None = None
    image: Any = None
    series: Any = None
    generate: int | None = None
    """The most tokens to generate."""

    def each(self) -> list[Self] | None:
        """One input for each item, if any field lists several. The other fields go with all of them."""
        lists = {name: list(value) for name in INPUT_NAMES if _is_several(name, value := getattr(self, name))}
        if len(counts := set(map(len, lists.values()))) > 1:
            lengths = " and ".join(f"{name} has {len(items)}" for name, items in lists.items())
            raise InputError(f"Lists of inputs must be equally long, but {lengths}.")
        rows = zip(*lists.values(), strict=True)
        return [replace(self, **dict(zip(lists, row, strict=True))) for row in rows] if counts else None


def _is_several(name: str, value: Any) -> bool:
    if name in ("text", "text_pair"):
        return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)
    # A plain list of numbers is one series, even if they are written as text.
    is_list = isinstance(value, list | tuple)
    return is_list and (name == "image" or (len(value) > 0 and all(map(_is_series, value))))


def _is_series(value: Any) -> bool:
    if isinstance(value, str):
        return os.path.isfile(value)
    return isinstance(value, os.PathLike) or np.size(getattr(value, "values", value)) > 1


@dataclass(frozen=True)
class Query:
    """What is asked about some documents, as `flowcore.cite` describes it."""

    question: str
    answer: str | None = None
    system: str = ""
    generate: int = DEFAULT_CITED_TOKENS

    def __post_init__(self) -> None:
        if not (isinstance(self.generate, Integral) and self.generate >= 1):
            raise InputError(f"Generate at least one token, not {self.generate!r}.")
        is_blank = self.system is None or (isinstance(self.system, str) and not self.system.strip())
        vars(self).update(
            question=clean(self.question, "question").strip(),
            answer=None if self.answer is None else clean(self.answer, "answer").strip(),
            system="" if is_blank else clean(self.system, "system prompt").strip(),
        )


class OutputChoice(NamedTuple):
    """By default, the model's own answer."""

    label: str | int | None = None
    against: str | int | None = None
    step: int | None = None


class Signature(NamedTuple):
    """Which fields of a `ModelInput` a family of models must be given, and which others it may be."""

    needs: tuple[str, ...]
    accepts: tuple[str, ...] = ()
    always_generates: bool = False
    compares: bool = False
    """Whether it encodes its two inputs apart, and gives their similarity."""

    @property
    def takes(self) -> set[str]:
        named = {*self.needs, *self.accepts}
        return named.union(*(options for name, options in OPTIONS.items() if name in named))


OPTIONS = {
    "text": ("truncate",),
    "labels": ("hypothesis", "multi_label"),
    "generate": ("source_language", "target_language", "thinking"),
}
"""The fields that come with another."""

READING_OPTIONS = ("generate", *(field.name for field in fields(ModelOptions)))

DEFAULT_ANSWER_TOKENS = 24
DEFAULT_HYPOTHESIS = "This example is {}."
INPUT_NAMES = {
    "text": "a text",
    "text_pair": "a second text",
    "image": "a picture",
    "series": "a time series",
}
"""As messages call them."""

TEXT = Signature(("text",), ("text_pair",))
TEXT_AND_LABELS = Signature(("text",), ("text_pair", "labels"))
TEXTS_APART = Signature(("text",), ("text_pair",), compares=True)
TEXT_PAIR = Signature(("text", "text_pair"))
PROMPT = Signature(("text",), ("generate",))
SOURCE_TEXT = Signature(("text",), ("generate",), always_generates=True)
IMAGE = Signature(("image",))
IMAGE_AND_TEXT = Signature(("image", "text"), ("generate",), always_generates=True)
IMAGE_AND_CAPTION = Signature(("image", "text"), compares=True)
SERIES = Signature(("series",))
