"""FlowPrune's own measures: how far pruned flow is from exact flow, and what the pruning saves."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from flowcore.analysis.result import Result
from flowcore.core.progress import report
from flowcore.core.ranking import TIE_TOLERANCE, first_divergence, ranked, tied, top_overlap
from flowcore.engine.pair import FlowGraph
from flowcore.engine.prune import drop_weak_edges, layer_votes, prune
from flowcore.engine.routing import route
from flowcore.methods import networks

Value = TypeVar("Value")
CUT_SOURCES = 24
TIMED_PAIRS = 5
FEWEST_ROUNDS, MOST_ROUNDS, TIMING_SECONDS = 3, 30, 1.0
# The paper's k for top-k overlap.
TOP_TOKENS, TOP_PATCHES = (3, 5, 10), (10, 20, 30)

Measures = dict[str, float]
"""By the names in docs/batch.md."""


class LayerChoice(NamedTuple):
    """One entry for each layer of the network that was pruned."""

    names: tuple[str, ...]
    votes: np.ndarray
    kept: np.ndarray
    cut_share: np.ndarray
    """Of the true minimum cuts of `cut_sources` evenly spaced sources."""
    cut_sources: int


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


class PruningStudy:
    """One result's exact flow, and how far rollout and any pruning are from it."""

    def __init__(self, result: Result) -> None:
        self.exact = result.view(threshold=0.0, retain=1.0, relative=False)
        self.network = networks.attention_network(result.record, self.exact.settings)
        flows = self.exact.flows()
        # Sources with no way to the target tie at 0 under every method, which would count as agreement.
        self.sources = np.flatnonzero(flows.values > 0)
        self.values, self.proved = flows.values[self.sources], flows.proved[self.sources]
        # The top k of k or fewer sources agree whatever their order.
        sizes = TOP_TOKENS if result.record.picture is None else TOP_PATCHES
        self.top_sizes = [k for k in sizes if k < len(self.sources)]

    def pruned_flows(self, threshold: float, retain: float) -> np.ndarray:
        return self.exact.view(threshold=threshold, retain=retain).flows().values

    def pruned_values(self, threshold: float, retain: float) -> np.ndarray:
        return self.pruned_flows(threshold, retain)[self.sources]

    def of_exact_flow(self) -> Measures:
        if not (count := len(self.sources)):
            return {"sources": 0}
        return {"sources": count, "tied_share": tied(self.values) / count, "proved_share": self.proved.mean()}

    def of_rollout(self) -> Measures:
        return order_agreement(self.values, self.exact.scores("rollout")[self.sources], self.top_sizes)

    def of_pruning(self, threshold: float, retain: float) -> Measures:
        values = self.pruned_values(threshold, retain)
        error, thinned = abs(values - self.values), drop_weak_edges(self.network, threshold)
        return order_agreement(self.values, values, self.top_sizes) | {
            "absolute_error": error.mean(),
            "relative_error": (error / self.values).mean(),
            "unchanged_share": (error <= TIE_TOLERANCE * self.values).mean(),
            "tied_share": tied(values) / len(values),
            "edges_dropped": 1 - np.count_nonzero(thinned.capacity) / np.count_nonzero(self.network.capacity),
        }

    def layer_choice(self, threshold: float, retain: float) -> LayerChoice:
        record, whole = self.exact.record, self.network
        thinned = drop_weak_edges(whole, threshold)
        kept = {first for first, stop in prune(thinned, 0, retain).spans if stop - first == 1}
        net, target = networks.pooled(whole, networks.target_weights(record, self.exact.settings))
        count = min(len(self.sources), CUT_SOURCES)
        cuts = np.zeros(net.layers)
        for done, at in enumerate(np.linspace(0, len(self.sources) - 1, count).astype(int)):
            report("Finding minimum cuts", done / count)
            found = route(net, self.sources[at], target)
            cuts += found.cut_by_layer / found.value / count
        names = tuple(record.attention.layer_names[first] for first, _ in whole.spans)
        is_kept = np.array([first in kept for first, _ in whole.spans])
        return LayerChoice(names, layer_votes(thinned), is_kept, cuts[: whole.layers], count)

    def savings(self, choices: Sequence[tuple[float, float]]) -> list[Saving]:
        """Time some pairs on igraph for each (threshold, retain rate). Building its graph is not counted.

        The networks take turns, and each keeps its best round, so that none is timed cold. Equal networks
        are timed as one, and so show no gain over each other.
        """
        target = int(self.exact.targets[-1])
        last = target if self.exact.record.causal else self.network.tokens - 1
        sources = np.linspace(0, last, TIMED_PAIRS + 2)[1:-1].astype(int)
        pruned = [timed(partial(prune, self.network, *choice)) for choice in choices]
        distinct = {net.capacity.tobytes(): net for net in (self.network, *(net for net, _ in pruned))}
        graphs = {key: FlowGraph(net) for key, net in distinct.items()}
        best, deadline = dict.fromkeys(graphs, np.inf), time.perf_counter() + TIMING_SECONDS
        for done in range(MOST_ROUNDS):
            if done >= FEWEST_ROUNDS and time.perf_counter() > deadline:
                break
            for key, graph in graphs.items():
                report("Timing igraph on the pruned networks", min(1.0, done / FEWEST_ROUNDS))
                seconds = sum(timed(partial(graph.value, source, target))[1] for source in sources)
                best[key] = min(best[key], seconds / len(sources))
        exact = best[self.network.capacity.tobytes()]
        return [Saving(exact, best[net.capacity.tobytes()], seconds) for net, seconds in pruned]


def order_agreement(exact: np.ndarray, other: np.ndarray, top_sizes: Sequence[int]) -> Measures:
    """Sorting leaves ties in position order on both sides, which inflates overlap. Shuffling does not."""
    orders, shuffled = (ranked(exact), ranked(other)), (ranked(exact, seed=1), ranked(other, seed=2))
    overlaps = {f"iou@{k}": top_overlap(*orders, k) for k in top_sizes}
    overlaps |= {f"shuffled_iou@{k}": top_overlap(*shuffled, k) for k in top_sizes}
    return overlaps | {"first_divergence": first_divergence(*orders)}


def timed(work: Callable[[], Value]) -> tuple[Value, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start
