"""One pair's whole answer, on igraph: the value, the flow on each edge and a minimum cut."""

from dataclasses import dataclass

import igraph
import numpy as np

from flowcore.engine.network import Network


@dataclass(frozen=True, eq=False)
class PairFlow:
    """A maximum flow. Its value is unique; its routes, and sometimes its cut, are one of several."""

    source: int
    target: int
    value: float
    edges: np.ndarray
    """[edge, (layer, query, key)] for each edge that carries flow."""
    amounts: np.ndarray
    source_side: np.ndarray
    """[row, token]: the nodes on the source's side of the minimum cut."""

    @property
    def in_cut(self) -> np.ndarray:
        """[edge]: the full edges that together stop any more from getting through."""
        layer, query, key = self.edges.T
        return self.source_side[layer, key] & ~self.source_side[layer + 1, query]

    @property
    def cut_by_layer(self) -> np.ndarray:
        """[layer]: how much of the minimum cut lies there."""
        cut = self.in_cut
        return np.bincount(self.edges[cut, 0], self.amounts[cut], minlength=len(self.source_side) - 1)


class FlowGraph:
    """A network as an igraph graph, built once for any number of pairs. igraph holds the GIL."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self.edges = np.argwhere(net.capacity > 0)
        layer, query, key = self.edges.T
        tails, heads = layer * net.tokens + key, (layer + 1) * net.tokens + query
        nodes = (net.layers + 1) * net.tokens
        self._graph = igraph.Graph(nodes, zip(tails.tolist(), heads.tolist(), strict=True), directed=True)
        widths = net.capacity[layer, query, key]
        # No finite cut is wider than all finite edges together.
        self._finite_total = float(widths[np.isfinite(widths)].sum())
        self._widths = np.minimum(widths, 2 * self._finite_total or 1.0).tolist()

    def value(self, source: int, target: int) -> float:
        return self._unbounded(self._graph.maxflow_value(*self._nodes(source, target), self._widths))

    def solve(self, source: int, target: int) -> PairFlow:
        found = self._graph.maxflow(*self._nodes(source, target), self._widths)
        value, amounts = self._unbounded(found.value), np.array(found.flow)
        carrying = (amounts > 0) & np.isfinite(value)
        side = np.zeros((self.net.layers + 1, self.net.tokens), bool)
        side.flat[found.partition[0]] = True
        source, target = self.net.position(source), self.net.position(target)
        return PairFlow(source, target, value, self.edges[carrying], amounts[carrying], side)

    def _nodes(self, source: int, target: int) -> tuple[int, int]:
        return self.net.position(source), self.net.layers * self.net.tokens + self.net.position(target)

    def _unbounded(self, value: float) -> float:
        return np.inf if value > 1.5 * self._finite_total else value


def max_flow(net: Network, source: int, target: int) -> PairFlow:
    """The maximum flow in `net` from input token `source` to output token `target`, with its minimum cut.

    >>> found = max_flow(Network([[[1.0, 0.0], [0.25, 0.75]], [[0.5, 0.5], [0.0, 1.0]]]), 0, 0)
    >>> found.value, found.cut_by_layer
    (0.75, array([0.25, 0.5 ]))
    """
    return FlowGraph(net).solve(source, target)
