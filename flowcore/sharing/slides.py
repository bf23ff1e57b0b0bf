"""An explanation as four messages: the answer, what drove it, by which route, and how far to trust it."""

from html import escape
from typing import NamedTuple

import plotly.graph_objects as go

from flowcore.analysis.result import Result
from flowcore.analysis.routes import chosen_route
from flowcore.figures import captions, checks, text, verdicts
from flowcore.figures.markup import chances
from flowcore.figures.sankey import route_figure
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of

HEIGHT = 400
TITLES = {
    "answer": "What the model said",
    "drivers": "What drove it",
    "route": "The route through the layers",
    "trust": "How far to trust it",
}
UNCHECKED = (
    "This picture has not been tested against the model. Until it is, read it as a lead, not a finding."
)
UNCOMPARED = (
    "These scores come from reruns of the model. They have not been compared with other methods here."
)


class Slide(NamedTuple):
    title: str
    caption: str
    html: str = ""
    figure: go.Figure | None = None


def slide(result: Result, key: str) -> Slide:
    """One of `TITLES`, with the presenter's caption if they wrote one."""
    made = {"answer": _answer, "drivers": _drivers, "route": _route, "trust": _trust}[key](result)
    return made._replace(caption=result.captions.get(key) or made.caption)


def enlarged(figure: go.Figure) -> go.Figure:
    """With type for the back of a room."""
    ticks = {"tickfont": {"size": 20}, "title": {"font": {"size": 19}}}
    figure.update_annotations(font={"size": 19}).update_xaxes(ticks).update_yaxes(ticks)
    return figure.update_layout(font={"size": 20}, legend={"font": {"size": 19}}, height=HEIGHT + 40)


def _answer(result: Result) -> Slide:
    figure = view_of(result).input_figure(HEIGHT)
    title = TITLES["answer"] if result.answer else "The input"
    return Slide(title, captions.headline(result), text.plain_text(result) + chances(result.answer), figure)


def _drivers(result: Result) -> Slide:
    method, view = result.methods[0], view_of(result)
    found = scaled(result, method)
    title = f"{TITLES['drivers']}: {result.method(method).label.lower()}"
    words = text.coloured_text(result, found)
    if words and found.signed:
        words += f'<p class="flow-note">{escape(view.legend(found))}</p>'
    return Slide(title, captions.drivers(result, method), words, view.figure(found, HEIGHT))


def _route(result: Result) -> Slide:
    figure, caption = route_figure(result, *chosen_route(result), height=HEIGHT)
    return Slide(f"{TITLES['route']}: one of several that carry as much", caption, figure=figure)


def _trust(result: Result) -> Slide:
    method = result.view(target=None).methods[0]
    if not result.checked:
        is_checked = result.method(method).is_measured and result.effort > 0
        return Slide(TITLES["trust"], UNCOMPARED if is_checked else UNCHECKED)
    figure = checks.trust_curves(result.checked, method, (method, "rollout", "occlusion", "random"), HEIGHT)
    return Slide(TITLES["trust"], verdicts.verdict(result.checked, method).brief, figure=figure)
