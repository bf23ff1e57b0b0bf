"""HTML reports: the slides' messages with the live map, and then the details for an analyst."""

from collections.abc import Sequence
from html import escape

from flowcore.analysis import flowmap, pairs
from flowcore.analysis.result import Result
from flowcore.analysis.routes import chosen_route, strongest_sources
from flowcore.core.counting import counted
from flowcore.figures import captions, checks, kinds, text, verdicts
from flowcore.figures.flowmap import MapWording, map_figure
from flowcore.figures.markup import table
from flowcore.figures.matrices import heatmap
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.sharing import slides, tables
from flowcore.sharing.document import document, paragraph, plot, section, tabs

ROUTES = 5


def explanation_report(result: Result) -> str:
    return document(captions.headline(result), _sections(result), captions.provenance(result))


def deck_report(examples: Sequence[Result], title: str) -> str:
    headlines = [escape(f"{captions.headline(result)} · {captions.opening(result)}") for result in examples]
    contents = "".join(f'<li><a href="#example-{at}">{line}</a></li>' for at, line in enumerate(headlines, 1))
    title = title or counted(len(examples), "example")
    parts = [f"<h1>{escape(title)}</h1><ol>{contents}</ol>"]
    for at, result in enumerate(examples, 1):
        parts += [f'<h1 id="example-{at}">Example {at} of {len(examples)}</h1>', *_sections(result)]
        parts.append(paragraph(captions.provenance(result)))
    return document(title, parts, "")


def map_tabs(result: Result) -> str:
    """The map for each method. Pointing at a word above one lights up its routes too."""
    panels = []
    for method in flowmap.mapped_methods(result):
        words = text.coloured_text(result, scaled(result, method), most=slides.MOST_WORDS)
        body = f"<div data-flow-linked>{words}{plot(kinds.whole_map(result, method, 440).figure)}</div>"
        panels.append((result.method(method).label, body))
    return tabs(panels)


def _sections(result: Result) -> list[str]:
    sections = []
    for key in slides.keys(result):
        slide = slides.slide(result, key)
        bodies = [
            slide.html,
            plot(slide.shown_input),
            map_tabs(result) if key == "route" else plot(slide.figure),
        ]
        if key == "answer":
            bodies += map(paragraph, tables.notes(result))
        sections.append(section(slide.title, slide.caption, *bodies))
    details = {"Every method's scores": method_tabs(result) + paragraph(captions.bottleneck(result))}
    if not result.record.no_flow:
        details["The widest routes of single parts, and their minimum cut"] = _route_tabs(result)
        details["Token to token"] = _pair_tabs(result)
    if checked := result.checked:
        curves = checks.trust_curves(checked, result.view(target=None).methods[0])
        details["The trust check"] = plot(curves) + table(*verdicts.table(checked))
    folded = (f"<details><summary>{escape(name)}</summary>{body}</details>" for name, body in details.items())
    return [*sections, section("Details", captions.drivers(result, result.methods[0]), *folded)]


def _route_tabs(result: Result) -> str:
    method, source, side = chosen_route(result)
    panels = []
    for at in [source, *(at for at in strongest_sources(result, method) if at != source)][:ROUTES]:
        found = flowmap.word_map(result, method, at, side if at == source else None)
        panels.append(
            (
                f"From {MapWording(result, found).name(found.lanes[found.source or 0])}",
                plot(map_figure(result, found)),
            )
        )
    return tabs(panels)


def _pair_tabs(result: Result) -> str:
    solve = pairs.by_group if pairs.groups(result) else pairs.by_word
    whole = result.view(target=None)
    names = flowmap.mapped_methods(whole)
    return tabs([(whole.method(name).label, plot(heatmap(result, solve(whole, name)))) for name in names])


def method_tabs(result: Result) -> str:
    panels, view = [], view_of(result)
    for method in result.methods:
        found = scaled(result, method)
        body = text.coloured_text(result, found) + plot(view.figure(found))
        notes = map(paragraph, (view.legend(found), captions.balance(result, method)))
        panels.append((result.method(method).label, body + "".join(notes)))
    return tabs(panels)
