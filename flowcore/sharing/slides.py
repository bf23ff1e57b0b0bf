"""An explanation as a few messages for a lay audience. None needs the model, once its routes are traced."""

from dataclasses import replace
from html import escape
from typing import NamedTuple

import plotly.graph_objects as go

from flowcore.analysis import flowmap
from flowcore.analysis.result import Result
from flowcore.figures import (
    captions,
    findings,
    kinds,
    markup,
    matches,
    phrases,
    tags,
    text,
    verdicts,
    waterfall,
)
from flowcore.figures.flowmap import MapWording
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.methods.ablation.attribution import Removal

HEIGHT, MAP_HEIGHT, LARGE = 430, 530, 20
MOST_WORDS = 55
TITLES = {
    "answer": "What the model said",
    "drivers": "What drove it",
    "matches": "What matches what",
    "route": "The route through the layers",
    "without": "What happens without it",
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
    shown_input: go.Figure | None = None
    """A photo or a series, which stands first."""
    figure: go.Figure | None = None


def keys(result: Result) -> list[str]:
    """Those of `TITLES` that this result has something to say on."""
    has = {"without": _removal(result), "trust": result.checked or not _is_checked(result)}
    drawn = {"route": not result.record.no_flow, "matches": result.has_matches}
    return [
        key for key in TITLES if drawn.get(key, True) and (has.get(key, True) or result.captions.get(key))
    ]


def slide(result: Result, key: str) -> Slide:
    """With the presenter's caption if they wrote one."""
    makers = {"answer": _answer, "drivers": _drivers, "route": _route, "without": _without, "trust": _trust}
    made = (makers | {"matches": _matches})[key](result)
    title = made.title + captions.SHORTENED * bool(result.record.dropped and key != "answer")
    return made._replace(title=title, caption=result.captions.get(key) or made.caption)


def without_model(result: Result) -> Result:
    """All that the slides need, in a result that cannot start a rerun."""
    if result.can_rerun:
        result.handovers  # noqa: B018 - traces them
        if result.has_matches:
            result.matches()
    return replace(result, reruns=None)


def enlarged(figure: go.Figure) -> go.Figure:
    """With type for the back of a room. A map is drawn that way from the start."""
    if figure.layout.meta:
        return figure
    ticks = {"tickfont": {"size": LARGE}, "title": {"font": {"size": LARGE - 1}}}
    figure.update_annotations(font={"size": LARGE - 2}).update_xaxes(ticks).update_yaxes(ticks)
    return figure.update_layout(font={"size": LARGE}, legend={"font": {"size": LARGE - 3}})


def _is_checked(result: Result) -> bool:
    whole = result.view(target=None)
    return whole.method(whole.methods[0]).is_measured and result.effort > 0


def _removal(result: Result) -> Removal | None:
    finding = result.attribution and result.attribution.finding
    return (finding.together or finding.alone[0]) if finding else None


def _answer(result: Result) -> Slide:
    words = text.plain_text(result, scaled(result, result.methods[0]), MOST_WORDS)
    words = tags.tagged_text(result.record) or words
    title = TITLES["answer"] if result.answer else "The input"
    shown = view_of(result).input_figure(HEIGHT)
    return Slide(title, captions.headline(result), words + markup.chances(result.answer), shown)


def _drivers(result: Result) -> Slide:
    method, view = result.methods[0], view_of(result)
    found, applied = scaled(result, method), result.method(method)
    words = text.coloured_text(result, replace(found, outlined=()), most=MOST_WORDS)
    if words and found.signed:
        words += f'<p class="flow-note">{escape(found.sides)}.</p>'
    if method not in flowmap.mapped_methods(result):
        return Slide(TITLES["drivers"], captions.drivers(result, method), words)
    mapped = flowmap.whole_map(result, method)
    letters = MapWording(result, mapped).letters if applied.is_measured else {}
    shown = view.inset(found, mapped.lanes, letters).figure if view.draws_input else None
    if not applied.is_measured:
        return Slide(
            f"{TITLES['drivers']}: {applied.label.lower()}", captions.drivers(result, method), words, shown
        )
    caption = waterfall.summary(result) if result.effort else findings.QUICK
    return Slide(TITLES["drivers"], caption, words, shown, waterfall.waterfall(result, HEIGHT))


def _matches(result: Result) -> Slide:
    return Slide(TITLES["matches"], matches.summary(result), figure=matches.figure(result, HEIGHT))


def _route(result: Result) -> Slide:
    figure, caption = kinds.whole_map(result, result.methods[0], MAP_HEIGHT, LARGE - 1)
    figure.layout.meta["flowmap"]["say"] = (
        "Each band is a route from the input, on the left, through the layers."
    )
    return Slide(TITLES["route"], caption, figure=figure)


def _without(result: Result) -> Slide:
    removal, answer = _removal(result), result.answer
    if not (removal and answer and result.attribution):
        return Slide(TITLES["without"], "")
    whole, view = result.view(target=None), view_of(result)
    before, after = phrases.change(answer, removal.answer)
    name = findings.removed_name(result.record, result.attribution, removal)
    body = text.plain_text(whole, scaled(whole, "evidence"), MOST_WORDS, removal.positions)
    if answer.is_probability:
        body += f'<p class="flow-note">The chance of {escape(findings.subject(answer))}</p>'
        body += markup.bars([("With it", answer.value, before), ("Without it", removal.answer.value, after)])
        if (rivals := removal.answer.candidates) and rivals[0][0] != answer.label and answer.against is None:
            body += f"<p>The model then says {escape(phrases.quoted(rivals[0][0]))}.</p>"
    shown = view.figure(None, HEIGHT, removal.positions) if view.draws_input else None
    return Slide(TITLES["without"], f"Without {name}: {before} → {after}", body, shown)


def _trust(result: Result) -> Slide:
    if not (checked := result.checked):
        return Slide(TITLES["trust"], UNCOMPARED if _is_checked(result) else UNCHECKED)
    method = result.view(target=None).methods[0]
    names = {
        method: "What the map highlights",
        "rollout": "What rollout highlights",
        "random": "Parts at random",
    }
    losses = {
        name: checked.checks[key].comprehensiveness for key, name in names.items() if key in checked.checks
    }
    full, unit = (
        1 if checked.is_probability else max(losses.values()) or 1,
        " points" * checked.is_probability,
    )
    rows = [(name, max(0, loss / full), verdicts.loss(checked, loss) + unit) for name, loss in losses.items()]
    body = '<p class="flow-note">How far the answer moves when this is removed</p>' + markup.bars(rows)
    return Slide(TITLES["trust"], verdicts.verdict(checked, method).brief, body)
