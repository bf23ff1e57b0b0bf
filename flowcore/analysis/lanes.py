"""The parts that a map gives a lane to: words, spans of a series, and regions of a photo."""

from collections.abc import Collection, Sequence

import numpy as np

from flowcore.analysis.result import Result
from flowcore.core.tokens import Token, Unit, of_kind, patch_cells, units

REST = Token("everything else", "special", "")
"""The token of a lane that gathers what has none of its own."""
MOST_REGIONS = 6
# A region ends where the smoothed scores fall to this share of its peak.
REGION_EDGE = 0.35
SLIGHTEST_REGION = 0.08


def candidates(result: Result, apart: Collection[int] = ()) -> list[Unit]:
    """Every token in one lane, in reading order. Patches in no region share the last, unless kept `apart`."""
    tokens = result.record.tokens
    found = [unit for unit in units(tokens, result.display.words, True) if unit.token.kind != "patch"]
    if result.record.picture is None:
        return found
    chosen = set() if result.settings.target is None else set(result.targets.tolist())
    groups = [kept for region in regions(result) if (kept := [at for at in region if at not in chosen])]
    left = set(np.flatnonzero(of_kind(tokens, "patch")).tolist()).difference(*groups)
    groups += [[at] for at in left & {*chosen, *apart}]
    found += [Unit(tokens[group[0]], tuple(group)) for group in groups]
    found.sort(key=lambda unit: unit.positions[0])
    rest = sorted(left.difference(*groups))
    return found + [Unit(REST, tuple(rest))] * bool(rest)


def regions(result: Result) -> list[list[int]]:
    """The hills and hollows of the leading method's scores. Each lists its peak first."""
    whole = result.view(target=None)
    method, patches = whole.methods[0], np.flatnonzero(of_kind(result.record.tokens, "patch"))
    scores, cells = whole.scores(method)[patches], patch_cells(result.record.tokens)
    if not whole.method(method).signed:
        scores = (scores - np.median(scores)).clip(min=0)
    distances = ((cells[:, None] - cells) ** 2).sum(axis=2)
    smooth = np.exp(-distances) @ scores
    peaks = np.where(distances <= 2, np.sign(smooth)[:, None] * smooth, -np.inf).argmax(axis=1)
    for _ in range(len(patches).bit_length()):
        peaks = peaks[peaks]
    is_member = (abs(smooth) > REGION_EDGE * abs(smooth[peaks])) & (scores * smooth > 0)
    totals = abs(np.bincount(peaks, scores * is_member, len(patches)))
    largest = np.argsort(-totals, kind="stable")[:MOST_REGIONS]
    members = (np.flatnonzero(is_member & (peaks == peak)) for peak in largest)
    return [
        patches[region[np.argsort(-abs(smooth[region]), kind="stable")]].tolist()
        for region, total in zip(members, totals[largest], strict=True)
        if total > SLIGHTEST_REGION * totals.max()
    ]


def lane_of(lanes: Sequence[Unit]) -> np.ndarray:
    """[token]"""
    positions = np.concatenate([lane.positions for lane in lanes]).astype(int)
    return np.repeat(np.arange(len(lanes)), [len(lane.positions) for lane in lanes])[positions.argsort()]


def keeping(lanes: Sequence[Unit], kept: Collection[int]) -> list[Unit]:
    """The lanes numbered in `kept`, and then always one for the rest."""
    own = [at for at in sorted(kept) if lanes[at].token != REST]
    rest = (position for at, lane in enumerate(lanes) if at not in own for position in lane.positions)
    return [*(lanes[at] for at in own), Unit(REST, tuple(sorted(rest)))]


def summed(values: np.ndarray, lanes: Sequence[Unit], axes: int = 1) -> np.ndarray:
    """`values` with each of its last `axes` axes summed from tokens into lanes."""
    order = np.concatenate([lane.positions for lane in lanes]).astype(int)
    sizes = np.array([len(lane.positions) for lane in lanes])
    starts = (sizes.cumsum() - sizes)[sizes > 0]
    for axis in range(-axes, 0):
        sums = np.add.reduceat(values.take(order, axis), starts, axis, float)
        values = np.insert(sums, (sizes > 0).cumsum()[sizes == 0], 0, axis)
    return values
