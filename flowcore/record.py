"""What one pass of a model leaves behind: frozen NumPy data, from which everything else is computed."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from flowcore.tokens import Token


@dataclass(frozen=True)
class Answer:
    """The output that is explained."""

    heading: str
    """What kind of output it is, such as "Prediction" or "Next token"."""
    label: str
    value: float
    """Its probability; against the rival alone, if there is one. A forecast gives its value."""
    is_probability: bool = True
    against: str | None = None
    candidates: tuple[tuple[str, float], ...] = ()
    """The model's own likeliest outputs, with their probabilities."""


@dataclass(frozen=True, eq=False)
class Attention:
    mean: np.ndarray
    """[layer, query, key], over heads."""
    peak: np.ndarray
    heads: np.ndarray | None
    """[layer, head, query, key], unless that would take too much memory."""
    idle: np.ndarray | None
    """[layer, token]: those that a layer does not touch, in an encoder-decoder."""
    layer_names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Evidence:
    sides: np.ndarray
    """[(for, against), layer, query, key]"""
    against_weight: float
    """A score is the flow for, minus this much of the flow against."""
    by_head: np.ndarray
    """[layer, head]: the evidence that each head takes from the input's own tokens."""
    gradient_rollout: np.ndarray
    column_sums: np.ndarray


@dataclass(frozen=True, eq=False)
class Forecast:
    name: str
    history: np.ndarray
    bands: np.ndarray
    """[(10%, median, 90%), step]"""
    times: np.ndarray | None
    """datetime64 for the history and then the forecast."""


@dataclass(frozen=True, eq=False)
class Record:
    model: str
    revision: str
    tokens: tuple[Token, ...]
    attention: Attention
    readout: np.ndarray
    """[token]: the weights, summing to 1, with which the output reads the last row."""
    answer: Answer | None = None
    evidence: Evidence | None = None
    no_evidence: str = ""
    """Why there is none."""
    generated: tuple[Token, ...] = ()
    step: int = 0
    """Which generated token or forecast step is explained, from 0."""
    picture: np.ndarray | None = None
    """[row, column, RGB], reduced for display."""
    forecast: Forecast | None = None
    notes: tuple[str, ...] = ()

    @property
    def layers(self) -> int:
        return len(self.attention.mean)

    @cached_property
    def causal(self) -> bool:
        """Whether no token reads a later one."""
        mean = self.attention.mean
        return len(self.tokens) > 1 and not any(np.triu(layer, 1).any() for layer in mean)

    @cached_property
    def content(self) -> np.ndarray:
        """The positions of the input's own tokens, as opposed to special ones."""
        return np.flatnonzero([token.kind != "special" for token in self.tokens])

    @property
    def nbytes(self) -> int:
        parts = [part for part in (self, self.attention, self.evidence, self.forecast) if part is not None]
        values = [getattr(part, field.name) for part in parts for field in fields(part)]
        return sum(value.nbytes for value in values if isinstance(value, np.ndarray))
