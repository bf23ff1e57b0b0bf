"""How a record is read. Settings are checked here and nowhere else, at the moment they are given."""

import math
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from flowcore.engine.network import Heads, layer_range
from flowcore.engine.prune import DEFAULT_THRESHOLD
from flowcore.errors import InputError
from flowcore.record import Record


@dataclass(frozen=True)
class Settings:
    """How a record is read. None of these reruns the model.

    Args:
        target: The position that scores lead to, or those of a word. The default is what the output reads.
        heads: "mean", "max", or one head's number from 0.
        residual: Whether each token also passes its own content on.
        layers: (first, stop), counted from 0 and without `stop`. The default is all of them.
        threshold: Weaker edges are dropped.
        retain: The share of layers that FlowPrune keeps. Under 1, flow is an upper bound.
        relative: Whether to divide by what uniform causal attention would give.

    >>> result.view(threshold=0.02).settings == Settings(threshold=0.02)
    True
    """

    target: int | tuple[int, ...] | None = None
    heads: Heads = "mean"
    residual: bool = True
    layers: tuple[int, int] | None = None
    threshold: float = DEFAULT_THRESHOLD
    retain: float = 1.0
    relative: bool = False

    def __post_init__(self) -> None:
        """Refuse what fits no model, and turn NumPy's numbers and lists into plain values."""
        targets = np.array(self.target, object).ravel().tolist()
        if not (self.target is None or (targets and all(isinstance(one, Integral) for one in targets))):
            raise InputError(f"The target must be a token's position or several, not {self.target!r}.")
        if not (self.heads in ("mean", "max") if isinstance(self.heads, str) else _is_count(self.heads)):
            raise InputError(f"heads must be 'mean', 'max' or a head's number from 0, not {self.heads!r}.")
        if not (self.layers is None or _is_range(self.layers)):
            raise InputError(f"layers must be (first, stop) with 0 ≤ first < stop, not {self.layers!r}.")
        if not (isinstance(self.threshold, Real) and 0 <= self.threshold < math.inf):
            raise InputError(f"The threshold must be 0 or more, not {self.threshold!r}.")
        if not (isinstance(self.retain, Real) and 0 < self.retain <= 1):
            raise InputError(f"The retain rate must be above 0 and at most 1, not {self.retain!r}.")
        for name in ("residual", "relative"):
            if not (isinstance(value := getattr(self, name), Integral | np.bool_) and value in (0, 1)):
                raise InputError(f"{name} must be True or False, not {value!r}.")
        vars(self).update(
            target=None
            if self.target is None
            else int(targets[0])
            if len(targets) == 1
            else tuple(map(int, targets)),
            heads=str(self.heads) if isinstance(self.heads, str) else int(self.heads),
            layers=None if self.layers is None else tuple(map(int, self.layers)),
            threshold=float(self.threshold),
            retain=float(self.retain),
            residual=bool(self.residual),
            relative=bool(self.relative),
        )

    def changed(self, **changes: Any) -> "Settings":
        known = [setting.name for setting in fields(self)]
        if unknown := set(changes) - set(known):
            raise InputError(f"There is no setting {min(unknown)!r}; choose from {', '.join(known)}.")
        return replace(self, **changes)

    def check(self, record: Record) -> None:
        """Refuse what does not fit this record."""
        count = len(record.tokens)
        if self.target is not None and not all(-count <= one < count for one in np.ravel(self.target)):
            raise InputError(f"There is no token {self.target}: choose from 0 to {count - 1}.")
        if self.target is not None and record.no_flow:
            raise InputError(f"{record.no_flow} So nothing can be traced into one token.")
        if isinstance(self.heads, int) and self.heads >= (heads := record.attention.every_head.shape[1]):
            raise InputError(
                f"heads must be 'mean', 'max' or a number from 0 to {heads - 1}, not {self.heads}."
            )
        layer_range(self.layers, record.layers)
        if self.relative and not record.causal:
            raise InputError("Only a causal model's scores can be made relative to uniform causal attention.")


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 0


def _is_range(value: Any) -> bool:
    is_list = isinstance(value, tuple | list | range | np.ndarray)
    is_pair = is_list and np.array(value, object).shape == (2,)
    return bool(is_pair and all(map(_is_count, value)) and value[0] < value[1])
