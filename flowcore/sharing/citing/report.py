"""A citation as an offline report, and as static HTML for a notebook."""

from html import escape

from flowcore.analysis import flowmap
from flowcore.analysis.sources import Sourcing
from flowcore.core.paths import style_element
from flowcore.figures import citations, documents, kinds
from flowcore.sharing.document import document, paragraph, plot, section, tabs

MAP_HEIGHT = 440


def completed(found: Sourcing) -> Sourcing:
    """With all that a reader who has no model would look for: the other answers, and each level of zoom."""
    if found.asking:
        citations.ask_instead(found)
        found.try_documents()
        for sentence in found.cited[:1]:
            found.words(sentence)
    return found


def citation_report(found: Sourcing) -> str:
    system = paragraph(found.system and f"System prompt: {found.system}")
    sections = [
        section("The question and the answer", found.question, system, _answer(found)),
        section(
            "Where it came from", citations.headline(found), _sources(found), paragraph(citations.key(found))
        ),
    ]
    zoomed = [documents.by_document_html(found)] * (len(found.context.documents) > 1)
    zoomed += [documents.words_html(found, sentence) for sentence in list(found.zooms)]
    if zoomed:
        sections.append(section("A closer look", "From documents to words", *zoomed))
    if graph := found.graph:
        maps = {name: kinds.whole_map(graph, name, MAP_HEIGHT) for name in flowmap.mapped_methods(graph)}
        panels = tabs([(graph.method(name).label, plot(drawn.figure)) for name, drawn in maps.items()])
        notes = map(paragraph, (citations.ROUTES, *graph.record.notes))
        sections.append(section("The route through the layers", maps["evidence"].caption, panels, *notes))
    footer = f"{citations.provenance(found)} · {citations.balance(found)} {found.no_flow}"
    return document(citations.headline(found), sections, footer)


def summary_html(found: Sourcing) -> str:
    parts = f"<h3>{escape(citations.headline(found))}</h3>", _answer(found), _sources(found)
    return f"<div>{style_element('sources.css')}{''.join(parts)}</div>"


def _answer(found: Sourcing) -> str:
    return documents.answer_html(found.answer, found.span, found.is_supplied, found.claims) + "".join(
        map(paragraph, citations.notes(found))
    )


def _sources(found: Sourcing) -> str:
    cards = documents.cards_html(found, citations.cards(found))
    lit = documents.documents_html(found, next(iter(found.cited), None)) + paragraph(documents.KEY)
    return f'<div class="flow-cited"><div>{cards}</div><div>{lit}</div></div>'
