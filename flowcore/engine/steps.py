"""Max-flow one augmenting path at a time (Ford & Fulkerson), for watching on small finite networks."""

import heapq
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from flowcore.engine.network import Network

Node = tuple[int, int]
"""(row, token)"""


class Step(NamedTuple):
    path: tuple[Node, ...]
    """From source to target. A move to an earlier row takes back flow that was sent before."""
    amount: float
    flow: np.ndarray
    """[layer, query, key], after this step."""


def augmenting_paths(net: Network, source: int, target: int) -> Iterator[Step]:
    """Send flow along the widest path that is left, until none is.

    >>> net = Network([[[1.0, 0.0], [0.25, 0.75]], [[0.5, 0.5], [0.0, 1.0]]])
    >>> [step.amount for step in augmenting_paths(net, 0, 0)]
    [0.5, 0.25]
    """
    flow = np.zeros_like(net.capacity)
    while found := _widest_path(net, flow, (0, source), (net.layers, target)):
        amount, path = found
        for (row, token), (next_row, next_token) in pairwise(path):
            if next_row > row:
                flow[row, next_token, token] += amount
            else:
                flow[next_row, token, next_token] -= amount
        yield Step(path, amount, flow.copy())


def _widest_path(
    net: Network, flow: np.ndarray, start: Node, end: Node
) -> tuple[float, tuple[Node, ...]] | None:
    rounding = 1e-12 * net.scale
    frontier: list[tuple[float, int, tuple[Node, ...]]] = [(-np.inf, 0, (start,))]
    seen = set()
    while frontier:
        negative_width, length, path = heapq.heappop(frontier)
        row, token = path[-1]
        if path[-1] == end:
            return -negative_width, path
        if path[-1] in seen:
            continue
        seen.add(path[-1])
        ahead = net.capacity[row, :, token] - flow[row, :, token] if row < net.layers else []
        behind = flow[row - 1, token] if row else []
        for next_row, rooms in ((row + 1, ahead), (row - 1, behind)):
            for other, room in enumerate(rooms):
                if room > rounding:
                    entry = (max(negative_width, -float(room)), length + 1, (*path, (next_row, other)))
                    heapq.heappush(frontier, entry)
    return None
