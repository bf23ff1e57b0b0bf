"""Evidence: each part's signed share of the answer, measured by rerunning the model.

Its routes, its matrix and its scores for a chosen target come from `methods/handovers.py`. Where there is no
model, evidence is estimated instead: the maximum flow over attention × gradient, for the answer less against.
"""

from collections.abc import Hashable

import numpy as np

from flowcore.engine.network import Network
from flowcore.engine.prune import DEFAULT_THRESHOLD, prune
from flowcore.engine.solve import flow_matrix, flow_to
from flowcore.errors import InputError
from flowcore.methods import networks
from flowcore.methods.ablation import measuring
from flowcore.methods.method import Method
from flowcore.methods.run import Run
from flowcore.record import AGAINST, FOR, Relevance


class Evidence(Method):
    name, title = "evidence", "Evidence"
    signed = in_output_units = is_measured = has_routes = True

    def scores(self, run: Run) -> np.ndarray:
        assert run.attribution is not None
        return run.attribution.scores

    def side(self, run: Run, side: int) -> np.ndarray:
        """[token]: what counts for the answer, or against it."""
        return np.maximum(-self.scores(run) if side == AGAINST else self.scores(run), 0)

    def on(self, run: Run) -> "Evidence":
        if run.settings.target is not None and (run.can_rerun or run.traces) and run.record.relevance:
            return HandedEvidence()
        if run.settings.target is not None or not (run.can_rerun or run.attributions):
            return UncheckedEvidence(relevance_of(run))
        applied = Evidence()
        applied.has_routes = run.record.relevance is not None and not run.record.no_flow
        if run.effort == measuring.QUICK:
            applied.title = "Evidence (quick estimate)"
        return applied

    def edges(self, run: Run) -> np.ndarray:
        """[layer, query, key]: what passes from the key to the query, for the answer less against it."""
        return run.handovers.edges

    def ends(self, run: Run, side: int) -> np.ndarray:
        """[token]: how much of one side the target can take from each lane, after the last layer."""
        if np.count_nonzero(read := run.handovers.read) > 1:
            return np.maximum(-read if side == AGAINST else read, 0)
        return _unbounded_at_target(run)

    def untraced(self, run: Run) -> np.ndarray:
        return run.handovers.untraced

    def matrix(self, run: Run) -> np.ndarray:
        networks.require_flow(run.record)
        return self.edges(run).sum(axis=0, dtype=float)

    def network(self, run: Run, source: int, side: int) -> tuple[Network, int]:
        # If the output reads the source too, that way has no route to draw.
        return networks.pooled(self.side_network(run, side), self.ends(run, side), closed=source)

    def side_network(self, run: Run, side: int) -> Network:
        networks.require_flow(run.record)
        return _pruned(run, -self.edges(run) if side == AGAINST else self.edges(run))


class HandedEvidence(Evidence):
    """What the other tokens hand to a chosen target, over all layers."""

    title, is_measured = "Evidence handed over", False

    def scores(self, run: Run) -> np.ndarray:
        return run.handovers.edges[:, run.targets].sum(axis=(0, 1), dtype=float)

    def ends(self, run: Run, side: int) -> np.ndarray:
        return _unbounded_at_target(run)

    def untraced(self, run: Run) -> np.ndarray:
        return np.zeros(len(run.record.tokens))


class UncheckedEvidence(HandedEvidence):
    title, in_output_units = "Evidence (unchecked estimate)", False

    def __init__(self, relevance: Relevance) -> None:
        self.sides, self.against_weight = relevance.sides, relevance.against_weight
        # Where evidence against counts for little, a score's sign means nothing of its own.
        self.signed = self.against_weight > 0.5
        self.is_earlier = relevance.earlier_weight is not None
        if self.is_earlier:
            self.title = "Evidence (earlier estimate)"

    def scores(self, run: Run) -> np.ndarray:
        return self.side(run, FOR) - self.against_weight * self.side(run, AGAINST)

    def side(self, run: Run, side: int) -> np.ndarray:
        widths = _unbounded_at_target(run)
        net, target = networks.pooled(self.side_network(run, side), widths)
        return np.where(widths > 0, self._own(side), flow_to(net, target))

    def edges(self, run: Run) -> np.ndarray:
        return self.sides[FOR] - np.float32(self.against_weight) * self.sides[AGAINST]

    def matrix(self, run: Run) -> np.ndarray:
        total = np.zeros((len(run.record.tokens),) * 2)
        for side, weight in ((FOR, 1.0), (AGAINST, -self.against_weight)):
            matrix = flow_matrix(self.side_network(run, side))
            np.fill_diagonal(matrix, self._own(side))
            total += weight * matrix
        return total

    def side_network(self, run: Run, side: int) -> Network:
        return _pruned(run, self.sides[side])

    def depends_on(self, run: Run) -> Hashable:
        return run.settings.target, min(run.settings.threshold, DEFAULT_THRESHOLD)

    def _own(self, side: int) -> np.ndarray:
        """A target's flow to itself is unbounded, so it scores the cut around its own column instead.

        That is the evidence it sends to other tokens and, on the side for, what it reads from itself.
        """
        total = self.sides[side].sum(axis=0, dtype=float)
        if side == AGAINST:
            np.fill_diagonal(total, 0)
        return total.sum(axis=0)


def relevance_of(run: Run) -> Relevance:
    if run.record.relevance is None:
        raise InputError(f"There is no evidence here. {run.record.no_evidence}")
    return run.record.relevance


def _pruned(run: Run, edges: np.ndarray) -> Network:
    """Over all layers, since evidence is for the whole model's answer, and pruned no further than by default.

    Its edges are mostly small, so a threshold that suits attention flow would empty it.
    """
    return prune(Network.from_evidence(edges), min(run.settings.threshold, DEFAULT_THRESHOLD))


def _unbounded_at_target(run: Run) -> np.ndarray:
    return np.where(networks.target_weights(run.record, run.settings) > 0, np.inf, 0)


METHODS = (Evidence(),)
