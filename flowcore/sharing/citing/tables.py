"""A citation as JSON, CSV and lines for the terminal."""

import csv
import io
from typing import Any

from flowcore.analysis.sources import Effect, Scored, Sourcing
from flowcore.core.terminal import printable
from flowcore.figures import citations
from flowcore.sharing.tables import as_text


def to_json(found: Sourcing) -> dict[str, Any]:
    cited, sources = found.cited, list(map(_scored, found.sources))
    for at, source in enumerate(sources):
        source["cited"] = at in cited
        if at in found.zooms:
            source["words"] = list(map(_scored, found.words(at)))
    together = found.effects[citations.card(found, found.together).removed] if found.together else None
    return {
        "answer": found.answer,
        "sources": sources,
        "cited": cited,
        "claims": [claim._asdict() for claim in found.claims],
        "together": together and {"sentences": found.together, **_effect(together)},
        "documents": [
            {name: _scored(one)[name] for name in ("document", "score", "without")} for one in found.documents
        ],
        "question": found.question,
        "system": found.system or None,
        "supplied": found.is_supplied,
        "explained": found.explained,
        "span": found.span,
        **_effect(found.whole),
        "without_documents": _effect(found.baseline),
        "needs_documents": found.needs_documents,
        "headline": citations.headline(found),
        "summary": citations.summary(found),
        "notes": citations.notes(found),
        "tokens": found.prompt_tokens,
        **found.origin._asdict(),
    }


def _scored(part: Scored) -> dict[str, Any]:
    fields = part._asdict()
    effect = fields.pop("effect")
    return fields | {"without": effect and _effect(effect)}


def _effect(effect: Effect) -> dict[str, Any]:
    names = ("probability", "log_probability", "is_written", "instead")
    return {name: getattr(effect, name) for name in names}


def lines(found: Sourcing) -> list[tuple[Any, ...]]:
    """One for each sentence, with the columns of a batch's sources.parquet."""
    cited = set(found.cited)
    return [
        (at, one.document, one.page, one.text, one.score, at in cited)
        + ((one.effect.log_probability, one.effect.instead) if one.effect else (None, None))
        for at, one in enumerate(found.sources)
    ]


def to_csv(found: Sourcing) -> bytes:
    file = io.StringIO()
    writer = csv.writer(file)
    names = "sentence", "document", "page", "text", "score", "cited", "log_probability_without", "instead"
    writer.writerow([*names, "explained", "log_probability"])
    for at, *line in lines(found):
        cells = at + 1, *line, found.explained, found.whole.log_probability
        writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in cells])
    return file.getvalue().encode("utf-8-sig")


def to_text(found: Sourcing) -> str:
    said, sources = [*f"Answer: {found.answer}".splitlines(), *citations.notes(found)], found.sources
    said += ["", f"{citations.headline(found)}.", *[citations.summary(found)] * (not found.cited)]
    for card in citations.cards(found):
        quotes = (f"  {' '.join(sources[at].text.split())}" for at in card.sentences)
        said += [
            "",
            citations.place(found, card.sentences),
            *quotes,
            f"  {citations.card_effect(found, card)}",
        ]
    return "\n".join(map(printable, said))
