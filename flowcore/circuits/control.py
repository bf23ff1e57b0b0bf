"""Control signals: what tells idle heads to park their attention on a default token.

Many heads use nearly the same direction for this, whatever the prompt. Each head's signals are averaged,
and the heads whose signals agree with themselves are clustered.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from flowcore.circuits.circuit import SIDES, Side
from flowcore.circuits.decomposition import Decompositions
from flowcore.circuits.recording import Recording
from flowcore.circuits.signals import HeadScores

PARKED_ATTENTION = 0.4
MAX_SCATTER = 0.5


@dataclass(frozen=True)
class ParkingRule:
    """Where a family's heads park, and the cosine distance at which its clusters are cut."""

    cut: float = 0.6
    on_punctuation: bool = False


# Franco and Crovella's settings. Families that they did not study take GPT-2's.
PARKING_RULES = {
    "gpt_neox": ParkingRule(0.7, True),
    "gemma": ParkingRule(0.75, True),
    "gemma2": ParkingRule(0.75, True),
}


@dataclass(frozen=True)
class ControlCluster:
    side: Side
    heads: tuple[tuple[int, int], ...]
    """As (layer, head)."""
    direction: np.ndarray = field(compare=False, repr=False)
    """The members' mean signal, at unit length."""


def control_clusters(
    decompositions: Decompositions, prompts: Iterable[tuple[tuple[str, ...], Recording]], cut: float | None
) -> tuple[ControlCluster, ...]:
    """Destination clusters and then source clusters, each from the largest down."""
    rule = PARKING_RULES.get(decompositions.architecture.family, ParkingRule())
    sums: dict[tuple[Side, int, int], np.ndarray] = {}
    counts: dict[tuple[Side, int, int], int] = defaultdict(int)
    for tokens, recording in prompts:
        defaults = [i == 0 or (rule.on_punctuation and _is_punctuation(t)) for i, t in enumerate(tokens)]
        for key, unit in _parking_signals(decompositions, recording, np.array(defaults)):
            sums[key] = sums.get(key, 0.0) + unit
            counts[key] += 1

    clusters = []
    for side in SIDES:
        steady = sorted(
            key for key in sums if key[0] == side and _scatter(sums[key], counts[key]) < MAX_SCATTER
        )
        units = np.array([_unit(sums[key]) for key in steady])
        for members in average_linkage(units, rule.cut if cut is None else cut):
            heads = tuple(steady[member][1:] for member in members)
            clusters.append(ControlCluster(side, heads, _unit(units[members].sum(axis=0))))
    return tuple(clusters)


def _parking_signals(
    decompositions: Decompositions, recording: Recording, defaults: np.ndarray
) -> Iterable[tuple[tuple[Side, int, int], np.ndarray]]:
    parked = (recording.attention >= PARKED_ATTENTION) & defaults
    parked[:, :, 0] = False  # The first token has no choice.
    for layer, head in np.argwhere(parked.any(axis=(2, 3))).tolist():
        reading, normalised = HeadScores(decompositions, recording, layer, head), recording.normalised(layer)
        for destination, source in np.argwhere(parked[layer, head]).tolist():
            for side in SIDES:
                signal = reading.signal(side, destination, source)
                if len(signal.selected):
                    yield (
                        (side, layer, head),
                        _unit(signal.project(normalised[signal.position], signal.selected)),
                    )


def _is_punctuation(token: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in token)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _scatter(total: np.ndarray, count: int) -> float:
    """The mean cosine distance between pairs of unit vectors, from their sum alone."""
    return 1 - (total @ total - count) / (count * (count - 1)) if count > 1 else np.inf


def average_linkage(units: np.ndarray, cut: float) -> list[list[int]]:
    """Join the closest groups of unit vectors until all are more than `cut` apart. Largest group first."""
    groups = {row: [row] for row in range(len(units))}
    distance = 1 - np.atleast_2d(units @ units.T)
    np.fill_diagonal(distance, np.inf)
    while len(groups) > 1 and distance.min() <= cut:
        kept, joined = divmod(int(distance.argmin()), len(units))
        sizes = len(groups[kept]), len(groups[joined])
        distance[kept] = distance[:, kept] = np.average(distance[[kept, joined]], axis=0, weights=sizes)
        distance[joined] = distance[:, joined] = np.inf
        groups[kept] += groups.pop(joined)
    return sorted((sorted(group) for group in groups.values()), key=len, reverse=True)
