"""A tagger's answer, on the text itself. This is HTML, and all of the user's text is escaped."""

from html import escape

from flowcore.core.tokens import joined
from flowcore.figures.phrases import listed, percent, quoted
from flowcore.figures.style import GREEN, GREY, PINK, SKY, YELLOW, rgba
from flowcore.record import NO_ENTITY, Record

# Blue, orange and violet stand for scores.
COLOURS = (GREEN, PINK, YELLOW, SKY)
# These keep their colours from one text to the next.
USUAL = ("LOC", "ORG", "PER", "MISC")


def tagged_text(record: Record) -> str:
    """Each entity or word holds its step, for a click. The explained one is outlined."""
    kinds = [*USUAL, *sorted({tag.label for tag in record.tags} - {NO_ENTITY, *USUAL})]
    pieces = []
    for step, tag in sorted(enumerate(record.tags), key=lambda entry: entry[1].positions):
        text = joined(record.tokens, tag.positions).text
        colour, badge = rgba(GREY, 0), ""
        if tag.label != NO_ENTITY:
            colour, badge = (
                rgba(COLOURS[kinds.index(tag.label) % len(COLOURS)], 0.3),
                f'<b class="tag">{escape(tag.label)}</b>',
            )
        pieces.append(
            f'{text[: len(text) - len(text.lstrip())]}<span data-at="{step}" style="background:{colour}" '
            f'class="{"marked" * (step == record.step)}" title="{escape(tag.label)}: {percent(tag.value)}">'
            f"{escape(text.strip())}{badge}</span>"
        )
    return f'<div class="flow-text" dir="auto">{"".join(pieces)}</div>' * bool(pieces)


def entities(record: Record) -> list[dict[str, object]]:
    return [
        {"step": step, "text": joined(record.tokens, tag.positions).label, "label": tag.label}
        | {"probability": tag.value, "positions": list(tag.positions)}
        for step, tag in enumerate(record.tags)
        if tag.label != NO_ENTITY
    ]


def summary(record: Record) -> str:
    found = [f"{quoted(str(one['text']))} ({one['label']}, step {one['step']})" for one in entities(record)]
    return f"The model tags {listed(found)}." if found else "The model finds no entity here."
