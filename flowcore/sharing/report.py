"""An explanation's HTML report: the four slides, with every method and several routes to switch between."""

from flowcore.analysis.result import Result
from flowcore.analysis.routes import chosen_route, strongest_sources, word_at
from flowcore.figures import captions, text, verdicts
from flowcore.figures.markup import table
from flowcore.figures.matrices import heatmap
from flowcore.figures.sankey import route_figure
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.sharing import slides, tables
from flowcore.sharing.document import document, paragraph, plot, section, tabs

ROUTES = 5


def explanation_report(result: Result) -> str:
    answer, drivers, route, trust = (slides.slide(result, key) for key in slides.TITLES)
    method, source, side = chosen_route(result)
    others = [at for at in strongest_sources(result, method) if at != source][: ROUTES - 1]
    routes = []
    for at in (source, *others):
        figure, said = route_figure(result, method, at, side if at == source else None)
        routes.append(
            (word_at(result, at).token.label, plot(figure) + paragraph(said) * (said != route.caption))
        )
    notes = map(paragraph, tables.notes(result))
    measures = table(*verdicts.table(result.checked)) if result.checked else ""
    sections = [
        section(answer.title, answer.caption, answer.html, plot(answer.figure), *notes),
        section(
            slides.TITLES["drivers"],
            drivers.caption,
            method_tabs(result),
            paragraph(captions.bottleneck(result)),
        ),
        section(route.title, route.caption, tabs(routes)),
        section(trust.title, trust.caption, plot(trust.figure), measures),
    ]
    if result.method("flow").matrix_is_quick(result):
        maps = [(result.method(name).label, plot(heatmap(result, name))) for name in ("flow", "rollout")]
        sections.append(section("Token to token", "How much reaches each token from the others", tabs(maps)))
    return document(captions.headline(result), sections, captions.provenance(result))


def method_tabs(result: Result) -> str:
    panels, view = [], view_of(result)
    for method in result.methods:
        found = scaled(result, method)
        body = text.coloured_text(result, found) + plot(view.figure(found))
        notes = map(paragraph, (view.legend(found), captions.balance(result, method)))
        panels.append((result.method(method).label, body + "".join(notes)))
    return tabs(panels)
