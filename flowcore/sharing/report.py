"""An explanation's HTML report: the four slides, with every method and several routes to switch between."""

from flowcore.analysis.result import Result
from flowcore.analysis.routes import chosen_route, strongest_sources
from flowcore.figures import captions, catalogue, matrices, text, verdicts
from flowcore.figures.sankey import route_figure
from flowcore.figures.scales import is_instant, scored
from flowcore.sharing import slides, tables
from flowcore.sharing.document import document, paragraph, plot, section, table, tabs

ROUTES = 5
CSS = text.CSS + slides.CSS


def explanation_report(result: Result) -> str:
    answer, drivers, route, trust = (slides.slide(result, key) for key in slides.TITLES)
    look, (method, source, side) = result.display.look, chosen_route(result)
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
    if is_instant(result, "flow"):
        maps = [
            (captions.title(result, method), plot(matrices.heatmap(result, method, look)))
            for method in ("flow", "rollout")
        ]
        sections.append(
            section("Token to token", "How much reaches each token from each other one", tabs(maps))
        )
    return document(captions.headline(result), sections, captions.provenance(result), CSS)


def method_tabs(result: Result) -> str:
    panels, look = [], result.display.look
    for method in result.methods:
        found = scored(result, method, look)
        body = text.coloured_text(result, found) + plot(catalogue.score_figure(result, found, look))
        notes = map(paragraph, (captions.scale(found), captions.balance(result, method)))
        panels.append((captions.title(result, method), body + "".join(notes)))
    return tabs(panels)
