"""The contract of a model family: one input, prepared, that can be run whole or with tokens removed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from flowcore.core.tokens import Token
from flowcore.errors import InputError
from flowcore.models.reduction import Block, layer_blocks
from flowcore.models.request import ModelInput, OutputChoice, Signature
from flowcore.record import Forecast, Output, first_free_step

if TYPE_CHECKING:  # so that naming a `Model` does not load torch
    import torch

    from flowcore.models.output_heads import OutputHead
    from flowcore.models.pooling import Pooling

IN_MEMORY = "in memory"
"""The revision of a model that was handed over as an object."""

Visitor = Callable[[Any], Any]
"""Is given embeddings shaped [case, token, width], and returns those that the model goes on with."""


class Provenance(NamedTuple):
    model: str
    revision: str
    precision: str

    def __str__(self) -> str:
        revision = self.revision if self.revision in ("", IN_MEMORY) else f"revision {self.revision}"
        return ", ".join(filter(None, (self.model, revision, self.precision)))


@dataclass(frozen=True, eq=False)
class Model:
    """A loaded model. Any number of threads may share it."""

    name: str
    revision: str
    family: type[Probe]
    module: Any
    tokenizer: Any = None
    image_processor: Any = None
    pooling: Pooling | None = None
    notes: tuple[str, ...] = ()
    """What every result of it should say."""
    is_changed: Callable[[], bool] = bool
    """Whether its owner has trained it since it was handed over."""
    inspected: dict[Any, str] = field(default_factory=dict, init=False)
    """What `inspection.py` found, by adapter."""

    @property
    def precision(self) -> str:
        return str(self.module.dtype).removeprefix("torch.")

    @property
    def provenance(self) -> Provenance:
        return Provenance(self.name, self.revision, self.precision)

    @property
    def languages(self) -> list[str]:
        """Those that a many-language translator can be told to read or write."""
        if not hasattr(self.tokenizer, "src_lang"):
            return []
        codes = getattr(self.tokenizer, "lang_code_to_id", None) or self.tokenizer.extra_special_tokens
        return list(map(str, codes))

    @property
    def can_think(self) -> bool:
        return "enable_thinking" in str(getattr(self.tokenizer, "chat_template", ""))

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
    without_picture: ClassVar[type[Probe] | None] = None
    """The adapter that takes over if no picture is given."""
    measures_readout: ClassVar[bool] = False
    """Whether the model, and not the adapter, decides which tokens are read."""
    apart: ClassVar[bool] = False

    tokens: list[Token]
    readout: np.ndarray
    head: OutputHead | None = None
    steps = 1
    """How many outputs there are to choose from: generated tokens, or steps of a forecast."""
    takes_batches = True
    passes = 1
    """How many times `run` passes each case through the model."""
    may_truncate = False
    is_plain = False
    """Set while `run` is checked against a plain pass. It must then leave out its own savings."""
    # Like `tokens` and `readout`, these go into the `Record`, which describes them.
    generated: tuple[Token, ...] = ()
    picture: np.ndarray | None = None
    forecast: Forecast | None = None
    notes: tuple[str, ...] = ()
    quoted: tuple[int, ...] = ()
    outputs: tuple[Output, ...] = ()
    forced: tuple[int, ...] = ()
    dropped = 0

    def __init__(self, model: Model) -> None:
        self.model, self.module = model, model.module

    @abstractmethod
    def read(self, given: ModelInput) -> None:
        """Prepare the input, and set `tokens`, `readout` and, if the model predicts anything, `head`."""

    @abstractmethod
    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        """Run one case for each row of `keep[case, token]`. The rows of a call have equal `batch_key`s."""

    def plain_inputs(self, keep: torch.Tensor) -> dict[str, torch.Tensor] | None:
        """What `run` gives the model, if it only returns the logits. Other inputs can then share a batch."""
        return None

    def keep_all(self) -> torch.Tensor:
        """The `keep` that runs the whole input once."""
        import torch

        return torch.ones((1, len(self.tokens)), dtype=torch.bool, device=self.module.device)

    @property
    def first_step(self) -> int:
        return first_free_step(self.forced, self.steps)

    def select(self, choice: OutputChoice) -> None:
        """Set up for a question, before the model runs."""
        self.select_step(choice.step or 0)

    def select_step(self, step: int) -> None:  # noqa: B027 - most families have one step
        """Set up for a step, before the model runs."""

    def select_output(self, outputs: torch.Tensor, choice: OutputChoice) -> None:
        """Fix the output to explain, now that the model's own answer is known."""
        if self.head:
            self.head = self.head.selecting(outputs, choice)
            self.outputs = self.outputs or self.head.values(outputs)
        elif choice.label is not None or choice.against is not None:
            raise InputError(f"{self.model.name} makes no prediction here, so there is no label to choose.")

    def set_readout(self, is_read: np.ndarray) -> None:
        """Given the tokens that the output's gradient shows it to read."""
        self.readout = is_read / is_read.sum()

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
        with suppress(NotImplementedError):
            return [self.module.get_input_embeddings()]
        return []

    def visit_embeddings(self, visit: Visitor) -> list[Any]:
        """Hooks that show the embeddings to `visit`. Leading special tokens may be left out."""
        return [
            module.register_forward_hook(
                lambda _module, _inputs, output: None if isinstance(output, tuple) else visit(output)
            )
            for module in set(self.embedders())
        ]

    def blank_embedding(self) -> torch.Tensor | float:
        """Where integrated gradients start."""
        return 0.0

    @property
    def unembedded(self) -> int:
        """How many leading tokens `visit_embeddings` leaves out."""
        return 0

    @property
    def why_no_answer(self) -> str:
        return "This model gives no single answer, so there is nothing to find evidence for."


def one_token(position: int, tokens: int) -> np.ndarray:
    readout = np.zeros(tokens)
    readout[position] = 1
    return readout
