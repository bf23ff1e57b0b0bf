"""Test a route against the model: block its attention edges, and rerun beside a random control."""

from typing import Any, NamedTuple

import numpy as np

from flowcore.errors import InputError
from flowcore.methods.run import Run
from flowcore.record import Answer

CONTROLS = 5


class Cut(NamedTuple):
    answer: Answer
    """With the edges blocked."""
    controls: tuple[Answer, ...]
    """With as many edges blocked, in the same layers and into the same tokens, from random other senders."""
    edges: int
    """How many of the edges the model attends along. A token's view of itself is never blocked."""


def cut(run: Run, edges: Any, seed: int) -> Cut:
    reruns, attention = run.require_model(), run.record.attention.mean
    edges = np.asarray(edges)
    is_list = edges.ndim == 2 and edges.shape[1] == 3 and edges.dtype.kind in "iu"
    if not (is_list and ((edges >= 0) & (edges < attention.shape)).all()):
        raise InputError(
            f"Give each edge as (layer, query, key), with layers from 0 to {len(attention) - 1} "
            f"and tokens from 0 to {attention.shape[1] - 1}."
        )
    edges = np.unique(edges[(attention[tuple(edges.T)] > 0) & (edges[:, 1] != edges[:, 2])], axis=0)
    if not len(edges):
        raise InputError("No attention passes between two tokens along these edges; choose others to cut.")
    rng = np.random.default_rng(seed)
    answer, *controls = reruns.blocked([edges, *(_control(attention, edges, rng) for _ in range(CONTROLS))])
    return Cut(answer, tuple(controls), len(edges))


def _control(attention: np.ndarray, edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Any random edge would be too easy to beat, since most lead to tokens that nothing reads any more."""
    drawn = []
    for same_query in np.split(edges, np.flatnonzero(np.diff(edges[:, :2], axis=0).any(axis=1)) + 1):
        (layer, query, _), keys = same_query[0], same_query[:, 2]
        others = np.setdiff1d(np.flatnonzero(attention[layer, query]), [query, *keys])
        # Where the cut takes most senders, too few others are left, and some of its own make up the number.
        senders = np.concatenate([rng.permutation(others), rng.permutation(keys)])[: len(keys)]
        drawn.append(np.column_stack([same_query[:, :2], senders]))
    return np.concatenate(drawn)
