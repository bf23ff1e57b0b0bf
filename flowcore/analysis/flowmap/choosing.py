"""Which lanes and bands a map has room for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flowcore.analysis.flowmap.bands import MOST_BANDS, Band, FlowMap
from flowcore.analysis.lanes import REST, keeping, lane_of
from flowcore.analysis.result import Result
from flowcore.core.tokens import Unit

MOST_LANES = 8
# A text this short keeps a lane for every word.
FEW_WORDS = 7
# A band under this share of all those that could be drawn would be a hairline.
SLIGHTEST_BAND = 0.02


def sources_among(result: Result, lanes: Sequence[Unit]) -> np.ndarray:
    shows_specials = result.display.specials or not len(result.record.content)
    return np.array(
        [lane.token != REST and (shows_specials or lane.token.kind != "special") for lane in lanes]
    )


def target_lane(result: Result, lanes: Sequence[Unit]) -> int | None:
    read = np.unique(lane_of(lanes)[result.targets])
    return int(read[0]) if len(read) == 1 and lanes[read[0]].token != REST else None


def chosen_lanes(result: Result, every: list[Unit], weights: np.ndarray) -> list[Unit]:
    """The target and the weightiest lanes."""
    weights = np.where([lane.token == REST for lane in every], -1, weights)
    order = np.argsort(-weights, kind="stable")[:MOST_LANES]
    target = target_lane(result, every)
    kept = {at for at, lane in enumerate(every) if at == target or _always_shown(result, lane)}
    return keeping(every, kept | set(order[weights[order] > 0].tolist()))


def finished(result: Result, found: FlowMap, bands: list[Band]) -> FlowMap:
    """With the bands that matter, and without the lanes that have nothing to show."""
    bands = sorted(bands, key=lambda band: -abs(band.amount))
    sizes = [abs(band.amount) for band in bands]
    # One large untraced band must not hide the routes that could be traced.
    least = SLIGHTEST_BAND * max(sum(abs(band.amount) for band in bands if band.is_traced), sum(sizes) / 2)
    drawn = [band for band in bands[:MOST_BANDS] if abs(band.amount) >= least]
    widest = {band.lanes[0]: band for band in bands[::-1]}
    faint = [band for band in widest.values() if band not in drawn]
    used = {lane for band in drawn for lane in band.lanes} | {target_lane(result, found.lanes), found.source}
    is_notable = abs(found.scores) >= 2 * SLIGHTEST_BAND * abs(found.scores).sum()
    is_shown = sources_among(result, found.lanes) & (
        is_notable | [_always_shown(result, lane) for lane in found.lanes]
    )
    kept = [at for at, is_own in enumerate(is_shown[:-1]) if is_own or at in used]
    faint = [band for band in faint if band.lanes[0] in kept]
    lanes = keeping(found.lanes, kept)
    moved = np.array([kept.index(at) if at in kept else len(kept) for at in range(len(found.lanes))])
    drawn, faint = (
        [band._replace(lanes=tuple(moved[list(band.lanes)].tolist())) for band in some]
        for some in (drawn, faint)
    )
    return replace(
        found,
        lanes=lanes,
        scores=np.bincount(moved, found.scores, len(lanes)),
        target=target_lane(result, lanes),
        bands=drawn,
        faint=faint,
        source=None if found.source is None else int(moved[found.source]),
    )


def _always_shown(result: Result, lane: Unit) -> bool:
    is_short = len(result.record.content) < 4 * FEW_WORDS and len(result.units) <= FEW_WORDS
    return is_short and lane.token.kind == "text"
