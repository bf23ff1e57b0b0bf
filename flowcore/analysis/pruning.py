"""FlowPrune's own measures: how far pruned flow is from exact flow, and what the pruning saves."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from flowcore.analysis.result import Result
from flowcore.core.progress import report
from flowcore.core.ranking import first_divergence, ranked, tied, top_overlap
from flowcore.engine.network import Network
from flowcore.engine.pair import FlowGraph
from flowcore.engine.prune import drop_weak_edges, layer_votes, prune
from flowcore.engine.routing import route
from flowcore.methods import networks

Value = TypeVar("Value")
CUT_SOURCES = 24
TIMED_PAIRS = 3


class LayerChoice(NamedTuple):
    """One entry for each layer of the network that was pruned."""

    names: tuple[str, ...]
    votes: np.ndarray
    kept: np.ndarray
    cut_share: np.ndarray
    """Of the true minimum cuts of `cut_sources` evenly spaced sources."""
    cut_sources: int
    edges_dropped: float

    @property
    def nbytes(self) -> int:
        return 2**12


class Agreement(NamedTuple):
    absolute_error: float
    relative_error: float
    overlap: dict[int, float]
    """Top-k intersection over union, with ties in position order on both sides, as sorting leaves them."""
    overlap_shuffled: dict[int, float]
    """The same with each side's ties broken at random, so that shared ties count for nothing."""
    first_divergence: float
    tied_share: float
    """Of the exact values."""


class Saving(NamedTuple):
    """Seconds on igraph, the kind of general solver that FlowPrune was made to speed up."""

    exact_per_pair: float
    pruned_per_pair: float
    pruning: float

    def speed_up(self, pairs: int) -> float:
        return pairs * self.exact_per_pair / (self.pruning + pairs * self.pruned_per_pair)

    @property
    def break_even(self) -> float:
        """The number of pairs from which pruning has paid for itself."""
        saved = self.exact_per_pair - self.pruned_per_pair
        return float(np.ceil(self.pruning / saved)) if saved > 0 else np.inf


def exact_view(result: Result) -> Result:
    return result.view(threshold=0.0, retain=1.0, relative=False)


def layers(result: Result) -> LayerChoice:
    record, settings = result.record, result.settings
    whole = networks.attention_network(record, settings)
    thinned = drop_weak_edges(whole, settings.threshold)
    kept = {first for first, stop in prune(thinned, 0, settings.retain).spans if stop - first == 1}
    net, target = networks.pooled(whole, networks.target_weights(record, settings))
    reaching = np.flatnonzero(exact_view(result).scores("flow") > 0)
    sources = reaching[
        np.unique(np.linspace(0, len(reaching) - 1, min(len(reaching), CUT_SOURCES)).astype(int))
    ]
    cuts = np.zeros(net.layers)
    for done, source in enumerate(sources):
        report("Finding minimum cuts", done / len(sources))
        found = route(net, source, target)
        cuts += found.cut_by_layer / found.value / len(sources)
    return LayerChoice(
        tuple(record.attention.layer_names[first] for first, _ in whole.spans),
        layer_votes(thinned),
        np.array([first in kept for first, _ in whole.spans]),
        cuts[: whole.layers],
        len(sources),
        1 - np.count_nonzero(thinned.capacity) / np.count_nonzero(whole.capacity),
    )


def agreement(exact: np.ndarray, other: np.ndarray, top: Sequence[int]) -> Agreement:
    error, positive = abs(other - exact), exact > 0
    orders, shuffled = (ranked(exact), ranked(other)), (ranked(exact, seed=1), ranked(other, seed=2))
    return Agreement(
        float(error.mean()),
        float((error[positive] / exact[positive]).mean()) if positive.any() else 0.0,
        {k: top_overlap(*orders, k) for k in top},
        {k: top_overlap(*shuffled, k) for k in top},
        first_divergence(*orders),
        tied(exact) / len(exact),
    )


def top_sizes(result: Result) -> tuple[int, ...]:
    """The paper's k for images and for text."""
    return (10, 20, 30) if result.record.picture is not None else (3, 5, 10)


def savings(result: Result, choices: Sequence[tuple[float, float]]) -> list[Saving]:
    """Time a few pairs on igraph for each (threshold, retain rate). Building its graph is not counted."""
    record, settings = result.record, result.settings
    whole, target = networks.attention_network(record, settings), int(result.targets[-1])
    sources = np.linspace(0, target if record.causal else whole.tokens - 1, TIMED_PAIRS + 2)[1:-1].astype(int)

    def per_pair(net: Network) -> float:
        graph = FlowGraph(net)
        return timed(lambda: [graph.value(source, target) for source in sources])[1] / len(sources)

    exact, found = per_pair(whole), []
    for done, (threshold, retain) in enumerate(choices):
        report("Timing igraph on the pruned networks", done / len(choices))
        pruned, seconds = timed(lambda: prune(whole, threshold, retain))  # noqa: B023 - called at once
        found.append(Saving(exact, per_pair(pruned), seconds))
    return found


def timed(work: Callable[[], Value]) -> tuple[Value, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start
