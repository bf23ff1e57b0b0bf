"""Output heads: which single number is explained, and how the model's answer reads.

Wherever the output is a probability, the explained number is its log-odds. Those still move
when the model is sure, and their sigmoid is the probability again.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Protocol

import torch

from flowcore.core.tokens import visible
from flowcore.errors import InputError
from flowcore.models.request import OutputChoice
from flowcore.record import Answer

CANDIDATES = 5
# Of a series' standard deviation, or of a score's own size.
NOTICEABLE_SHARE = 0.02


class OutputHead(Protocol):
    def selecting(self, outputs: torch.Tensor, choice: OutputChoice) -> "OutputHead":
        """A head fixed on the question, given the whole input's outputs."""

    def explained(self, outputs: torch.Tensor) -> torch.Tensor:
        """[case]"""

    def answer(self, outputs: torch.Tensor) -> Answer: ...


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

    def selecting(self, outputs: torch.Tensor, choice: OutputChoice) -> "ChoiceHead":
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
    """A forecast or a regression score, from outputs shaped [case, 1]."""

    heading: str
    label: str
    offset: float = 0.0
    scale: float = 1.0
    spread: float | None = None
    """What a change is judged against; by default, the whole input's output."""

    def selecting(self, outputs: torch.Tensor, choice: OutputChoice) -> "ValueHead":
        if choice.label is not None or choice.against is not None:
            raise InputError("This model predicts a number, so there is no label to choose.")
        return replace(self, spread=self.spread or abs(float(self.explained(outputs[None]))))

    def explained(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs[:, 0].cpu().double() * self.scale + self.offset

    def answer(self, outputs: torch.Tensor) -> Answer:
        value, noticeable = float(self.explained(outputs[None])), NOTICEABLE_SHARE * (self.spread or 1.0)
        return Answer(self.heading, self.label, value, False, output=value, noticeable=noticeable)


def class_head(names: dict[int, str], problem_type: str | None) -> OutputHead:
    if len(names) == 1:
        return ValueHead("Prediction", "score")
    listed = [str(names[index]) for index in range(len(names))]
    short = short_class_names(listed)
    independent = problem_type == "multi_label_classification"
    return ChoiceHead(
        "Prediction", short.__getitem__, lambda label: [find_class(label, listed, short)], independent
    )


def short_class_names(names: Sequence[str]) -> list[str]:
    """ImageNet lists synonyms after the name, and has two cranes and two maillots."""
    firsts = [name.split(",")[0] for name in names]
    repeated = (
        {first for first in firsts if firsts.count(first) > 1} if len(set(firsts)) < len(firsts) else ()
    )
    return [f"{first} ({index})" if first in repeated else first for index, first in enumerate(firsts)]


def find_class(label: str | int, names: Sequence[str], short: Sequence[str]) -> int:
    """By name or synonym in any letter case, or else by number."""
    wanted = str(label).strip().casefold()
    if isinstance(label, str):
        spellings: list[Callable[[int], list[str]]] = [
            lambda i: [short[i], names[i]],
            lambda i: names[i].split(","),
        ]
        for spelled in spellings:
            found = [
                i for i in range(len(names)) if wanted in (name.strip().casefold() for name in spelled(i))
            ]
            if len(found) == 1:
                return found[0]
            if found:
                raise InputError(
                    f"“{label}” fits several classes; choose {' or '.join(short[i] for i in found)}."
                )
    if wanted.isdecimal() and int(wanted) < len(names):
        return int(wanted)
    near = [name for name in short if wanted in name.casefold().split()] + get_close_matches(wanted, short)
    offered = short if len(short) <= 10 else (list(dict.fromkeys(near)) or short)[:6]
    raise InputError(f"The model has no class “{label}”; try {', '.join(offered)}.")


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
            )
        return found

    return ChoiceHead(heading, name, find, chosen=chosen)
