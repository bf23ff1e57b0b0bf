"""The measures of one explanation, as (method, measure, value)."""

from collections.abc import Iterator

import numpy as np

from flowcore.analysis import pruning
from flowcore.analysis.result import Result
from flowcore.batch.job import Job
from flowcore.core.ranking import TIE_TOLERANCE, tied
from flowcore.engine.prune import drop_weak_edges
from flowcore.methods import networks

Measures = Iterator[tuple[str, str, float]]
FAITHFULNESS = ("comprehensiveness", "sufficiency", "top_few", "correlation")
# As in the FlowPrune paper's timings.
SPEED_UP_PAIRS = 100


def pruned_name(threshold: float, retain: float) -> str:
    """The method under which a pruning's measures are kept."""
    return f"threshold={threshold:.12g} retain={retain:.12g}"


def faithfulness(result: Result, job: Job, row: int) -> Measures:
    trust = result.trust(job.seed + row, curves=False, occlusion=job.occlusion, hide=job.hide)
    for method, check in trust.checks.items():
        for measure in FAITHFULNESS:
            if (value := getattr(check, measure)) is not None:
                yield method, measure, value


def flowprune(result: Result, job: Job) -> Measures:
    whole = pruning.exact_view(result)
    flows = whole.flows()
    # Sources with no way to the target tie at 0 under every method, which would count as agreement.
    sources = flows.values > 0
    exact = flows.values[sources]
    yield "exact", "sources", len(exact)
    if not len(exact):
        return
    yield "exact", "tied_share", tied(exact) / len(exact)
    yield "exact", "proved_share", flows.proved[sources].mean()
    # The top k of k or fewer sources agree whatever their order.
    top = [k for k in pruning.top_sizes(result) if k < len(exact)]
    yield from _orders("rollout", pruning.agreement(exact, whole.scores("rollout")[sources], top))

    net = networks.attention_network(whole.record, whole.settings)
    for threshold, retain in job.prunings:
        name = pruned_name(threshold, retain)
        values = whole.view(threshold=threshold, retain=retain).flows().values[sources]
        agreement = pruning.agreement(exact, values, top)
        yield from _orders(name, agreement)
        yield name, "absolute_error", agreement.absolute_error
        yield name, "relative_error", agreement.relative_error
        yield name, "unchanged_share", np.isclose(values, exact, rtol=TIE_TOLERANCE, atol=0).mean()
        yield name, "tied_share", tied(values) / len(values)
        kept = np.count_nonzero(drop_weak_edges(net, threshold).capacity)
        yield name, "edges_dropped", 1 - kept / np.count_nonzero(net.capacity)
    if job.timings:
        yield from _timings(whole, job)


def _orders(method: str, agreement: pruning.Agreement) -> Measures:
    yield from ((method, f"iou@{k}", value) for k, value in agreement.overlap.items())
    yield from ((method, f"shuffled_iou@{k}", value) for k, value in agreement.overlap_shuffled.items())
    yield method, "first_divergence", agreement.first_divergence


def _timings(whole: Result, job: Job) -> Measures:
    savings = pruning.savings(whole, job.prunings)
    yield "exact", "seconds_per_pair", savings[0].exact_per_pair
    for choice, saving in zip(job.prunings, savings, strict=True):
        name = pruned_name(*choice)
        yield name, "seconds_per_pair", saving.pruned_per_pair
        yield name, "seconds_pruning", saving.pruning
        yield name, "speed_up", saving.speed_up(SPEED_UP_PAIRS)
        yield name, "break_even", saving.break_even
