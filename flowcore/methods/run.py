"""What a method is given: one input's record, the settings, and the model if it can still be rerun."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from flowcore.core.cache import ByteCache, Value
from flowcore.core.lock import PriorityLock, low_priority
from flowcore.engine.network import layer_range
from flowcore.engine.prune import layer_budget
from flowcore.errors import InputError
from flowcore.methods import handovers, matching, networks
from flowcore.methods.ablation import measuring
from flowcore.methods.ablation.attribution import Attribution
from flowcore.methods.handovers import Handovers
from flowcore.methods.settings import Settings
from flowcore.record import Answer, Record

if TYPE_CHECKING:
    from flowcore.models.reruns import Reruns

SMALLEST_MEMO = 2**20


@dataclass(frozen=True, eq=False)
class Run:
    record: Record
    settings: Settings = field(default_factory=Settings)
    reruns: "Reruns | None" = None
    """The model, which a saved file or someone's own attention comes without."""
    effort: float = measuring.DEFAULT_EFFORT
    """How many reruns evidence gets, as a multiple of the usual. 0 is the quick estimate."""
    attributions: dict[float, Attribution] = field(default_factory=dict)
    """By effort. All views of a record share these, and the four below."""
    traces: dict[float, Handovers] = field(default_factory=dict)
    matchings: list[matching.Matches] = field(default_factory=list)
    """Empty until the matches are measured."""
    _memo: ByteCache = field(default_factory=lambda: ByteCache(0))
    _measuring: PriorityLock = field(default_factory=PriorityLock)

    def __post_init__(self) -> None:
        self.settings.check(self.record)
        vars(self)["effort"] = measuring.checked_effort(self.effort)
        # Room for every method's matrix under two settings.
        self._memo.limit = SMALLEST_MEMO + 8 * 8 * len(self.record.tokens) ** 2

    @property
    def tokens(self) -> list[str]:
        """One label per model token, special ones included."""
        return [token.label for token in self.record.tokens]

    @property
    def answer(self) -> Answer | None:
        return self.record.answer

    @property
    def targets(self) -> np.ndarray:
        """The positions that scores lead to."""
        return np.flatnonzero(networks.target_weights(self.record, self.settings))

    @property
    def approximate(self) -> bool:
        """Whether bridges stand in for layers, so that `flow` is an upper bound."""
        first, stop = layer_range(self.settings.layers, self.record.layers)
        return layer_budget(stop - first, self.settings.retain) < stop - first

    @property
    def can_rerun(self) -> bool:
        return self.reruns is not None and self.answer is not None

    @property
    def attribution(self) -> Attribution | None:
        """The measured evidence, with its baseline and the reruns that check it."""
        if self.effort not in self.attributions and self.can_rerun:
            # Users who share an example wait for one of them to measure it.
            with self._measuring.hold(), low_priority(self.effort > measuring.QUICK):
                if self.effort not in self.attributions:
                    self.attributions[self.effort] = measuring.attribute(self.require_model(), self.effort)
        return self.attributions.get(self.effort)

    @property
    def handovers(self) -> Handovers:
        """The routes of the measured evidence. They are traced when they are first needed."""
        if (measured := self.attribution) is None:
            self.require_model()  # raises, with the reason
        assert measured is not None
        if self.effort not in self.traces:
            if not self.can_rerun:
                return Handovers.none(self.record, measured.scores)
            with self._measuring.hold(), low_priority():
                if self.effort not in self.traces:
                    self.traces[self.effort] = handovers.trace(
                        self.require_model(), measured.scores, self.effort
                    )
        return self.traces[self.effort]

    @property
    def has_matches(self) -> bool:
        return self.record.apart and (self.can_rerun or bool(self.matchings))

    def matches(self) -> matching.Matches:
        """Which parts of two inputs make them similar, for an embedding model or one like CLIP.

        >>> pair = flowcore.explain("sentence-transformers/all-MiniLM-L6-v2", "a happy dog", "the puppy")
        >>> first, second, _ = pair.matches().strongest()[0]
        >>> pair.tokens[first[0]], pair.tokens[second[0]]
        ('dog', 'puppy')
        """
        if not self.record.apart:
            raise InputError(
                "Matches need an embedding model with a text and a text_pair, or CLIP with a photo."
            )
        with self._measuring.hold(), low_priority():
            if not self.matchings:
                self.matchings.append(matching.measure(self.require_model()))
        return self.matchings[0]

    def outputs(self, removed: np.ndarray, hide: bool = False) -> np.ndarray:
        """Rerun the model once for each row of `removed[case, token]`, and give the explained outputs.

        `hide` masks text from attention instead of deleting it.

        >>> result.outputs(np.eye(7, dtype=bool)[[2, 4]]) > 0  # without "dull", and without "lovely"
        array([ True, False])
        """
        return np.array([answer.output for answer in self.answers(removed, hide)])

    def answers(self, removed: np.ndarray, hide: bool = False) -> list[Answer]:
        removed = np.asarray(removed, bool)
        if removed.ndim != 2 or removed.shape[1] != len(self.record.tokens):
            raise InputError(
                f"Give one row for each rerun, with a column for each of the {len(self.tokens)} tokens."
            )
        if np.delete(removed, self.record.content, axis=1).any():
            raise InputError("Only the input's own tokens can be removed, not special ones.")
        return self.require_model().answers(removed, hide)

    def require_model(self) -> "Reruns":
        """For reruns and gradients, which need an answer to measure."""
        if self.reruns is None:
            raise InputError(
                "This needs the model itself, which a saved file or an attention file comes without."
            )
        if self.answer is None:
            raise InputError(f"There is no answer to explain here. {self.record.no_evidence}")
        return self.reruns

    def memoised(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        return self._memo.get(key, compute)
