"""What every method is, built in or a user's own."""

from abc import ABC, abstractmethod
from collections.abc import Hashable

import numpy as np

from flowcore.engine.network import Network
from flowcore.errors import InputError
from flowcore.methods.run import Run


class Method(ABC):
    """A way to give each token a score. Subclass it with a `name` and `scores`.

    >>> class Length(flowcore.Method):
    ...     name = "length"
    ...
    ...     def scores(self, run):
    ...         return [len(token) for token in run.tokens]
    >>> result.scores(Length())
    array([5., 1., 4., 3., 6., 4., 5.])
    """

    name: str
    title: str = ""
    """For figures and tables; by default, the name."""
    signed: bool = False
    """Whether a negative score speaks against the answer."""
    additive: bool = True
    """Whether a word's score is the sum of its tokens'. If not, it is their largest."""
    in_output_units: bool = False
    """Whether scores are in log-odds or the predicted value's units, so that small ones are drawn pale."""
    reads_attention: bool = False
    """Whether it shows where attention goes, whatever the answer is."""
    needs_gradients: bool = False
    """Whether it cannot score a model that gives no gradient."""
    needs_flow: bool = False
    """Whether it is wrong for a model in which attention is not the only way between tokens."""
    is_measured: bool = False
    """Whether the scores are those of `run.attribution`."""
    approximate: bool = False
    has_routes: bool = False

    @abstractmethod
    def scores(self, run: Run) -> np.ndarray:
        """[token]: one number for each of `run.tokens`."""

    def on(self, run: Run) -> "Method":
        """The method as it applies to this run, where that changes what its scores are."""
        return self

    def depends_on(self, run: Run) -> Hashable:
        """What, besides the record, decides the scores."""
        return run.settings, run.effort

    def matrix(self, run: Run) -> np.ndarray:
        """[target, source]"""
        raise InputError(
            f"There is no matrix for {self.name!r}; choose evidence, flow, rollout or attention."
        )

    def merge_targets(self, rows: np.ndarray) -> np.ndarray:
        """One row for a word, from those of its tokens as targets. Attention's shares still sum to 1."""
        if not self.additive:
            return rows.max(axis=0)
        return rows.mean(axis=0) if self.reads_attention else rows.sum(axis=0)

    def network(self, run: Run, source: int, side: int) -> tuple[Network, int]:
        """The network in which `source`'s routes run, and their target."""
        raise InputError(f"Only flow and evidence have routes, not {self.name!r}.")

    @property
    def label(self) -> str:
        return self.title or self.name


class Stored(Method):
    """Scores that were computed elsewhere, and cannot be computed again here."""

    def __init__(
        self, name: str, title: str, signed: bool, additive: bool, in_output_units: bool, values: np.ndarray
    ) -> None:
        self.name, self.title, self.values = name, title, values
        self.signed, self.additive, self.in_output_units = signed, additive, in_output_units

    @classmethod
    def of(cls, method: Method, values: np.ndarray) -> "Stored":
        signed, additive = bool(method.signed), bool(method.additive)
        return cls(method.name, method.label, signed, additive, bool(method.in_output_units), values)

    def scores(self, run: Run) -> np.ndarray:
        return self.values
