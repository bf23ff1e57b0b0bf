"""Evidence: each part's signed share of the answer, measured by rerunning the model.

Reruns cannot say what passes between two tokens. For routes, for a chosen target, and where there is no
model, evidence is traced instead: the maximum flow over attention × gradient, for the answer less against it.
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
        if run.settings.target is not None or not (run.can_rerun or run.attributions):
            return UncheckedEvidence(relevance_of(run))
        applied = Evidence()
        applied.has_routes = run.record.relevance is not None
        if run.effort == measuring.QUICK:
            applied.title = "Evidence (quick estimate)"
        return applied

    def matrix(self, run: Run) -> np.ndarray:
        total = np.zeros((len(run.record.tokens),) * 2)
        for side, weight in ((FOR, 1.0), (AGAINST, -relevance_of(run).against_weight)):
            matrix = flow_matrix(evidence_network(run, side))
            np.fill_diagonal(matrix, _own_evidence(run, side))
            total += weight * matrix
        return total

    def network(self, run: Run, source: int, side: int) -> tuple[Network, int]:
        # If the output reads the source too, that way is unbounded and has no route to draw.
        widths = np.where(networks.target_weights(run.record, run.settings) > 0, np.inf, 0)
        return networks.pooled(evidence_network(run, side), widths, closed=source)


class UncheckedEvidence(Evidence):
    title = "Evidence (unchecked estimate)"
    in_output_units = is_measured = False

    def __init__(self, relevance: Relevance) -> None:
        self.against_weight = relevance.against_weight
        # Where evidence against counts for little, a score's sign means nothing of its own.
        self.signed = self.against_weight > 0.5
        self.is_earlier = relevance.earlier_weight is not None
        if self.is_earlier:
            self.title = "Evidence (earlier estimate)"

    def scores(self, run: Run) -> np.ndarray:
        return self.side(run, FOR) - self.against_weight * self.side(run, AGAINST)

    def side(self, run: Run, side: int) -> np.ndarray:
        is_target = networks.target_weights(run.record, run.settings) > 0
        net, target = networks.pooled(evidence_network(run, side), np.where(is_target, np.inf, 0))
        return np.where(is_target, _own_evidence(run, side), flow_to(net, target))

    def depends_on(self, run: Run) -> Hashable:
        return run.settings.target, min(run.settings.threshold, DEFAULT_THRESHOLD)


def relevance_of(run: Run) -> Relevance:
    if run.record.relevance is None:
        raise InputError(f"There is no evidence here. {run.record.no_evidence}")
    return run.record.relevance


def evidence_network(run: Run, side: int) -> Network:
    """Over all layers, since evidence is for the whole model's answer, and pruned no further than by default.

    Its edges are mostly small, so a threshold that suits attention flow would empty it.
    """
    net = Network.from_evidence(relevance_of(run).sides[side])
    return prune(net, min(run.settings.threshold, DEFAULT_THRESHOLD))


def _own_evidence(run: Run, side: int) -> np.ndarray:
    """A target's flow to itself is unbounded, so it scores the cut around its own column instead.

    That is the evidence it sends to other tokens and, on the side for, what it reads from itself.
    """
    total = relevance_of(run).sides[side].sum(axis=0, dtype=float)
    if side == AGAINST:
        np.fill_diagonal(total, 0)
    return total.sum(axis=0)


METHODS = (Evidence(),)
