"""Whether the parts of a saved file fit each other, so that nothing that is drawn from it can fail."""

import numpy as np

from flowcore.analysis.trust import Trust
from flowcore.limits import MAX_TOKENS
from flowcore.methods.ablation.attribution import Attribution
from flowcore.record import AGAINST, FOR, Record
from flowcore.sharing.codecs import require
from flowcore.sharing.schema import Contents


def check(contents: Contents) -> None:
    record, display = contents.record, contents.display
    count = len(record.tokens)
    _check_record(record)
    for scores in (*contents.scores.values(), *(method.values for method in contents.methods)):
        _check_array(scores, (count,))
    if contents.attribution:
        _check_attribution(contents.attribution, record)
    if handovers := contents.handovers:
        require(contents.attribution)
        _check_array(handovers.edges, record.attention.mean.shape)
        _check_array(handovers.by_head, (record.layers, None))
        require(record.attention.heads is None or handovers.by_head.shape == record.attention.heads.shape[:2])
        for amounts in (handovers.read, handovers.untraced):
            _check_array(amounts, (count,))
    if matches := contents.matches:
        _check_array(matches.values, (len(matches.first), len(matches.second)))
        require(
            record.apart and all(part and max(part) < count for part in (*matches.first, *matches.second))
        )
    require(contents.attribution or not record.no_flow or not record.relevance)
    if contents.trust:
        _check_trust(contents.trust)
    require((display.route_source or 0) < count and display.route_side in (None, FOR, AGAINST))
    require(0 <= display.opacity <= 1)


def _check_attribution(attribution: Attribution, record: Record) -> None:
    _check_array(attribution.scores, (len(record.tokens),))
    answers = [record.answer, attribution.baseline]
    if finding := attribution.finding:
        removals = [*finding.alone, *filter(None, [finding.together])]
        content = set(record.content.tolist())
        require(finding.alone and all(one.positions and set(one.positions) <= content for one in removals))
        answers += [removal.answer for removal in removals]
    require(all(answer and answer.output is not None and answer.noticeable > 0 for answer in answers))


def _check_trust(trust: Trust) -> None:
    require("random" in trust.checks and set(trust.checks) == set(trust.titles))
    steps = len(trust.fractions)
    require(all(len(one.deletion) == len(one.insertion) == steps > 0 for one in trust.checks.values()))


def _check_record(record: Record) -> None:
    attention, count = record.attention, len(record.tokens)
    layers = len(attention.layer_names)
    require(layers > 0 and 0 < count <= 2 * MAX_TOKENS)
    for weights in (attention.mean, attention.peak):
        _check_array(weights, (layers, count, count), lowest=0)
    _check_array(attention.heads, (layers, None, count, count), lowest=0)
    _check_array(attention.idle, (layers, count), kind="b")
    _check_array(record.readout, (count,), lowest=0)
    require(np.isclose(record.readout.sum(), 1))
    if relevance := record.relevance:
        _check_array(relevance.sides, (2, layers, count, count), lowest=0)
        _check_array(relevance.by_head, (layers, None))
        require(attention.heads is None or relevance.by_head.shape == attention.heads.shape[:2])
        _check_array(relevance.guides, (None, count))
    _check_array(record.picture, (None, None, 3), kind="u")
    patches = [token.extent for token in record.tokens if token.kind == "patch"]
    require(bool(patches) == (record.picture is not None) and all(len(extent) == 4 for extent in patches))
    require(len({extent[0] for extent in patches}) * len({extent[1] for extent in patches}) == len(patches))
    require(record.picture is None or record.picture.dtype == np.uint8)
    spans = [token.extent for token in record.tokens if token.kind == "span"]
    require(bool(spans) == (record.forecast is not None))
    require(all(max(tag.positions) < count for tag in record.tags))
    steps = len(record.generated) or len(record.tags) or 1
    if forecast := record.forecast:
        _check_array(forecast.bands, (3, None))
        require(forecast.history.ndim == 1 and forecast.history.dtype.kind == "f")
        steps = forecast.bands.shape[1]
        _check_array(forecast.times, (len(forecast.history) + steps,), kind="M")
        require(all(0 <= start < stop <= len(forecast.history) for start, stop in spans))
    require(0 <= record.step < steps and (not record.generated or record.step < count))


def _check_array(
    array: np.ndarray | None, shape: tuple[int | None, ...], kind: str = "f", lowest: float = -np.inf
) -> None:
    if array is not None:
        require(array.dtype.kind == kind and array.size > 0)
        require(all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)))
        require(np.isfinite(array).all() and (kind != "f" or array.min() >= lowest))
