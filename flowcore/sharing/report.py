"""An explanation's HTML report: the four slides, with every method and several routes to switch between."""

from flowcore.analysis import captions
from flowcore.analysis.display import PLAIN, Look, is_instant, scored
from flowcore.analysis.methods import TITLES
from flowcore.analysis.trust import Trust
from flowcore.explanation import Explanation
from flowcore.figures import catalogue, matrices, text
from flowcore.sharing import slides, tables
from flowcore.sharing.document import document, paragraph, plot, section, table, tabs

ROUTES = 5
CSS = text.CSS + slides.CSS


def explanation_report(result: Explanation, look: Look = PLAIN, source: int | None = None) -> str:
    answer, drivers, route, trust = (slides.slide(result, key, look, source) for key in slides.TITLES)
    leading = result.methods[0]
    sources = list(
        dict.fromkeys([*([] if source is None else [source]), *catalogue.strongest_sources(result, leading)])
    )
    routes = [(result.tokens[at], *catalogue.route_figure(result, leading, at)) for at in sources[:ROUTES]]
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
            method_tabs(result, look),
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
            trust_table(result.checked) if result.checked else "",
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


def method_tabs(result: Explanation, look: Look = PLAIN) -> str:
    panels = []
    for method in result.methods:
        found = scored(result, method, look)
        body = text.coloured_text(result, found) + plot(catalogue.score_figure(result, found, look))
        panels.append((captions.title(result, method), body + paragraph(captions.scale(found))))
    return tabs(panels)


def trust_table(trust: Trust) -> str:
    ordered = sorted(trust.checks.items(), key=lambda entry: -entry[1].comprehensiveness)
    rows = (
        [
            TITLES[method],
            *(
                "" if value is None else f"{value:.3g}" if not trust.is_probability else f"{value:.2f}"
                for value in (check.comprehensiveness, check.sufficiency, check.correlation)
            ),
        ]
        for method, check in ordered
    )
    return table(
        (
            "Method",
            "Comprehensiveness (higher is better)",
            "Sufficiency (lower is better)",
            "ρ with leave-one-out",
        ),
        rows,
    )
