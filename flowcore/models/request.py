"""What a user asks of a model, and what a live model can be asked afterwards."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from flowcore.record import Answer, Record


@dataclass(frozen=True, eq=False)
class ModelInput:
    """The input. `image` and `series` are anything that `flowcore.inputs` reads."""

    text: str | None = None
    text_pair: str | None = None
    image: Any = None
    series: Any = None
    generate: int | None = None
    """The most tokens to generate."""


@dataclass(frozen=True)
class OutputChoice:
    """Which output to explain. By default, the model's own answer."""

    label: str | int | None = None
    against: str | int | None = None
    step: int = 0


class Live(Protocol):
    """One input and one question on a loaded model. `removed` is [case, token]."""

    def ask(self, choice: OutputChoice) -> tuple[Record, "Live"]:
        """Run the model on the same input for another question."""

    def answers(self, removed: np.ndarray, hide: bool = False) -> list[Answer]:
        """Rerun the model. `hide` masks text from attention instead of deleting it."""

    def guides(self, removed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With patches removed: the outputs [case], and `Relevance.guides` as [case, guide, token]."""

    def attention_gradients(self) -> tuple[np.ndarray, np.ndarray]:
        """Gradient rollout, and the column sums of attention × gradient."""

    def integrated_gradients(self, steps: int) -> np.ndarray: ...

    @property
    def cost(self) -> float:
        """About how many multiplications one pass takes."""
