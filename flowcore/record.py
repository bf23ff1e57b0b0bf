"""What one pass of a model leaves behind: frozen NumPy data, from which everything else is computed."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from flowcore.core.tokens import Token, is_content
from flowcore.errors import InputError

FOR, AGAINST = 0, 1
# In log-odds: from 50% to 62%, or from 90% to 94%.
NOTICEABLE_LOG_ODDS = 0.5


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
    output: float | None = None
    """The number that evidence explains: a probability's log-odds, or else the value."""
    noticeable: float = NOTICEABLE_LOG_ODDS
    """The least change in `output` that counts as one."""

    @property
    def rejected(self) -> bool:
        """Whether the model would give another answer."""
        is_likeliest = self.against is None and [self.label] == [name for name, _ in self.candidates[:1]]
        return self.is_probability and self.value < 0.5 and not is_likeliest

    def support(self, scores: np.ndarray) -> np.ndarray:
        """How much each signed score holds this answer where it is. Removing the highest moves it most."""
        if not self.is_probability:
            return abs(scores)
        return -scores if self.rejected else scores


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

    @property
    def every_head(self) -> np.ndarray:
        if self.heads is None:
            raise InputError(
                "This input is too long to keep every head's attention; shorten it to see single heads."
            )
        return self.heads


@dataclass(frozen=True, eq=False)
class Relevance:
    """What one backward pass says about the answer. It guides the reruns, and traces evidence's routes."""

    sides: np.ndarray
    """[(for, against), layer, query, key]: attention × its gradient, summed over heads."""
    by_head: np.ndarray
    """[layer, head]: what each head takes from the input's own tokens."""
    guides: np.ndarray | None = None
    """[guide, token]: estimates of each token's effect, AttnLRP's first. They need the model."""
    earlier_weight: float | None = None
    """Only from a version 1 file, whose scores are the flow for minus this much of the flow against."""

    @property
    def against_weight(self) -> float:
        return 1.0 if self.earlier_weight is None else self.earlier_weight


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
    relevance: Relevance | None = None
    no_evidence: str = ""
    """Why there is no answer, or no relevance."""
    generated: tuple[Token, ...] = ()
    step: int = 0
    """Which generated token or forecast step is explained, from 0."""
    picture: np.ndarray | None = None
    """[row, column, RGB], reduced for display."""
    forecast: Forecast | None = None
    notes: tuple[str, ...] = ()
    precision: str = ""
    """That of the model's weights, such as "float32"."""
    quoted: tuple[int, ...] = ()
    """The positions that the answer is copied from, if it is a span of the input."""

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
        return np.flatnonzero(is_content(self.tokens))

    @property
    def nbytes(self) -> int:
        parts = [part for part in (self, self.attention, self.relevance, self.forecast) if part is not None]
        values = [getattr(part, field.name) for part in parts for field in fields(part)]
        return sum(value.nbytes for value in values if isinstance(value, np.ndarray))
