"""Methods that read attention alone, whatever the answer is (Abnar & Zuidema, ACL 2020)."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Hashable

import numpy as np

from flowcore.engine.network import Network, layer_range
from flowcore.engine.rollout import rollout_from
from flowcore.engine.solve import Flows, Solver, flow_matrix
from flowcore.methods import networks
from flowcore.methods.method import Method
from flowcore.methods.run import Run

Weights = np.ndarray | None
"""[layer, query, key] to use in place of the record's own attention."""


class AttentionMethod(Method):
    reads_attention = True

    @abstractmethod
    def rows(self, run: Run, weights: Weights, every: bool) -> np.ndarray:
        """[source] for the run's target, or [target, source] for `every` target."""

    def scores(self, run: Run) -> np.ndarray:
        return _relative(run, lambda weights: self.rows(run, weights, every=False))

    def matrix(self, run: Run) -> np.ndarray:
        return _relative(run, lambda weights: self.rows(run, weights, every=True))

    def on(self, run: Run) -> Method:
        applied = copy.copy(self)
        applied.additive = self.additive and not run.settings.relative  # ratios do not add up
        return applied

    def depends_on(self, run: Run) -> Hashable:
        return run.settings


class RawAttention(AttentionMethod):
    name, title = "attention", "Raw attention"

    def rows(self, run: Run, weights: Weights, every: bool) -> np.ndarray:
        weights = networks.head_weights(run.record, run.settings.heads) if weights is None else weights
        first, stop = layer_range(run.settings.layers, run.record.layers)
        last = weights[stop - 1]
        if run.record.apart and (idle := run.record.attention.idle) is not None:
            # Each input has a last layer of its own.
            layers = stop - 1 - idle[first:stop][::-1].argmin(axis=0)
            last = weights[layers, np.arange(len(layers))]
        return _targets(run, every) @ last


class Rollout(AttentionMethod):
    name, title = "rollout", "Rollout"
    needs_flow = True

    def rows(self, run: Run, weights: Weights, every: bool) -> np.ndarray:
        return rollout_from(
            networks.attention_network(run.record, run.settings, weights), _targets(run, every)
        )


class AttentionFlow(AttentionMethod):
    name, title = "flow", "Attention flow"
    additive = False  # a word's tokens share their bottlenecks
    has_routes = needs_flow = True

    def rows(self, run: Run, weights: Weights, every: bool) -> np.ndarray:
        if every:
            return _whole_if_untouched(flow_matrix(networks.flow_network(run.record, run.settings, weights)))
        return flows(run, weights).values

    def on(self, run: Run) -> Method:
        applied = super().on(run)
        if run.approximate:
            applied.approximate, applied.title = True, f"{AttentionFlow.title} (approximate)"
        return applied

    def network(self, run: Run, source: int, side: int) -> tuple[Network, int]:
        return _into_target(run, None)


def flows(run: Run, weights: Weights = None) -> Flows:
    """Attention flow, with the capacity at its two ends."""

    def solve() -> Flows:
        net, target = _into_target(run, weights)
        found = Solver(net).to(target)
        return found._replace(values=_whole_if_untouched(found.values))

    return run.memoised(("flows", run.settings), solve) if weights is None else solve()


def _into_target(run: Run, weights: Weights) -> tuple[Network, int]:
    net = networks.flow_network(run.record, run.settings, weights)
    return networks.pooled(net, networks.gathering(run.record, run.settings))


def _targets(run: Run, every: bool) -> np.ndarray:
    return np.eye(len(run.record.tokens)) if every else networks.target_weights(run.record, run.settings)


def _relative(run: Run, compute: Callable[[Weights], np.ndarray]) -> np.ndarray:
    """`compute(None)`; or, under `relative`, its ratio to what uniform causal attention would give."""
    if not run.settings.relative:
        return compute(None)
    allowed = np.tri(len(run.record.tokens))
    uniform = compute(
        np.broadcast_to(allowed / allowed.sum(axis=1, keepdims=True), run.record.attention.mean.shape)
    )
    return np.divide(compute(None), uniform, out=np.zeros_like(uniform), where=uniform > 0)


def _whole_if_untouched(values: np.ndarray) -> np.ndarray:
    """A token that idles through every chosen layer reaches itself whole."""
    return np.where(np.isinf(values), 1.0, values)


METHODS = (AttentionFlow(), Rollout(), RawAttention())
