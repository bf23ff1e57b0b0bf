"""FlowPrune (Xu et al., NeurIPS 2025): drop weak edges, then bridge the layers that rarely bind.

Dropping edges can only lower a flow, by no more than the capacity dropped. Bridging can only raise it.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from flowcore.engine.network import Network
from flowcore.errors import InputError

DEFAULT_THRESHOLD = 1e-6
PATHS_PER_TOKEN = 16
FEWEST_LAYERS = 3


def prune(net: Network, threshold: float = DEFAULT_THRESHOLD, retain: float = 1.0, seed: int = 0) -> Network:
    """Drop the edges of `net` under `threshold` times its scale, and keep the share `retain` of its layers.

    `seed` draws the paths that choose those layers.

    >>> prune(Network(np.full((6, 2, 2), 0.5)), retain=0.5).spans
    ((0, 1), (1, 5), (5, 6))
    """
    if not 0 < retain <= 1:
        raise InputError(f"The retain rate must be above 0 and at most 1, not {retain}.")
    net = drop_weak_edges(net, threshold)
    budget = layer_budget(net.layers, retain)
    if budget >= net.layers:
        return net
    return bridge(net, choose_layers(layer_votes(net, seed), budget))


def layer_budget(layers: int, retain: float) -> int:
    return max(FEWEST_LAYERS, round(retain * layers))


def drop_weak_edges(net: Network, threshold: float) -> Network:
    if not 0 <= threshold < np.inf:
        raise InputError(f"The threshold must be 0 or more, not {threshold}.")
    if threshold == 0:
        return net
    return Network(np.where(net.capacity < threshold * net.scale, 0.0, net.capacity), net.spans, copy=False)


def layer_votes(net: Network, seed: int = 0) -> np.ndarray:
    """[layer]: how many randomly drawn input-to-output paths have their weakest edge there."""
    rng = np.random.default_rng(seed)
    at = np.repeat(np.arange(net.tokens), PATHS_PER_TOKEN)
    # Stepping only towards nodes that reach the last row keeps every path whole.
    onward = [np.ones(net.tokens, bool)]
    for layer in net.capacity[::-1]:
        onward.insert(0, (layer[onward[0]] > 0).any(axis=0))
    at = at[onward[0][at]]
    widths = np.empty((net.layers, len(at)))
    for index, layer in enumerate(net.capacity):
        usable = (layer.T > 0) & onward[index + 1]
        counts, queries = usable.sum(axis=1), np.nonzero(usable)[1]
        step = queries[(counts.cumsum() - counts)[at] + rng.integers(counts[at])]
        widths[index], at = layer[step, at], step
    bounded = np.isfinite(widths.min(axis=0))
    return np.bincount(widths.argmin(axis=0)[bounded], minlength=net.layers)


def choose_layers(votes: np.ndarray, budget: int) -> tuple[int, ...]:
    """The layers to keep for the most votes. A removed run is two or more layers, and costs one place."""
    last = len(votes) - 1

    @cache
    def best(layer: int, places: int) -> tuple[float, int, tuple[int, ...]]:
        """(votes, count, layers) from a kept `layer` on, with `places` left after it."""
        if places < 0:
            return -np.inf, 0, ()
        options = [(0.0, 0, ())] if layer == last else [best(layer + 1, places - 1)]
        options += [best(following, places - 2) for following in range(layer + 3, last + 1)]
        total, count, kept = max(options)
        return total + votes[layer], count + 1, (layer, *kept)

    return best(0, budget - 1)[2]


def bridge(net: Network, kept: tuple[int, ...]) -> Network:
    """Replace each run of other layers by one that joins what the run connected, too wide to bind."""
    most_entering = net.capacity[-1].sum(axis=1).max()
    width = 1.0 if most_entering < 1 + 1e-12 else most_entering
    layers, spans = [net.capacity[0]], [net.spans[0]]
    for before, after in pairwise(kept):
        if after > before + 1:
            joined = net.capacity[before + 1] > 0
            for layer in net.capacity[before + 2 : after]:
                joined = (layer > 0).astype(np.float32) @ joined.astype(np.float32) > 0
            layers.append(np.where(joined, width, 0.0))
            spans.append((net.spans[before + 1][0], net.spans[after - 1][1]))
        layers.append(net.capacity[after])
        spans.append(net.spans[after])
    return Network(np.stack(layers), tuple(spans), copy=False)
