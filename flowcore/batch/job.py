"""What a batch is asked to do, and what one row gives back."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from flowcore.batch.identity import describe_method
from flowcore.engine.prune import DEFAULT_THRESHOLD
from flowcore.errors import InputError
from flowcore.methods.ablation import measuring
from flowcore.methods.method import Method
from flowcore.methods.registry import checked_methods
from flowcore.methods.settings import Settings

# Two retain rates at the paper's threshold, and a threshold that drops a real share of the edges.
DEFAULT_PRUNINGS = ((DEFAULT_THRESHOLD, 0.67), (DEFAULT_THRESHOLD, 0.25), (0.01, 1.0))


@dataclass(frozen=True)
class Job:
    """Everything but the model and the input that decides a result."""

    label: str | int | None = None
    against: str | int | None = None
    generate: int | None = None
    step: int = 0
    settings: Settings = field(default_factory=Settings)
    column: str | None = None
    """With the next two, how each series is read."""
    date_order: str | None = None
    decimal: str | None = None
    faithfulness: bool = False
    occlusion: bool = True
    """Whether faithfulness includes leave-one-out, at one pass of the model for each part."""
    hide: bool = False
    """Whether faithfulness masks text from attention instead of deleting it."""
    seed: int = 0
    """A row's seed is this plus its index, so that the random baseline differs from row to row."""
    prunings: tuple[tuple[float, float], ...] = ()
    """Each (threshold, retain rate) to compare with exact flow."""
    timings: bool = False
    """Whether to time each pruning on igraph: slow, and the one result that varies between runs."""
    effort: float = measuring.DEFAULT_EFFORT
    methods: Sequence[str | Method] = ()
    """Baselines by name, or a user's own methods, to score and test beside the usual ones."""

    def __post_init__(self) -> None:
        for threshold, retain in self.prunings:
            self.settings.changed(threshold=threshold, retain=retain)
        object.__setattr__(self, "effort", measuring.checked_effort(self.effort))
        object.__setattr__(self, "methods", checked_methods(self.methods))
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")
        distinct = dict.fromkeys((float(threshold), float(retain)) for threshold, retain in self.prunings)
        object.__setattr__(self, "prunings", tuple(distinct))

    def described(self) -> dict[str, Any]:
        values: dict[str, Any] = vars(self) | {
            "methods": list(map(describe_method, checked_methods(self.methods)))
        }
        return asdict(values.pop("settings")) | values


@dataclass
class Outcome:
    """Plain data, as it crosses the network and is kept as JSON. A row with a `problem` has no results."""

    row: int
    fingerprint: str = ""
    problem: str | None = None
    readable: bool = False
    """Whether the model can read this input, so that its problem lies in the job or the code."""
    answer: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    tokens: list[tuple[str, str, str]] = field(default_factory=list)
    """(label, kind, part)"""
    scores: dict[str, list[float]] = field(default_factory=dict)
    words: dict[str, float] = field(default_factory=dict)
    """Evidence by word, in lower case."""
    measures: list[tuple[str, str, str, float]] = field(default_factory=list)
    """(group, method, measure, value)"""
