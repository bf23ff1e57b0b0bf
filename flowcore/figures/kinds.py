"""Every figure of a result by name, with the sentence that labels it."""

from dataclasses import replace
from typing import NamedTuple

import plotly.graph_objects as go

from flowcore.analysis import flowmap, heads, pairs
from flowcore.analysis.result import Result
from flowcore.analysis.routes import strongest_sources
from flowcore.errors import InputError
from flowcore.figures import captions, checks, matches, matrices, typeset, verdicts, waterfall
from flowcore.figures.flowmap import MapWording, map_figure
from flowcore.figures.flowmap.drawing import HEIGHT
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.methods.networks import require_flow
from flowcore.methods.settings import Settings

KINDS = ("scores", "text", "map", "waterfall", "sankey", "heatmap", "heads", "trust", "matches")


class Labelled(NamedTuple):
    figure: go.Figure
    caption: str


def drawn(result: Result, kind: str, method: str | None, source: int | None) -> Labelled:
    if kind in ("map", "sankey", "heatmap"):
        require_flow(result.record)
    method = method or (result.routed_methods if kind in ("heatmap", "sankey") else result.methods)[0]
    title = result.method(method).label
    match kind:
        case "scores" | "text":
            found, view = scaled(result, method), view_of(result)
            figure = view.figure(found) if kind == "scores" else typeset.text_figure(found)
            if kind == "text":  # which underlines nothing
                found = replace(found, outlined=())
            return Labelled(figure, f"{captions.drivers(result, method)}\n{title}: {view.legend(found)}")
        case "map":
            return whole_map(result, method)
        case "waterfall":
            return Labelled(waterfall.waterfall(result), waterfall.summary(result))
        case "sankey":
            return word_map(
                result, method, strongest_sources(result, method)[0] if source is None else source
            )
        case "heatmap":
            figure = matrices.heatmap(result, pairs.by_word(result, method))
            return Labelled(
                figure, f"{result.view(target=None).method(method).label}, from each column into each row."
            )
        case "heads":
            summary = heads.summarise(result)
            figure = matrices.head_grid(summary, result.record.attention.layer_names)
            return Labelled(figure, f"{captions.heads(result, summary)}. {matrices.behaviour_key(summary)}.")
        case "matches":
            return Labelled(matches.figure(result), f"{matches.summary(result)}\n{matches.key(result)}")
        case "trust":
            checked = result.checked or result.trust()
            said = verdicts.verdict(checked, method).brief if method in checked.checks else ""
            return Labelled(checks.trust_curves(checked, method), said)
    raise InputError(f"There is no figure {kind!r}; choose from {', '.join(KINDS)}.")


def whole_map(result: Result, method: str, height: int = HEIGHT, size: int = 15) -> Labelled:
    found = flowmap.whole_map(result, method)
    return Labelled(map_figure(result, found, height, size), MapWording(result, found).summary())


def word_map(result: Result, method: str, source: int, side: int | None = None) -> Labelled:
    Settings(target=source).check(result.record)
    source %= len(result.tokens)
    found = flowmap.word_map(result, method, source, side)
    return Labelled(map_figure(result, found), MapWording(result, found).summary())
