"""The measures of one explanation by method, and the scores that they were taken from."""

import numpy as np

from flowcore.analysis.pruning import Measures, PruningStudy
from flowcore.analysis.result import Result
from flowcore.analysis.trust import RUN_BY_CHECK, tested_parts
from flowcore.batch.job import Job
from flowcore.methods.builtin.baselines import LEAVE_ONE_OUT, RANDOM, leave_one_out

FAITHFULNESS = ("comprehensiveness", "sufficiency", "top_few", "correlation")
# As in the FlowPrune paper's timings.
SPEED_UP_PAIRS = 100

Measured = tuple[dict[str, Measures], dict[str, np.ndarray]]


def pruned_name(threshold: float, retain: float) -> str:
    """The method under which the measures of a pruning with this `threshold` and `retain` rate are kept.

    >>> pruned_name(1e-6, 0.5)
    'threshold=1e-06 retain=0.5'
    """
    return f"threshold={threshold:.12g} retain={retain:.12g}"


def faithfulness(result: Result, job: Job, row: int) -> Measured:
    trust = result.trust(job.seed + row, curves=False, occlusion=job.occlusion, hide=job.hide)
    # The check has made these reruns already. Of its random orders, this is the first.
    each, whole = tested_parts(result.record)[0], result.view(target=None)
    scores = {method: whole.scores(method) for method in trust.checks if method not in RUN_BY_CHECK}
    scores |= {LEAVE_ONE_OUT.name: leave_one_out(whole, each, job.hide)} if job.occlusion else {}
    scores[RANDOM.name] = each.shared(np.random.default_rng(trust.seed).random(len(each)))
    return {
        method: {name: value for name in FAITHFULNESS if (value := getattr(check, name)) is not None}
        for method, check in trust.checks.items()
    }, scores


def flowprune(result: Result, job: Job) -> Measured:
    study = PruningStudy(result)
    found = {"exact": study.of_exact_flow()}
    scores = {"exact": study.pruned_flows(0.0, 1.0)}
    if not len(study.sources):
        return found, scores
    scores |= {pruned_name(*choice): study.pruned_flows(*choice) for choice in job.prunings}
    found["rollout"] = study.of_rollout()
    found |= {pruned_name(*choice): study.of_pruning(*choice) for choice in job.prunings}
    for choice, saving in zip(job.prunings, study.savings(job.prunings), strict=True) if job.timings else ():
        found["exact"]["seconds_per_pair"] = saving.exact_per_pair
        found[pruned_name(*choice)] |= {
            "seconds_per_pair": saving.pruned_per_pair,
            "seconds_pruning": saving.pruning,
            "speed_up": saving.speed_up(SPEED_UP_PAIRS),
            "break_even": saving.break_even,
        }
    return found, scores
