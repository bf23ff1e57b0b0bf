"""Which of a result's routes to draw."""

import numpy as np

from flowcore.analysis import lanes
from flowcore.analysis.result import Result
from flowcore.core.tokens import Unit, unit_scores
from flowcore.record import AGAINST, FOR


def word_at(result: Result, position: int) -> Unit:
    """The word, span or region that holds a position."""
    return next(lane for lane in lanes.candidates(result, [position]) if position in lane.positions)


def strongest_sources(result: Result, method: str) -> list[int]:
    """A position for each word, span or region, by falling score. The target, which has no route, is last."""
    own = [lane for lane in lanes.candidates(result) if lane.token.kind != "special"] or result.units
    scores = unit_scores(own, result.scores(method), result.method(method).additive)
    order, targets = (
        [own[at].positions for at in np.argsort(-scores, kind="stable")],
        set(result.targets.tolist()),
    )
    return [positions[0] for positions in sorted(order, key=lambda positions: targets <= set(positions))]


def own_side(result: Result, method: str, source: int) -> int:
    """Whether a source counts for the answer or against it."""
    score = result.scores(method)[list(word_at(result, source).positions)].sum()
    return AGAINST if result.method(method).signed and score < 0 else FOR


def chosen_route(result: Result) -> tuple[str, int, int]:
    """The method, source and side that the result's display asks for."""
    display, routed = result.display, result.routed_methods
    method = display.route_method if display.route_method in routed else routed[0]
    source = strongest_sources(result, method)[0] if display.route_source is None else display.route_source
    side = own_side(result, method, source) if display.route_side is None else display.route_side
    return method, word_at(result, source).positions[0], side
