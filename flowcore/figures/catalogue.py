"""A result's figures by name, whatever kind of input it has."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis import heads
from flowcore.analysis.display import PLAIN, Look
from flowcore.engine.routing import route
from flowcore.errors import InputError
from flowcore.explanation import Explanation
from flowcore.figures import captions, checks, matrices, sankey, scores
from flowcore.figures.scales import Scored, scored
from flowcore.record import AGAINST, FOR

KINDS = ("scores", "heatmap", "sankey", "heads", "trust")


def draw(
    result: Explanation, kind: str, method: str | None, source: int | None = None, **look: Any
) -> go.Figure:
    shown = result.display.look._replace(**look)
    method = method or (result.routed if kind in ("heatmap", "sankey") else result.methods)[0]
    match kind:
        case "scores":
            return score_figure(result, scored(result, method, shown), shown)
        case "heatmap":
            return matrices.heatmap(result, method, shown)
        case "sankey":
            return route_figure(
                result, method, strongest_sources(result, method)[0] if source is None else source
            )[0]
        case "heads":
            return matrices.head_grid(heads.summarise(result), result.record.attention.layer_names)
        case "trust":
            return checks.trust_curves(result.checked or result.trust(), method)
    raise InputError(f"There is no figure {kind!r}; choose from {', '.join(KINDS)}.")


def score_figure(result: Explanation, found: Scored, look: Look = PLAIN, height: int = 380) -> go.Figure:
    """Over the photo or under the series where there is one, and otherwise as bars."""
    record = result.record
    if record.picture is not None:
        marked = [] if result.settings.target is None else result.targets.tolist()
        return scores.overlay(record, found, look, marked, height=height)
    return scores.series(record, found, height=height) if record.forecast else scores.bars(found)


def strongest_sources(result: Explanation, method: str) -> list[int]:
    """The input's tokens by falling score, with a lone target, which has no route to itself, last."""
    content = result.record.content if len(result.record.content) else np.arange(len(result.tokens))
    order = content[np.argsort(-result.scores(method)[content], kind="stable")].tolist()
    return sorted(order, key=lambda position: result.targets.tolist() == [position])


def own_side(result: Explanation, method: str, source: int) -> int:
    """Whether a source counts for the answer or against it."""
    return AGAINST if result.method(method).signed and result.scores(method)[source] < 0 else FOR


def chosen_route(result: Explanation) -> tuple[str, int, int]:
    """The method, source and side that the result's display asks for."""
    display = result.display
    method = display.route_method if display.route_method in result.routed else result.routed[0]
    source = strongest_sources(result, method)[0] if display.route_source is None else display.route_source
    return (
        method,
        source,
        own_side(result, method, source) if display.route_side is None else display.route_side,
    )


def route_figure(
    result: Explanation, method: str, source: int, side: int | None = None, height: int = 420
) -> tuple[go.Figure, str]:
    """The Sankey, and its sentence."""
    applied = result.method(method)
    side = own_side(result, method, source) if side is None else side
    net, target = applied.network(result, source, side)
    found = route(net, source, target)
    names = sankey.layer_names(result.record, net, pooled=len(result.targets) > 1)
    carried = "flow" if applied.reads_attention else f"evidence {'against' if side else 'for'} the answer"
    if result.answer and not result.answer.is_probability and not applied.reads_attention:
        carried = f"evidence for a {'lower' if side else 'higher'} {result.answer.heading.lower()}"
    # A measured score has a unit and a traced flow has none, so their numbers must not stand side by side.
    figure = sankey.sankey(found, result.tokens, names, height, as_shares=applied.is_measured)
    return figure, captions.route(result, found, names, carried, applied.is_measured)
