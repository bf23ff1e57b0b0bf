"""What is asked of a model: an input, and which of its outputs to explain."""

from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True, eq=False)
class ModelInput:
    """`image` and `series` are anything that `flowcore.inputs` reads."""

    text: str | None = None
    text_pair: str | None = None
    image: Any = None
    series: Any = None
    generate: int | None = None
    """The most tokens to generate."""


class OutputChoice(NamedTuple):
    """By default, the model's own answer."""

    label: str | int | None = None
    against: str | int | None = None
    step: int = 0


class Signature(NamedTuple):
    """Which fields of a `ModelInput` a family of models must be given, and which others it may be."""

    needs: tuple[str, ...]
    accepts: tuple[str, ...] = ()
    always_generates: bool = False

    @property
    def takes(self) -> set[str]:
        return {*self.needs, *self.accepts}


DEFAULT_ANSWER_TOKENS = 24
INPUT_NAMES = {
    "text": "a text",
    "text_pair": "a second text",
    "image": "a picture",
    "series": "a time series",
}
"""As messages call them."""

TEXT = Signature(("text",), ("text_pair",))
TEXT_PAIR = Signature(("text", "text_pair"))
PROMPT = Signature(("text",), ("generate",))
SOURCE_TEXT = Signature(("text",), ("generate",), always_generates=True)
IMAGE = Signature(("image",))
IMAGE_AND_TEXT = Signature(("image", "text"), ("generate",), always_generates=True)
SERIES = Signature(("series",))
