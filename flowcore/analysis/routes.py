"""Which of a result's routes to draw."""

import numpy as np

from flowcore.analysis.result import Result
from flowcore.record import AGAINST, FOR


def strongest_sources(result: Result, method: str) -> list[int]:
    """The input's tokens by falling score, with a lone target, which has no route to itself, last."""
    content = result.record.content if len(result.record.content) else np.arange(len(result.tokens))
    order = content[np.argsort(-result.scores(method)[content], kind="stable")].tolist()
    return sorted(order, key=lambda position: result.targets.tolist() == [position])


def own_side(result: Result, method: str, source: int) -> int:
    """Whether a source counts for the answer or against it."""
    return AGAINST if result.method(method).signed and result.scores(method)[source] < 0 else FOR


def chosen_route(result: Result) -> tuple[str, int, int]:
    """The method, source and side that the result's display asks for."""
    display = result.display
    method = (
        display.route_method if display.route_method in result.routed_methods else result.routed_methods[0]
    )
    source = strongest_sources(result, method)[0] if display.route_source is None else display.route_source
    return (
        method,
        source,
        own_side(result, method, source) if display.route_side is None else display.route_side,
    )
