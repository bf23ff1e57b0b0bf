"""A citation's answer, documents and sources as HTML. All of the user's text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape

from flowcore.analysis.claims import Claim
from flowcore.analysis.sources import Scored, Sourcing
from flowcore.core.tokens import word_spans
from flowcore.figures import citations, markup
from flowcore.figures.citations import Card
from flowcore.figures.phrases import quoted
from flowcore.figures.scales import FULL_COLOUR
from flowcore.figures.style import score_colour
from flowcore.record import NOTICEABLE_LOG_ODDS

# Opacities: of the strongest part, the least for one that a rerun confirmed, and the most for any other.
STRONGEST, PALEST_CONFIRMED, STRONGEST_ESTIMATE = 0.55, 0.22, 0.1
LONGEST_QUOTE, MOST_WORDS_NAMED = 260, 3
KEY = "Blue speaks for the answer and orange against it. Numbered sentences were tested by deleting them."


def answer_html(
    answer: str, span: tuple[int, int] | None = None, is_supplied: bool = False, claims: Sequence[Claim] = ()
) -> str:
    """Each word carries its place, so that a click or a selection can choose it."""
    start, stop = span if span and span != (0, len(answer)) else (0, 0)
    marks = {claim.stop: ", ".join(str(at + 1) for at in claim.sources) or "no source" for claim in claims}
    words, done = [], 0
    for first, end in word_spans(answer):
        gap = escape(answer[done:first])
        words.append(f"<mark>{gap}</mark>" if start < first < stop else gap)
        word = escape(answer[first:end])
        word = f"<mark>{word}</mark>" if first < stop and end > start else word
        words.append(f'<span data-word="{first},{(done := end)}">{word}</span>')
        if mark := marks.get(end):
            words.append(f'<sup class="{"for" if mark[0].isdecimal() else "against"}">{mark}</sup>')
    label = f"<small>{'The supplied answer' if is_supplied else 'The model answers'}</small>"
    return f'<div class="flow-answer">{label}<div dir="auto">{"".join(words)}</div></div>'


def documents_html(found: Sourcing, focus: int | None = None) -> str:
    """Every document whole, with the sentences behind the answer lit up. It scrolls to the one in `focus`."""
    confirmed, sources = {*found.cited, *found.opposing}, found.sources
    limit = _limit(found.scores)
    bodies, done = [list[str]() for _ in found.context.documents], [0] * len(found.context.documents)
    for at, (passage, source) in enumerate(zip(found.context.sentences, sources, strict=True)):
        opacity = STRONGEST * abs(source.score) / limit
        opacity = max(opacity, PALEST_CONFIRMED) if at in confirmed else min(opacity, STRONGEST_ESTIMATE)
        gap = found.context.documents[passage.document].text[done[passage.document] : passage.start]
        number = f"<b>{at + 1}</b>" * (at in confirmed or (at == focus and source.effect is not None))
        bodies[passage.document].append(
            f'{escape(gap)}<span data-at="{at}"{" data-focus" * (at == focus)} '
            f'title="Sentence {at + 1}: {source.score:+z.2f}" '
            f'style="background:{score_colour(source.score, True, opacity)}">{number}'
            f"{escape(source.text)}</span>"
        )
        done[passage.document] = passage.stop
    is_named = len(bodies) > 1
    blocks = (
        f"<h4>{escape(document.name)}</h4>" * is_named + f'<div dir="auto">{"".join(body)}</div>'
        for document, body in zip(found.context.documents, bodies, strict=True)
    )
    return f'<div class="flow-documents" tabindex="0">{"".join(blocks)}</div>'


def cards_html(found: Sourcing, cards: Iterable[Card], focus: int | None = None) -> str:
    """If no sentence is cited, what the model does without any document comes first."""
    lead = f'<div class="flow-source"><p class="large">{escape(citations.summary(found))}</p></div>'
    return lead * (not found.cited) + "".join(_card_html(found, card, focus) for card in cards)


def _card_html(found: Sourcing, card: Card, focus: int | None) -> str:
    sources, effect = found.sources, found.effects.get(card.removed)
    most = LONGEST_QUOTE // min(3, len(card.sentences))
    quotes = "".join(
        f'<q dir="auto">{escape(citations.brief(sources[at].text, most))}</q>' for at in card.sentences
    )
    side = "for" if set(card.sentences) & set(found.cited) else ""
    side = "against" if effect and card.sentences[0] in found.opposing and not side else side
    side += " chosen" * (focus in card.sentences)
    return (
        f'<div class="flow-source {side}" data-at="{card.sentences[0]}">'
        f"<small>{escape(citations.place(found, card.sentences))}</small>{quotes}"
        f"<p>{escape(citations.card_effect(found, card))}</p></div>"
    )


def words_html(found: Sourcing, sentence: int) -> str:
    """One sentence, word by word, and what deleting its strongest words does."""
    words, source = found.words(sentence), found.sources[sentence]
    limit, shown, done = _limit(word.score for word in words), [], source.start
    for word in words:
        colour = score_colour(word.score, True, STRONGEST * abs(word.score) / limit)
        gap = " " * (word.start > done)
        shown.append(
            f'{gap}<span style="background:{colour}" title="{word.score:+z.2f}">{escape(word.text)}</span>'
        )
        done = word.stop
    tried = sorted(
        ((word.effect, word) for word in words if word.effect), key=lambda pair: -abs(found.fall(pair[0]))
    )
    said = [
        citations.change(found, effect, _word_name(word, words)) for effect, word in tried[:MOST_WORDS_NAMED]
    ]
    count = (
        f"{len(tried)} of its {len(words)} words and marks were deleted in reruns. The rest are estimates."
    )
    return (
        f'<div class="flow-source"><small>{escape(citations.place(found, (sentence,)))}</small>'
        f'<div class="words" dir="auto">{"".join(shown)}</div>'
        f"{''.join(f'<p>{escape(line)}</p>' for line in said)}"
        f"<small>{count * (len(tried) < len(words))}</small></div>"
    )


def by_document_html(found: Sourcing) -> str:
    """What deleting each document does. A sum of its sentences' scores could say otherwise."""
    tried = sorted(
        ((found.fall(one.effect), one.document, one.effect) for one in found.documents if one.effect),
        key=lambda entry: -entry[0],
    )
    limit, others = _limit(fall for fall, *_ in tried), len(found.documents) - len(tried)
    rows = ((citations.brief(name, 30), max(0, fall / limit), f"{fall:+z.1f}") for fall, name, _ in tried)
    said = "".join(f"<p>{escape(citations.change(found, effect, name))}</p>" for _, name, effect in tried)
    title = "<small>What each document adds to the log-probability, when the others are there</small>"
    untried = f"<small>{others} of the documents {'have' if others > 1 else 'has'} not been tested.</small>"
    return f'<div class="flow-source">{title}{markup.bars(rows)}{said}{untried * bool(others)}</div>'


def _word_name(word: Scored, words: Sequence[Scored]) -> str:
    same, noun = (
        [one for one in words if one.text == word.text],
        "word" if any(map(str.isalnum, word.text)) else "mark",
    )
    return f"the {noun} {quoted(word.text)}" + f" (#{same.index(word) + 1})" * (len(same) > 1)


def _limit(scores: Iterable[float]) -> float:
    return max([FULL_COLOUR * NOTICEABLE_LOG_ODDS, *map(abs, scores)])
