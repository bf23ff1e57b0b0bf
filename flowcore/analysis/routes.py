"""Which of a result's routes to draw, and those of a whole word."""

from typing import NamedTuple

import numpy as np

from flowcore.analysis.result import Result
from flowcore.core.tokens import Unit, units
from flowcore.engine.routing import route
from flowcore.record import AGAINST, FOR


class WordRoute(NamedTuple):
    """Like a `PairFlow`, with `source`, `target` and `edges` as indices into `lanes`."""

    lanes: list[Unit]
    layer_names: list[str]
    source: int
    target: int
    value: float
    edges: np.ndarray
    amounts: np.ndarray
    in_cut: np.ndarray


def lanes(result: Result) -> tuple[list[Unit], np.ndarray]:
    """Every word or token as it is displayed, special ones included; and [token], which of them it is in."""
    found = units(result.record.tokens, result.display.words, specials=True)
    return found, np.repeat(np.arange(len(found)), [len(unit.positions) for unit in found])


def word_at(result: Result, position: int) -> Unit:
    found, lane_of = lanes(result)
    return found[lane_of[position]]


def word_route(result: Result, method: str, source: int, side: int) -> WordRoute:
    """As with scores, the flows between two words' tokens add up, or else the largest stands for them."""
    (found, lane_of), applied, flows = lanes(result), result.method(method), []
    for view in result.by_target:
        for piece in found[lane_of[source]].positions:
            net, target = applied.network(view, piece, side)
            flows.append(route(net, piece, target))
    if not applied.additive:
        flows = [max(flows, key=lambda flow: flow.value)]
    edges, amounts, in_cut = (
        np.concatenate([getattr(flow, name) for flow in flows]) for name in ("edges", "amounts", "in_cut")
    )
    edges[:, 1:] = lane_of[edges[:, 1:]]
    edges[edges[:, 0] == net.layers - 1, 1] = lane_of[target]
    known = result.record.attention.layer_names
    names = [
        f"Bridge {first + 1}–{stop}" if stop - first > 1 else (*known, "")[first] for first, stop in net.spans
    ]
    if len(view.targets) > 1:
        names[-1] = "Pooling"
    ends = int(lane_of[source]), int(lane_of[target])
    return WordRoute(found, names, *ends, sum(flow.value for flow in flows), edges, amounts, in_cut)


def strongest_sources(result: Result, method: str) -> list[int]:
    """Each word's first position, by falling score. The target, which has no route to itself, is last."""
    own = result.displayed(specials=False)
    words, targets = own.units, set(result.targets.tolist())
    order = [words[at].positions for at in np.argsort(-own.unit_scores(method), kind="stable")]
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
