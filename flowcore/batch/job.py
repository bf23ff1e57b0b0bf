"""What a batch is asked to do, and what one row gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from flowcore.batch.identity import describe_method
from flowcore.engine.prune import DEFAULT_THRESHOLD
from flowcore.errors import InputError
from flowcore.methods.ablation import measuring
from flowcore.methods.method import Method
from flowcore.methods.registry import checked_methods
from flowcore.methods.settings import Settings
from flowcore.models.classes import listed_labels
from flowcore.models.request import ModelOptions

# Two retain rates at the paper's threshold, and a threshold that drops a real share of the edges.
DEFAULT_PRUNINGS = ((DEFAULT_THRESHOLD, 0.67), (DEFAULT_THRESHOLD, 0.25), (0.01, 1.0))
CITING = {"cite", "system", "generate", "effort", "settings"}


@dataclass(frozen=True)
class Job(ModelOptions):
    """Everything but the model and the input that decides a batch's results.

    Args:
        label, against, generate, step, effort, methods, settings: As in `flowcore.explain`.
        labels, hypothesis, multi_label, truncate, source_language, target_language, thinking: Likewise.
        column, date_order, decimal, answers: How each series is read, as in `read_series`.
        faithfulness: Whether to run the trust check on each row.
        occlusion, hide, seed: As in `Explanation.trust`. Each row adds its index to the seed.
        prunings: Each (threshold, retain rate) to compare with exact flow.
        cite, system: Whether each row is a question and its context, for `flowcore.cite`; its system prompt.
        timings: Whether to time each pruning on igraph. This is slow, and varies between runs.

    >>> job = Job(label="POSITIVE", faithfulness=True, prunings=[(1e-6, 0.5)])
    """

    label: str | int | None = None
    against: str | int | None = None
    generate: int | None = None
    step: int | None = None
    settings: Settings = field(default_factory=Settings)
    column: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    faithfulness: bool = False
    occlusion: bool = True
    hide: bool = False
    seed: int = 0
    prunings: tuple[tuple[float, float], ...] = ()
    timings: bool = False
    effort: float = measuring.DEFAULT_EFFORT
    methods: Sequence[str | Method] = ()
    cite: bool = False
    system: str = ""
    answers: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        changed = {
            one.name
            for one in fields(self)
            if getattr(self, one.name) not in (one.default, Settings(), [], {})
        }
        if self.cite and (unused := changed - CITING):
            raise InputError(f"Citing has no use for {min(unused)}; leave it out.")
        if self.system and not self.cite:
            raise InputError("Only citing takes a system prompt; add --cite, or leave it out.")
        for threshold, retain in self.prunings:
            self.settings.changed(threshold=threshold, retain=retain)
        object.__setattr__(self, "effort", measuring.checked_effort(self.effort))
        object.__setattr__(self, "methods", checked_methods(self.methods))
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")
        distinct = dict.fromkeys((float(threshold), float(retain)) for threshold, retain in self.prunings)
        object.__setattr__(self, "prunings", tuple(distinct))

    def classes(self, own: list[str]) -> list[str]:
        """Zero-shot labels take the place of the model's `own` classes."""
        return own if self.labels is None else listed_labels(self.labels)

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
    sources: list[tuple[Any, ...]] = field(default_factory=list)
    """A citation's sentences, as in sources.parquet."""
    picture: str = ""
    """A photo with the regions behind the answer, as a JPEG in base 64."""
