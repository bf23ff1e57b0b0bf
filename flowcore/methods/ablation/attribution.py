"""What measuring evidence leaves behind: the scores, and the reruns that a sentence may quote."""

from dataclasses import dataclass

import numpy as np

from flowcore.record import Answer


@dataclass(frozen=True)
class Removal:
    positions: tuple[int, ...]
    answer: Answer
    """What the model said without those tokens."""


@dataclass(frozen=True)
class Finding:
    alone: tuple[Removal, ...]
    """The parts that matter alone, for the answer and against it. If none does, the highest-scoring one."""
    decisive: bool
    """Whether those in `alone` matter."""
    exhaustive: bool
    """Whether every part was tried alone."""
    together: Removal | None = None
    """Where no part matters alone, the smallest set that was found to change the answer."""


@dataclass(frozen=True, eq=False)
class Attribution:
    """`baseline.output + scores.sum()` is the answer's `output`."""

    scores: np.ndarray
    """[token]"""
    baseline: Answer
    """With the whole input removed."""
    effort: float
    reruns: int
    """How many the scores were fitted to."""
    finding: Finding | None
    """A quick estimate has none."""
