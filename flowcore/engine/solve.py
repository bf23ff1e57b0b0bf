"""Exact flow values for many pairs, on every core: the proof first, then Dinic for what it leaves."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from flowcore.core.progress import report
from flowcore.engine import bitsets, dinic, proof
from flowcore.engine.network import Network

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many edges, starting threads costs more than the solve.
THREADED_EDGES = 50_000
SOURCES_PER_TASK = 16
# An edge is wide when it has this share of an even spread. It decides speed, never values.
WIDE_SHARE = 0.2
# The proofs multiply and divide, which is only accurate between these. Dinic adds, which always is.
SMALLEST_PROVED, LARGEST_PROVED = 1e-150, 1e150


class Flows(NamedTuple):
    """Flows to one target, each beside the capacity leaving its source and entering the target."""

    values: np.ndarray
    leaving: np.ndarray
    entering: np.ndarray

    @property
    def end_cuts(self) -> np.ndarray:
        """FlowPrune's bound at three layers."""
        return np.minimum(self.leaving, self.entering)

    @property
    def nbytes(self) -> int:
        return 3 * self.values.nbytes

    @property
    def proved(self) -> np.ndarray:
        """Where the value meets the bound: the first or the last layer alone decides it."""
        return self.values == self.end_cuts


def flow_to(net: Network, target: int) -> np.ndarray:
    """The maximum flow in `net` from every input token to `target` in the last row, shaped [source].

    >>> flow_to(Network([[[1.0, 0.0], [0.25, 0.75]], [[0.5, 0.5], [0.0, 1.0]]]), 0)
    array([0.75, 0.5 ])
    """
    return Solver(net).to(target).values


def flow_matrix(net: Network) -> np.ndarray:
    """The maximum flow of every pair of tokens in `net`, shaped [target, source].

    >>> flow_matrix(Network([[[1.0, 0.0], [0.25, 0.75]], [[0.5, 0.5], [0.0, 1.0]]]))
    array([[0.75, 0.5 ],
           [0.25, 0.75]])
    """
    return Solver(net).matrix()


