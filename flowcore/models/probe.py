"""The contract of a model family: one input, prepared, that can be run whole or with tokens removed."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch

from flowcore.engine.network import as_array
from flowcore.errors import InputError, ModelError
from flowcore.models import memory
from flowcore.models.heads import Head
from flowcore.models.turns import MODEL_TURNS
from flowcore.progress import report
from flowcore.query import Query, Question
from flowcore.record import Answer, Attention, Evidence, Forecast, Record
from flowcore.reduction import TEXT_RULE, AttentionReducer, EvidenceReducer, EvidenceRule, Place, plain_places
from flowcore.tokens import Token

# Small enough that a waiting user's turn comes soon, large enough to keep the cores busy.
TOKENS_PER_BATCH = 1024


@dataclass(frozen=True, eq=False)
class Model:
    """A loaded model. Any number of threads may share it."""

    name: str
    revision: str
    family: type["Probe"]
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
    """[case, head, query, key] for each of `places`."""


class Probe(ABC):
    description: ClassVar[str]
    page: ClassVar[str] = "text"
    needs: ClassVar[tuple[str, ...]] = ("text",)
    accepts: ClassVar[tuple[str, ...]] = ()
    rule: ClassVar[EvidenceRule] = TEXT_RULE

    tokens: list[Token]
    readout: np.ndarray
    head: Head | None = None
    generated: tuple[Token, ...] = ()
    picture: np.ndarray | None = None
    forecast: Forecast | None = None
    notes: tuple[str, ...] = ()
    steps = 1

    def __init__(self, model: Model) -> None:
        self.model, self.module = model, model.module
        self._unaimed: Self | None = None

    @abstractmethod
    def read(self, query: Query) -> None:
        """Prepare the input."""

    @abstractmethod
    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        """Run one case for each row of `keep[case, token]`. The rows of a call have equal `batch_key`s."""

    def aim(self, step: int) -> None:  # noqa: B027 - most families have one step
        """Set up for a step, before the model runs."""

    def settle(self, outputs: torch.Tensor, question: Question) -> None:
        """Fix the output to explain, now that the model's own answer is known."""
        if self.head:
            self.head = self.head.aimed(outputs, question)
        elif question.label is not None or question.against is not None:
            raise InputError(f"{self.model.name} makes no prediction here, so there is no label to choose.")

    def places(self, blocks: int) -> list[Place]:
        return plain_places(blocks, len(self.tokens))

    def batch_key(self, keep: np.ndarray) -> tuple[int, ...]:
        return ()

    def gradient_starts(self) -> list[torch.nn.Module]:
        """Modules whose outputs, together, lie before all attention."""
        return [self.module.get_input_embeddings()]

    def faded(self, embedded: torch.Tensor) -> torch.Tensor:
        """One case's output of a gradient start, with the input weakened. Rules with a faint copy need it."""
        raise NotImplementedError

    @property
    def no_head(self) -> str:
        return "This model gives no single answer, so there is nothing to find evidence for."

    @classmethod
    def of(cls, model: Model, query: Query) -> Self:
        given = [name for name, value in vars(query).items() if value is not None]
        wrong = [name for name in given if name not in cls.needs + cls.accepts]
        subject, needs = f"{model.name} is {cls.description}", " and ".join(cls.needs)
        if wrong:
            raise InputError(f"{subject} and cannot use {wrong[0]}; give it {needs} alone.")
        if missing := [name for name in cls.needs if name not in given]:
            raise InputError(
                f"{subject} and needs {needs}; add the {missing[0].replace('text_pair', 'context')}."
            )
        probe = cls(model)
        with MODEL_TURNS.turn(), memory.out_of_memory_explained(), torch.no_grad():
            probe.read(query)
        return probe

    def record(self, question: Question) -> tuple[Record, Self]:
        if not 0 <= question.step < self.steps:
            raise InputError(f"There is no step {question.step} here; choose from 0 to {self.steps - 1}.")
        aimed = copy.copy(self._unaimed or self)
        aimed._unaimed = self._unaimed or self
        with MODEL_TURNS.turn(), memory.out_of_memory_explained():
            report("Running the model")
            aimed.aim(question.step)
            return aimed._capture(question), aimed

    def outputs(self, removed: np.ndarray, hide: bool = False) -> np.ndarray:
        head = self._require_head()
        values = np.empty(len(removed))
        groups: dict[tuple[int, ...], list[int]] = {}
        for case, row in enumerate(removed):
            groups.setdefault(() if hide else self.batch_key(~row), []).append(case)
        size, done = max(1, TOKENS_PER_BATCH // len(self.tokens)), 0
        for cases in groups.values():
            for start in range(0, len(cases), size):
                report(
                    f"Rerunning the model with parts removed: {done} of {len(removed)}", done / len(removed)
                )
                batch = cases[start : start + size]
                values[batch] = as_array(head.explained(self._run_without(removed[batch], hide)))
                done += len(batch)
        return values

    def answer_without(self, removed: np.ndarray) -> Answer:
        return self._require_head().answer(self._run_without(removed[None])[0])

    def _require_head(self) -> Head:
        if self.head is None:
            raise ModelError(self.no_head)
        return self.head

    def _run_without(self, removed: np.ndarray, hide: bool = False) -> torch.Tensor:
        with MODEL_TURNS.turn(), memory.out_of_memory_explained(), torch.no_grad():
            return self.run(torch.as_tensor(~removed, device=self.module.device), hide=hide).outputs

    def _capture(self, question: Question) -> Record:
        self._require_room()
        starts: list[torch.Tensor] = []
        weights = [1.0, self.rule.faint_weight] if self.head and self.rule.faint_weight else [1.0]

        def start_gradient(_module: Any, _inputs: Any, output: torch.Tensor) -> torch.Tensor:
            starts.append(torch.stack([output[0], *map(self.faded, output[1:])]).detach().requires_grad_())
            return starts[-1].clone()  # some models add to their embeddings in place

        keep = torch.ones((len(weights), len(self.tokens)), dtype=torch.bool, device=self.module.device)
        with torch.set_grad_enabled(self.head is not None), ExitStack() as hooks:
            for module in set(self.gradient_starts()):
                hooks.enter_context(module.register_forward_hook(start_gradient))
            outputs, blocks = self.run(keep, attention=True)
            self.settle(outputs[0].detach(), question)
            values = self.head.explained(outputs) if self.head else None
            explained = None if values is None else values @ values.new_tensor(weights)
        places = self.places(len(blocks or ()))
        attention = self._reduce(blocks, places)
        evidence, no_evidence = None, self.no_head
        if explained is not None:
            evidence = self._evidence(explained, starts, blocks, places)
            no_evidence = "This model gives no usable gradient through its attention."
        return Record(
            self.model.name,
            self.model.revision,
            tuple(self.tokens),
            attention,
            self.readout,
            self.head.answer(outputs[0].detach()) if self.head else None,
            evidence,
            "" if evidence else no_evidence,
            self.generated,
            question.step,
            self.picture,
            self.forecast,
            self.notes,
        )

    def _require_room(self) -> None:
        config = self.module.config.get_text_config()
        edges = getattr(config, "num_hidden_layers", 1) * len(self.tokens) ** 2
        subject, way_out = f"Attention over {len(self.tokens):,} tokens", "shorten the input"
        copies = 2 if self.rule.faint_weight else 1
        heads = copies * getattr(config, "num_attention_heads", 1) * (self.module.dtype.itemsize + 4)
        memory.require(edges * heads, self.module.device, subject, way_out)
        # Five single-precision arrays here, and four double-precision ones while solving.
        memory.require(edges * (5 * 4 + 4 * 8), torch.device("cpu"), subject, way_out)

    def _reduce(self, blocks: Sequence[torch.Tensor], places: list[Place]) -> Attention:
        expected = [
            (place.queries.stop - place.queries.start, place.keys.stop - place.keys.start) for place in places
        ]
        if not blocks or [block.shape[2:] for block in blocks] != expected:
            raise ModelError(
                f"{self.model.name} does not return one attention map over all tokens in each layer, "
                "which flow needs; choose another model."
            )
        reducer = AttentionReducer(places, max(block.shape[1] for block in blocks), len(self.tokens))
        for layer, block in enumerate(blocks):
            reducer.add(layer, as_array(block[0]))
        if not np.isfinite(reducer.peak.max()):
            raise ModelError(f"{self.model.name} overflowed on this input; load it in float32.")
        return reducer.result()

    def _evidence(
        self,
        explained: torch.Tensor,
        starts: list[torch.Tensor],
        blocks: Sequence[torch.Tensor],
        places: list[Place],
    ) -> Evidence | None:
        if not (explained.requires_grad and all(block.requires_grad for block in blocks)):
            return None
        is_content = np.array([token.kind != "special" for token in self.tokens])
        reducer = EvidenceReducer(places, max(block.shape[1] for block in blocks), is_content, self.rule)

        def reduce(layer: int, weights: torch.Tensor, gradient: torch.Tensor) -> None:
            reducer.add(layer, as_array(weights), as_array(gradient))

        for layer, block in enumerate(blocks):
            # Reducing in a hook lets each layer's gradient go as soon as the pass has left it.
            block.register_hook(partial(reduce, layer, block.detach()))
        try:
            torch.autograd.grad(explained, starts, allow_unused=True)
        except NotImplementedError:
            return None
        return reducer.result(self.readout) if 0 < reducer.sides.max() < np.inf else None


def one_token(position: int, tokens: int) -> np.ndarray:
    readout = np.zeros(tokens)
    readout[position] = 1
    return readout
