"""What a user asks of a model, and what a live model can be asked afterwards."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from flowcore.record import Answer, Record


@dataclass(frozen=True, eq=False)
class Query:
    """The input. `image` and `series` are anything that `flowcore.inputs` reads."""

    text: str | None = None
    text_pair: str | None = None
    image: Any = None
    series: Any = None
    generate: int | None = None
    """The most tokens to generate."""


@dataclass(frozen=True)
class Question:
    """Which output to explain. By default, the model's own answer."""

    label: str | int | None = None
    against: str | int | None = None
    step: int = 0


class Live(Protocol):
    """One input on one loaded model."""

    def record(self, question: Question) -> tuple[Record, "Live"]:
        """Run the model, and return what it leaves with a handle that is aimed at the same question."""

    def outputs(self, removed: np.ndarray, hide: bool = False) -> np.ndarray:
        """The explained output, in log-odds or as a value, for each row of `removed[case, token]`."""

    def answer_without(self, removed: np.ndarray) -> Answer: ...
