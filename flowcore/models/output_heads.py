"""Output heads: which single number is explained, and how the model's answer reads.

Wherever the output is a probability, the explained number is its log-odds. Those still move
when the model is sure, and their sigmoid is the probability again.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import torch

from flowcore.core.tokens import visible
from flowcore.errors import InputError, ModelError
from flowcore.models.classes import class_names, find_class, short_class_names
from flowcore.models.request import OutputChoice
from flowcore.record import Answer, Output

CANDIDATES = 5
# Of a series' standard deviation, or of a score's own size.
NOTICEABLE_SHARE = 0.02


class OutputHead(Protocol):
    def selecting(self, outputs: torch.Tensor, choice: OutputChoice) -> "OutputHead":
        """A head fixed on the question, given the whole input's outputs."""

    def explained(self, outputs: torch.Tensor) -> torch.Tensor:
        """[case]"""

    def answer(self, outputs: torch.Tensor) -> Answer: ...

    def values(self, outputs: torch.Tensor) -> tuple[Output, ...]:
        """The numbers that `label` chooses from, if the model predicts several."""


@dataclass(frozen=True)
class ChoiceHead:
    """One of many classes, words or spans, from logits shaped [case, choice]."""

    heading: str
    name: Callable[[int], str]
    find: Callable[[str | int], list[int]]
    """Every choice that a label could mean."""
    independent: bool = False
    """Whether each class is its own yes or no."""
    chosen: int | None = None
    rival: int | None = None
    limit: float = math.inf
    """Where a removal can leave no such choice, or no other, its log-odds stop here to stay finite."""
    named: int | None = None
    """How many classes have names."""

    def values(self, outputs: torch.Tensor) -> tuple[Output, ...]:
        return ()

    def selecting(self, outputs: torch.Tensor, choice: OutputChoice) -> "ChoiceHead":
        require_names(self.named or len(outputs), outputs)
        own = int(outputs.argmax()) if self.chosen is None else self.chosen
        chosen = own if choice.label is None else self._meant(choice.label, outputs)
        rival = None if choice.against is None else self._meant(choice.against, outputs)
        if chosen == rival:
            raise InputError(f"“{self.name(chosen)}” cannot be set against itself; choose another rival.")
        selected = replace(self, chosen=chosen, rival=rival)
        whole = float(selected._log_odds(outputs[None]).nan_to_num(0, 0, 0))
        return replace(selected, limit=max(self.limit, abs(whole) + 1))

    def _meant(self, label: str | int, outputs: torch.Tensor) -> int:
        """A candidate as the answer spells it, or else the likeliest reading: "Paris" is usually " Paris"."""
        top = outputs.topk(min(CANDIDATES, len(outputs))).indices.tolist()
        readings = [index for index in top if self.name(index) == label] or self.find(label)
        return max(readings, key=lambda index: float(outputs[index]))

    def explained(self, outputs: torch.Tensor) -> torch.Tensor:
        log_odds = self._log_odds(outputs)
        if self.limit == math.inf:
            return log_odds
        return log_odds.nan_to_num(-self.limit if self.rival is None else 0).clamp(-self.limit, self.limit)

    def _log_odds(self, outputs: torch.Tensor) -> torch.Tensor:
        logits = outputs.float()
        if self.rival is not None:
            return logits[:, self.chosen] - logits[:, self.rival]
        if self.independent:
            return logits[:, self.chosen]
        others = logits.index_fill(1, torch.tensor([self.chosen], device=logits.device), -torch.inf)
        return logits[:, self.chosen] - others.logsumexp(dim=1)

    def answer(self, outputs: torch.Tensor) -> Answer:
        assert self.chosen is not None
        chances = outputs.float().sigmoid() if self.independent else outputs.float().softmax(dim=0)
        top = chances.topk(min(CANDIDATES, int((chances > 0).sum())))
        log_odds = self.explained(outputs[None]).cpu().double()
        return Answer(
            self.heading,
            self.name(self.chosen),
            float(log_odds.sigmoid()),
            against=None if self.rival is None else self.name(self.rival),
            candidates=tuple(zip(map(self.name, top.indices.tolist()), top.values.tolist(), strict=True)),
            output=float(log_odds),
        )


@dataclass(frozen=True)
class ValueHead:
    """A forecast or a regression score, from outputs shaped [case, number]."""

    heading: str
    label: str
    offset: float = 0.0
    scale: float = 1.0
    spread: float | None = None
    """What a change is judged against; by default, the whole input's output."""
    names: Sequence[str] = ()
    """Of the numbers, where there are several."""
    chosen: int = 0

    def values(self, outputs: torch.Tensor) -> tuple[Output, ...]:
        return tuple(map(Output, self.names, outputs.tolist()))

    def selecting(self, outputs: torch.Tensor, choice: OutputChoice) -> "ValueHead":
        require_names(len(self.names) or 1, outputs)
        if choice.against is not None or (choice.label is not None and not self.names):
            wrong = "label" if choice.against is None else "rival"
            raise InputError(f"This model predicts a number, so there is no {wrong} to choose.")
        chosen = find_class(choice.label or 0, self.names, self.names) if self.names else 0
        head = replace(self, chosen=chosen, heading=f"Predicted {self.names[chosen]}") if self.names else self
        return replace(head, spread=self.spread or abs(float(head.explained(outputs[None]))))

    def explained(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs[:, self.chosen].cpu().double() * self.scale + self.offset

    def answer(self, outputs: torch.Tensor) -> Answer:
        value, noticeable = float(self.explained(outputs[None])), NOTICEABLE_SHARE * (self.spread or 1.0)
        return Answer(self.heading, self.label, value, False, output=value, noticeable=noticeable)


def require_names(count: int, outputs: torch.Tensor) -> None:
    if outputs.shape[-1] != count:
        raise ModelError(
            f"The model has {outputs.shape[-1]} outputs, but its config's id2label names {count}; "
            "give each output a name there."
        )


def class_head(id2label: dict[int, str], problem_type: str | None) -> OutputHead:
    names = class_names(id2label)
    if len(names) == 1:
        return ValueHead("Prediction", "score")
    if problem_type == "regression":
        return ValueHead("Prediction", "score", names=names)
    return named_head("Prediction", names, problem_type == "multi_label_classification")


def named_head(heading: str, names: Sequence[str], independent: bool = False) -> ChoiceHead:
    short = short_class_names(names)
    return ChoiceHead(
        heading,
        short.__getitem__,
        lambda label: [find_class(label, names, short)],
        independent,
        named=len(names),
    )


def word_head(tokenizer: Any, heading: str, chosen: int | None = None) -> ChoiceHead:
    """A choice among the vocabulary. A name keeps its leading space where that makes it another token."""

    def name(index: int) -> str:
        text = tokenizer.decode([index], clean_up_tokenization_spaces=False)
        if "\ufffd" in text:
            return f"token {index}"
        return "…" + text[2:] if text.startswith("##") and text.strip("#") else text or " "

    def find(label: str | int) -> list[int]:
        if isinstance(label, int):
            readings = [[label]]
        else:
            readings = tokenizer([label, " " + label], add_special_tokens=False).input_ids
        found = [ids[0] for ids in readings if len(ids) == 1 and 0 <= ids[0] < len(tokenizer)]
        if not (found := [index for index in found if index != tokenizer.unk_token_id]):
            raise InputError(
                f"“{visible(str(label))}” is not one token for this model; choose a commoner word."
                + " A whole answer is explained on the Sources page, or by flowcore.cite."
                * (len(str(label).split()) > 1)
            )
        return found

    return ChoiceHead(heading, name, find, chosen=chosen)
