"""The methods that evidence is compared with. They describe the output, whatever the target is."""

from collections.abc import Hashable

import numpy as np

from flowcore.errors import InputError
from flowcore.methods import parts
from flowcore.methods.method import Method
from flowcore.methods.run import Run

INTEGRATION_STEPS = 16


class Baseline(Method):
    signed = needs_gradients = True

    def depends_on(self, run: Run) -> Hashable:
        return None


class GradientRollout(Baseline):
    """Chefer et al., ICCV 2021."""

    name, title, signed = "gradient-rollout", "Gradient rollout", False
    needs_flow = True

    def scores(self, run: Run) -> np.ndarray:
        return run.require_model().attention_gradients[0]


class ColumnSum(Baseline):
    """Attention × gradient, summed over every edge that leaves a token."""

    name, title = "column-sum", "Column sum"
    needs_flow = True

    def scores(self, run: Run) -> np.ndarray:
        return run.require_model().attention_gradients[1]


class IntegratedGradients(Baseline):
    """Sundararajan et al., ICML 2017, from zero embeddings or a blank photo."""

    name, title = "integrated-gradients", "Integrated gradients"

    def scores(self, run: Run) -> np.ndarray:
        return run.require_model().integrated_gradients(INTEGRATION_STEPS)


class AttnLRP(Baseline):
    """Achtibat et al., ICML 2024."""

    name, title = "attnlrp", "AttnLRP"

    def scores(self, run: Run) -> np.ndarray:
        if run.record.relevance is None or run.record.relevance.guides is None:
            raise InputError("AttnLRP needs a backward pass of the model itself, which this result lacks.")
        return run.record.relevance.guides[0]


class LeaveOneOut(Baseline):
    name, title, in_output_units = "occlusion", "Leave-one-out", True
    needs_gradients = False

    def scores(self, run: Run) -> np.ndarray:
        return leave_one_out(run, parts.words(run.record))


class Random(Baseline):
    name, title, signed = "random", "Random", False
    needs_gradients = False

    def scores(self, run: Run) -> np.ndarray:
        return np.random.default_rng(0).random(len(run.record.tokens))


def leave_one_out(run: Run, each: parts.Parts, hide: bool = False) -> np.ndarray:
    """[token]: the fall in the output when a part alone goes, shared among the part's tokens."""
    *without, whole = run.outputs(each.removing(np.eye(len(each) + 1, len(each), dtype=bool)), hide)
    return each.shared(whole - np.array(without))


ATTENTION_GRADIENTS = (GradientRollout(), ColumnSum())
LEAVE_ONE_OUT, RANDOM = LeaveOneOut(), Random()
METHODS = (*ATTENTION_GRADIENTS, IntegratedGradients(), AttnLRP(), LEAVE_ONE_OUT, RANDOM)
