"""What one pass of a model leaves behind: frozen NumPy data, from which everything else is computed."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from flowcore.core.tokens import FRAME, Token, is_content
from flowcore.errors import InputError

FOR, AGAINST = 0, 1
# In log-odds: from 50% to 62%, or from 90% to 94%.
NOTICEABLE_LOG_ODDS = 0.5
NO_ENTITY = "O"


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
    has_sink: bool = False
    """Whether heads can attend to no token at all, so that rows sum to less than 1."""
    copies: bool = False
    """Whether the first layer only hands a copy of the input to a decoder."""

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


@dataclass(frozen=True)
class Output:
    """One of several things that a model says at once: an entity's tag, or one of its predicted numbers."""

    label: str
    value: float
    positions: tuple[int, ...] = ()
    """The tokens that a tag is on."""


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
    """Which generated token, forecast step or entity is explained, from 0."""
    picture: np.ndarray | None = None
    """[row, column, RGB], reduced for display."""
    forecast: Forecast | None = None
    notes: tuple[str, ...] = ()
    precision: str = ""
    """That of the model's weights, such as "float32"."""
    quoted: tuple[int, ...] = ()
    """The positions that the answer is copied from, if it is a span of the input."""
    outputs: tuple[Output, ...] = ()
    """A tagger's entities and then its other words, one for each `step`; or a regression's numbers."""
    forced: tuple[int, ...] = ()
    """The steps whose token was set by the model's generation settings, and not chosen."""
    no_flow: str = ""
    """Why attention does not show how information moves in this model."""
    apart: bool = False
    """Whether two inputs are encoded apart, and meet only in the answer."""
    dropped: int = 0
    """How many tokens were cut off, on request, to fit the model."""

    @property
    def tags(self) -> tuple[Output, ...]:
        return tuple(output for output in self.outputs if output.positions)

    @property
    def is_of_sentences(self) -> bool:
        """Whether this is a citation's network, whose last token stands for the explained words."""
        return self.tokens[-1].part == FRAME

    @property
    def first_step(self) -> int:
        return first_free_step(self.forced, len(self.generated))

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


def first_free_step(forced: tuple[int, ...], steps: int) -> int:
    return next((step for step in range(steps) if step not in forced), 0)
