"""A citation on the page: its answer, its sources, its flow map and its files."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from flowcore.analysis import flowmap, spans
from flowcore.core.ranking import ranked
from flowcore.errors import InputError
from flowcore.explanation import Citation
from flowcore.figures import citations, documents, kinds, phrases
from flowcore.inputs.sentences import sentence_spans
from flowcore.sharing.citing import report, storage, tables
from flowcore.sharing.storage import SUFFIX
from flowcore.ui import choices, downloads, elements, pickers, settings, widgets
from flowcore.ui.state import PageState

DOCUMENTS, SENTENCES, WORDS = "Documents", "Sentences", "Words"
# So that all of the map shows at 1280 × 720.
MAP_HEIGHT, ROW_ABOVE, MOST_ROWS = 350, 50, 5
HINT = "Click any sentence of the documents to test it. Click or drag in the answer to explain a part of it."
HOW_TO_SELECT = "Click a sentence of the answer, or drag over some of its words, to explain only those."


def show(state: PageState, found: Citation) -> None:
    with elements.row():
        with widgets.clickable(state, "answer", partial(_select, state, found)):
            st.html(documents.answer_html(found.answer, found.span, found.is_supplied, found.claims))
        if found.asking:
            _span_choices(state, found)
    elements.headline(citations.headline(found))
    notes = st.container(key="notes")
    offered: dict[str, Callable[[PageState, Citation], None]] = {
        "Sources": _sources,
        "Flow map": _map,
        "Share": _share,
    }
    with st.container(key="views"):
        name, tab = widgets.tabs(state, {name: [name] for name in offered})
        with tab, elements.guarded():
            offered[name](state, found)
    with notes:
        elements.note(*citations.notes(found))


def _select(state: PageState, found: Citation, click: dict[str, Any]) -> None:
    """A click takes the word's sentence. Within the sentence that is chosen already, it takes the word."""
    if not (found.asking and (span := tuple(click.get("span") or ()))):
        return
    if click.get("is_click"):
        sentence = next((one for one in sentence_spans(found.answer) if one[0] <= span[0] < one[1]), span)
        is_inside = sentence[0] <= found.span[0] and found.span[1] <= sentence[1]
        span = span if is_inside and span != found.span else sentence
    state.set(span=span)


def _span_choices(state: PageState, found: Citation) -> None:
    def choose(chosen: Any) -> None:
        try:
            state.set(span=spans.find_words(found.answer, chosen) if isinstance(chosen, str) else chosen)
        except InputError as error:
            state.problem = str(error)

    whole = 0, len(found.answer)
    own = sorted({*sentence_spans(found.answer), found.span} - {whole})
    titles = {(): "The whole answer"} | {
        one: citations.brief(found.answer[one[0] : one[1]], 60) for one in own
    }
    shown = () if found.span == whole else found.span
    with st.container(horizontal=True, horizontal_alignment="right", width="content", gap="xsmall"):
        if shown:
            widgets.button("Whole answer", state.set, {"span": ()}, icon=":material/undo:")
        with st.popover("Explain a part…"):
            elements.note(HOW_TO_SELECT)
            titles, look = widgets.distinct_titles(titles), {"accept_new_options": True}
            widgets.select(state, "span", "Or choose or type them", titles, shown, choose, **look)


def _sources(state: PageState, found: Citation) -> None:
    def clicked(click: dict[str, Any]) -> None:
        if click.get("positions"):
            state.set(sentence=click["positions"][0], zoom=WORDS if zoom == WORDS else SENTENCES)

    levels = [DOCUMENTS] * (len(found.context.documents) > 1) + [SENTENCES, WORDS]
    with st.container(key="switch"):
        zoom = widgets.segments(state, "zoom", "Zoom", {name: name for name in levels}, SENTENCES)
    chosen = state["sentence"] if 0 <= state["sentence"] < len(found.scores) else None
    focus = next(iter(found.cited), None) if chosen is None else chosen
    if zoom == WORDS and focus is None:
        focus = int(abs(found.scores).argmax())
    with widgets.clickable(state, "sentence", clicked):
        left, right = st.columns([5, 6], gap="medium")
    with right, st.container(gap="xsmall"):
        lit = st.empty()
        lit.html(documents.documents_html(found, focus))
        elements.note(documents.KEY)
    with left, st.container(gap="xsmall"):
        place = st.empty()
        elements.note(HINT * bool(found.asking), citations.key(found))
    if zoom == DOCUMENTS:
        place.html(documents.by_document_html(found))
        if found.asking:
            found.try_documents()
            place.html(documents.by_document_html(found))
    elif zoom == SENTENCES:
        _cards(place, found, chosen)
        lit.html(documents.documents_html(found, focus))
    elif focus is not None and (found.asking or focus in found.zooms):
        place.html(documents.words_html(found, focus))
    else:
        with place:
            elements.callout("This sentence's words have not been measured, and that needs the model.")


def _cards(place: Any, found: Citation, chosen: int | None) -> None:
    """They are drawn at once, and again as the model says what it would write instead."""
    cards = citations.cards(found)
    if chosen is not None:
        own = citations.card(found, (chosen,))
        cards = [own, *(card for card in cards if card != own)]

    def draw() -> None:
        place.html(documents.cards_html(found, cards, chosen))

    draw()
    for removed in citations.quoted_runs(found, cards) * bool(found.asking):
        found.answered(removed)
        draw()


def _map(state: PageState, found: Citation) -> None:
    network = choices.applied(state, found.network)
    offered = flowmap.mapped_methods(network)
    with st.container(key="switch"):
        method = pickers.method(state, offered, offered[0])
    left, right = st.columns([7, 3], gap="medium")
    with left:
        height = MAP_HEIGHT - ROW_ABOVE * bool(len(found.context.documents) > 1 or citations.notes(found))
        elements.chart(kinds.whole_map(network, method, height).figure, "map")
    with right, st.container(gap="xsmall"):
        content, is_measured = network.record.content, network.method(method).is_measured
        scores = network.scores(method)[content] if method != "rollout" else network.shares(method)[content]
        spelled = (
            phrases.percent if method == "rollout" else "{:+z.2f}".format if is_measured else phrases.number
        )
        rows = [
            (network.tokens[content[at]].capitalize(), spelled(scores[at]))
            for at in ranked(abs(scores))[:MOST_ROWS]
        ]
        elements.table(["Strongest", network.method(method).label], rows)
        with st.popover("Layers and threshold"):
            settings.show(state, network)
    settings.changed(state, network, choices.of_result(found.network))
    elements.note(citations.ROUTES, *network.record.notes)


def _share(_state: PageState, found: Citation) -> None:
    report.completed(found)
    with st.container(horizontal=True):
        downloads.offer("HTML report", partial(report.citation_report, found), "flowcore-sources.html")
        downloads.offer("Saved file", partial(storage.to_bytes, found), f"sources{SUFFIX}")
        downloads.offer("CSV", partial(tables.to_csv, found), "sources.csv")
        downloads.offer("JSON", lambda: json.dumps(tables.to_json(found)), "sources.json")
    elements.note(
        "Each of these holds the documents' whole text. The report works offline, and the saved file reopens "
        "on the Files page with no model.",
        citations.balance(found),
        citations.provenance(found),
    )
