"""An explanation's HTML report: the four slides, with every method and several routes to switch between."""

from flowcore.analysis.result import Result
from flowcore.analysis.routes import chosen_route, strongest_sources
from flowcore.figures import captions, matrices, text, verdicts
from flowcore.figures.markup import table
from flowcore.figures.sankey import route_figure
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.sharing import slides, tables
from flowcore.sharing.document import document, paragraph, plot, section, tabs

ROUTES = 5
CSS = text.CSS + slides.CSS


def explanation_report(result: Result) -> str:
    answer, drivers, route, trust = (slides.slide(result, key) for key in slides.TITLES)
    method, source, side = chosen_route(result)
    others = [at for at in strongest_sources(result, method) if at != source][: ROUTES - 1]
    routes = [(result.tokens[source], *route_figure(result, method, source, side))]
    routes += [(result.tokens[at], *route_figure(result, method, at)) for at in others]
    sections = [
        section(
            answer.title,
            answer.caption,
            answer.html,
            plot(answer.figure),
            *map(paragraph, tables.notes(result)),
        ),
        section(
            slides.TITLES["drivers"],
            drivers.caption,
            method_tabs(result),
            paragraph(captions.bottleneck(result)),
        ),
        section(
            route.title,
            route.caption,
            tabs(
                [
                    (label, plot(figure) + paragraph(said) * (said != route.caption))
                    for label, figure, said in routes
                ]
            ),
        ),
        section(
            trust.title,
            trust.caption,
            plot(trust.figure),
            table(*verdicts.table(result.checked)) if result.checked else "",
        ),
    ]
    if result.method("flow").matrix_is_quick(result):
        maps = [
            (result.method(method).label, plot(matrices.heatmap(result, method)))
            for method in ("flow", "rollout")
        ]
        sections.append(
            section("Token to token", "How much reaches each token from each other one", tabs(maps))
        )
    return document(captions.headline(result), sections, captions.provenance(result), CSS)


def method_tabs(result: Result) -> str:
    panels, view = [], view_of(result)
    for method in result.methods:
        found = scaled(result, method)
        body = text.coloured_text(result, found) + plot(view.figure(found))
        notes = map(paragraph, (view.legend(found), captions.balance(result, method)))
        panels.append((result.method(method).label, body + "".join(notes)))
    return tabs(panels)