def thread_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Solver:
    """What can be worked out once for a network and shared by all of its pairs."""

    def __init__(self, net: Network) -> None:
        if not bitsets.edge_sets.signatures:  # type: ignore[attr-defined]
            report("Preparing the solver. After an install, this takes about half a minute")
        self.net = net
        self.edges = bitsets.edge_sets(net.capacity, 0.0)
        self.residual = net.capacity.diagonal(axis1=1, axis2=2).copy()
        self.before_last = bitsets.descendants(self.edges, net.layers - 1)
        self._threads = threading.local()

    @cached_property
    def provable(self) -> bool:
        """The proof's arithmetic needs finite amounts, and rows between the two ends."""
        return self.net.layers > 2 and bool(
            self.residual.max() < np.inf and self.net.capacity.max() < LARGEST_PROVED
        )

    @cached_property
    def floor(self) -> float:
        """Edges up to this width are tried last. Evidence networks gain nothing from that."""
        entering = float(self.net.capacity[-1].sum(axis=1).max())
        return WIDE_SHARE * entering / self.net.tokens if np.isfinite(entering) else 0.0

    @cached_property
    def stages(self) -> tuple[np.ndarray, np.ndarray]:
        """The wide edges, and the rest."""
        wide = bitsets.edge_sets(self.net.capacity, self.floor) if self.floor else self.edges
        return wide, self.edges ^ wide

    @property
    def work(self) -> dinic.Workspace:
        if not hasattr(self._threads, "work"):
            self._threads.work = dinic.workspace(self.net.layers, self.net.tokens)
        return self._threads.work

    def to(self, target: int, sources: np.ndarray | None = None, threaded: bool = True) -> Flows:
        """Flows to `target` from `sources`, by default all tokens."""
        capacity, target = self.net.capacity, self.net.position(target)
        sources = np.arange(self.net.tokens) if sources is None else sources
        useful = bitsets.ancestors(self.edges, target)
        leaving, entering = proof.end_cuts(capacity, self.before_last, useful, target)[:, sources]
        bounds = np.minimum(leaving, entering)
        between = self.before_last & useful[1]
        values = bounds.copy()

        def solve(part: np.ndarray) -> None:
            if self.provable:
                proved = proof.prove(capacity, self.residual, between, target, sources[part], bounds[part])
                part = part[~proved | (bounds[part] < SMALLEST_PROVED)]
            if len(part):
                values[part] = dinic.finish(
                    capacity, *self.stages, useful, self.work, target, sources[part], bounds[part]
                )

        todo = np.flatnonzero(bounds > 0)
        if threaded:
            list(self._each(solve, np.split(todo, range(SOURCES_PER_TASK, len(todo), SOURCES_PER_TASK))))
        else:
            solve(todo)
        return Flows(values, leaving, entering)

    def matrix(self) -> np.ndarray:
        capacity = self.net.capacity
        leaving, entering = capacity[0].sum(axis=0), capacity[-1].sum(axis=1)
        values = np.minimum.outer(entering, leaving)
        unproved = ~self._meet_in_the_middle(leaving, entering)
        targets = np.flatnonzero(unproved.any(axis=1)).tolist()

        def solve(target: int) -> None:
            sources = np.flatnonzero(unproved[target])
            values[target, sources] = self.to(target, sources, threaded=False).values

        list(self._each(solve, targets))
        return values

    def _meet_in_the_middle(self, leaving: np.ndarray, entering: np.ndarray) -> np.ndarray:
        """[target, source] pairs proved by 2N half-solves rather than N² whole ones.

        If a source can spread its bound evenly over the middle row, and a target can gather its bound
        evenly from there, the two routings scale to the smaller bound and join.
        """
        capacity, middle = self.net.capacity, self.net.layers // 2
        nothing = np.zeros((self.net.tokens, self.net.tokens), bool)
        if not self.provable:
            return nothing
        if np.bitwise_count(self.before_last).sum() < nothing.size:  # a causal mask, or heavy pruning
            return nothing
        if min(leaving.min(), entering.min()) < SMALLEST_PROVED:
            return nothing
        sources = self._spread_evenly(capacity[:middle], np.minimum(leaving, entering.max()))
        backwards = capacity[middle:][::-1].transpose(0, 2, 1)
        return np.outer(self._spread_evenly(backwards, np.minimum(entering, leaving.max())), sources)

    def _spread_evenly(self, half: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Whether each token can deliver its amount, evenly, to the row after `half`."""
        layers, tokens, _ = half.shape

        def solve(sources: np.ndarray) -> list[bool]:
            # One more layer gathers the even shares into token 0, which makes this an ordinary pair.
            capacity = np.zeros((layers + 1, tokens, tokens))
            capacity[:layers], capacity[layers, 0] = half, 1
            capacity_view = capacity.view()
            capacity_view.flags.writeable = False  # the kernels are compiled for read-only capacities
            edges, wide = (bitsets.edge_sets(capacity_view, floor) for floor in (0.0, self.floor))
            narrow = edges ^ wide
            useful, work = bitsets.ancestors(edges, 0), dinic.workspace(layers + 1, tokens)
            residual = capacity.diagonal(axis1=1, axis2=2).copy()
            between = np.tile(useful[layers], (tokens, 1))
            spread = []
            for source in sources[:, None]:
                capacity[layers, 0] = amounts[source] / tokens
                pair = (0, source, amounts[source])
                spread.append(
                    proof.prove(capacity_view, residual, between, *pair)[0]
                    or dinic.finish(capacity_view, wide, narrow, useful, work, *pair)[0] == amounts[source[0]]
                )
            return spread

        return np.concatenate(list(self._each(solve, np.array_split(np.arange(tokens), thread_count())))) > 0

    def _each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        if self.net.capacity.size < THREADED_EDGES or len(items) < 2:
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(thread_count())
        try:
            for done, result in enumerate(pool.map(function, items), start=1):
                report("Solving max-flow", done / len(items))
                yield result
        finally:
            pool.shutdown(cancel_futures=True)
