"""A result's figures by name, whatever kind of input it has."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis import captions, heads, methods
from flowcore.analysis.display import PLAIN, Look, Scored, scored
from flowcore.errors import InputError
from flowcore.explanation import Explanation
from flowcore.figures import checks, matrices, sankey, scores

KINDS = ("scores", "heatmap", "sankey", "heads", "trust")


def draw(result: Explanation, kind: str, method: str, source: int | None = None, **look: Any) -> go.Figure:
    match kind:
        case "scores":
            return score_figure(result, scored(result, method, Look(**look)), Look(**look))
        case "heatmap":
            return matrices.heatmap(result, method, Look(**look))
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


def route_figure(
    result: Explanation, method: str, source: int, side: int = methods.FOR, height: int = 420
) -> tuple[go.Figure, str]:
    """The Sankey, and its sentence."""
    net, found = methods.routes(result.record, result.settings, method, source, side)
    names = sankey.layer_names(result.record, net, pooled=len(result.targets) > 1)
    carried = "flow" if method == "flow" else f"evidence {'against' if side else 'for'} the answer"
    if result.record.forecast and method == "evidence":
        carried = f"evidence for a {'lower' if side else 'higher'} forecast"
    return sankey.sankey(found, result.tokens, names, height), captions.route(result, found, names, carried)
