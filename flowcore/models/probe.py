"""The contract of a model family: one input, prepared, that can be run whole or with tokens removed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from flowcore.core.tokens import Token
from flowcore.errors import InputError
from flowcore.models.reduction import Block, layer_blocks
from flowcore.models.request import ModelInput, OutputChoice, Signature
from flowcore.record import Forecast

if TYPE_CHECKING:  # so that naming a `Model` does not load torch
    import torch

    from flowcore.models.output_heads import OutputHead

Visitor = Callable[[Any], Any]
"""Is given embeddings shaped [case, token, width], and returns those that the model goes on with."""


@dataclass(frozen=True, eq=False)
class Model:
    """A loaded model. Any number of threads may share it."""

    name: str
    revision: str
    family: type[Probe]
    module: Any
    tokenizer: Any = None
    image_processor: Any = None

    @property
    def nbytes(self) -> int:
        return self.module.get_memory_footprint()

    def __repr__(self) -> str:
        return f"Model({self.name!r}, {self.family.description})"


class Pass(NamedTuple):
    outputs: torch.Tensor
    """[case, ...], for the head to read."""
    attention: Sequence[torch.Tensor] = ()
    """[case, head, query, key] for each of `blocks`."""


class Probe(ABC):
    """A family's adapter. An instance holds one prepared input."""

    description: ClassVar[str]
    signature: ClassVar[Signature]
    embeds_pixels: ClassVar[bool] = False
    """Whether an embedding is a patch's own pixels, whose product with a gradient is mostly noise."""

    tokens: list[Token]
    readout: np.ndarray
    head: OutputHead | None = None
    steps = 1
    """How many outputs there are to choose from: generated tokens, or steps of a forecast."""
    takes_batches = True
    # Like `tokens` and `readout`, these go into the `Record`, which describes them.
    generated: tuple[Token, ...] = ()
    picture: np.ndarray | None = None
    forecast: Forecast | None = None
    notes: tuple[str, ...] = ()
    quoted: tuple[int, ...] = ()

    def __init__(self, model: Model) -> None:
        self.model, self.module = model, model.module

    @abstractmethod
    def read(self, given: ModelInput) -> None:
        """Prepare the input, and set `tokens`, `readout` and, if the model predicts anything, `head`."""

    @abstractmethod
    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        """Run one case for each row of `keep[case, token]`. The rows of a call have equal `batch_key`s."""

    def select_step(self, step: int) -> None:  # noqa: B027 - most families have one step
        """Set up for a step, before the model runs."""

    def select_output(self, outputs: torch.Tensor, choice: OutputChoice) -> None:
        """Fix the output to explain, now that the model's own answer is known."""
        if self.head:
            self.head = self.head.selecting(outputs, choice)
        elif choice.label is not None or choice.against is not None:
            raise InputError(f"{self.model.name} makes no prediction here, so there is no label to choose.")

    def blocks(self, count: int) -> list[Block]:
        """Which tokens each of the model's `count` attention maps connects."""
        return layer_blocks(count, len(self.tokens))

    def batch_key(self, keep: np.ndarray) -> tuple[int, ...]:
        """Only cases with equal keys share a batch."""
        return ()

    def present(self, keep: np.ndarray, hide: bool) -> np.ndarray:
        """[case, token]: those that keep a place in the model's input. They close up to the left."""
        return np.ones_like(keep)

    def read_tokens(self, present: np.ndarray) -> np.ndarray:
        """[case, token]: those whose last states the head reads."""
        return present & (self.readout > 0)

    def rerun_layers(self) -> torch.nn.Module:
        """The part of the model that every token passes through in a rerun."""
        return self.module.base_model

    def embedders(self) -> list[torch.nn.Module]:
        """Modules whose outputs, in the order they run, are the tokens' embeddings."""
        return [self.module.get_input_embeddings()]

    def visit_embeddings(self, visit: Visitor) -> list[Any]:
        """Hooks that show the embeddings to `visit`. Leading special tokens may be left out."""
        return [
            module.register_forward_hook(lambda _module, _inputs, output: visit(output))
            for module in set(self.embedders())
        ]

    def blank_embedding(self) -> torch.Tensor | float:
        """Where integrated gradients start."""
        return 0.0

    @property
    def why_no_answer(self) -> str:
        return "This model gives no single answer, so there is nothing to find evidence for."


def one_token(position: int, tokens: int) -> np.ndarray:
    readout = np.zeros(tokens)
    readout[position] = 1
    return readout
