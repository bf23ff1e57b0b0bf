"""A citation in words. Every change that they state was measured. They are text: escape them to show them."""

import math
import textwrap
from typing import NamedTuple

from flowcore.analysis.sources import Effect, Removed, Scored, Sourcing
from flowcore.core.counting import counted
from flowcore.figures.phrases import listed, quoted
from flowcore.methods.citing.scoring import HALVING

LARGE_NUMBERS = (("trillion", 12), ("billion", 9), ("million", 6))
# Under this, a chance is spelled as "1 in 20,000". Of two that are both near it, only the ratio is given.
SMALLEST_PERCENT = 1e-4
MOST_LISTED = 3
SUPPLIED = (
    "This answer was supplied. It is explained as this model would score it, which need not be how its "
    "author came to it."
)
ROUTES = (
    "Each sentence is one lane. Evidence is sized by reruns, and its routes are estimated by one backward "
    "pass. Flow and rollout only follow attention, which favours the first sentences."
)
UNTRIED = "This sentence has not been deleted in a rerun, so its score is an estimate."


class Card(NamedTuple):
    """Some sentences, and what the model does without them."""

    sentences: tuple[int, ...]
    removed: Removed


def cards(found: Sourcing) -> list[Card]:
    against = [(at,) for at in found.opposing if at not in found.together]
    return [card(found, own) for own in (*found.cited_sets, *against)]


def card(found: Sourcing, sentences: tuple[int, ...]) -> Card:
    return Card(sentences, found.passages(sentences))


def quoted_runs(found: Sourcing, shown: list[Card]) -> list[Removed]:
    """The reruns whose own answers are quoted by these cards, the summary and the notes."""
    return (
        [one.removed for one in shown] + [found.context.wholes] * (not found.cited) + [()] * found.is_supplied
    )


def ask_instead(found: Sourcing) -> None:
    for removed in quoted_runs(found, cards(found)):
        found.answered(removed)


def subject(found: Sourcing) -> str:
    return "that answer" if found.explained == found.answer else quoted(brief(found.explained, 40))


def brief(text: str, most: int) -> str:
    text = " ".join(text.split())
    shortened = textwrap.shorten(text, most, placeholder="…")
    return shortened if len(shortened) > min(len(text), most) / 2 else text[: most - 1] + "…"


def headline(found: Sourcing) -> str:
    what, cited = subject(found).replace("that answer", "the answer"), found.cited
    if _is_unfounded(found):
        return f"The model finds little support for {what} in the documents"
    if not found.needs_documents:
        return f"The model did not need the documents for {what}"
    if not cited:
        return f"No single sentence decides {what}" if found.effort else f"An unchecked estimate for {what}"
    names = list(dict.fromkeys(found.sources[at].document for at in cited))
    where = f" in {listed(names)}" * (len(found.context.documents) > 1 and len(names) < MOST_LISTED)
    count = "one sentence" if len(cited) == 1 else f"{len(cited)} sentences"
    what = "part of the answer" if _unsourced(found) else what
    return f"{what[0].upper()}{what[1:]} rests on {count}{where}"


def _is_unfounded(found: Sourcing) -> bool:
    """Whether it comes neither from the documents nor from the model."""
    return (
        not (found.needs_documents or found.whole.is_written or found.baseline.is_written)
        and found.is_supplied
    )


def _unsourced(found: Sourcing) -> list[str]:
    return [
        quoted(brief(found.answer[start:stop], 60)) for start, stop, sources in found.claims if not sources
    ]


def summary(found: Sourcing) -> str:
    """The strongest measured finding."""
    if not found.cited:
        is_unmoved = _is_unfounded(found) and abs(found.fall(found.baseline)) < HALVING
        lead = "The model did not need the documents to score it, and would not write it. " * is_unmoved
        return lead + change(found, found.baseline, "the documents")
    first = cards(found)[0]
    backing = "These sentences back each other up. " * (len(first.sentences) > 1)
    return backing + change(found, found.effects[first.removed], numbered(first.sentences))


def numbered(sentences: tuple[int, ...]) -> str:
    return f"sentence{'s' * (len(sentences) > 1)} {listed([str(at + 1) for at in sentences])}"


def place(found: Sourcing, sentences: tuple[int, ...]) -> str:
    """Such as "Sentence 4 · report.pdf, page 2"."""
    sources = found.sources
    named = dict.fromkeys(where(found, sources[at]) for at in sentences)
    return " · ".join(filter(None, [numbered(sentences).capitalize(), *named]))


def where(found: Sourcing, source: Scored) -> str:
    name = source.document * (len(found.context.documents) > 1)
    return ", ".join(filter(None, [name, f"page {source.page}" * bool(source.page)]))


def card_effect(found: Sourcing, one: Card) -> str:
    if (effect := found.effects.get(one.removed)) is None:
        return UNTRIED
    return change(found, effect, "this sentence" if len(one.sentences) == 1 else "all of these sentences")


def change(found: Sourcing, effect: Effect, removed: str) -> str:
    """Such as: Without this sentence, that answer falls from 71% to 0.2%, and the model says … instead."""
    fall, before, after = found.fall(effect), chance(found.whole), chance(effect)
    if max(found.whole.probability, effect.probability) < 10 * SMALLEST_PERCENT:
        ratio = f"becomes {_large(abs(fall))} times {'less' if fall > 0 else 'more'} likely"
        moves = ratio if abs(fall) >= HALVING else "stays about as likely"
    else:
        moves = f"{'falls' if fall > 0 else 'rises'} from {before} to {after}"
        moves = f"stays at {before}" if before == after else moves
    says = ""
    if effect.is_written:
        says = f", and the model {'still says' if found.whole.is_written else 'then says'} it"
    elif effect.instead is not None and (found.whole.is_written or abs(fall) >= HALVING):
        says = (
            f", and the model {f'says {quoted(effect.instead)}' if effect.instead else 'stops there'} instead"
        )
    return f"Without {removed}, {subject(found)} {moves}{says}."


def chance(effect: Effect) -> str:
    """Never a false 0% or 100%."""
    share = 100 * effect.probability
    if effect.probability < SMALLEST_PERCENT:
        odds = _large(-effect.log_probability)
        return f"under 1 in {odds.removeprefix('over ')}" if odds.startswith("over") else f"1 in {odds}"
    if share > 99:
        return "over 99.9%" if share > 99.9 else f"{share:.1f}%"
    return f"{float(f'{share:.2g}'):g}%"


def _large(log: float) -> str:
    """The number e^log, to two digits."""
    if log >= 12 * math.log(10):
        return "over a trillion"
    value = float(f"{math.exp(log):.2g}")
    named = (f"{value / 10**power:g} {name}" for name, power in LARGE_NUMBERS if value >= 10**power)
    return next(named, f"{value:,g}")


def notes(found: Sourcing) -> list[str]:
    own = found.whole.instead
    supplied = SUPPLIED + (f" By itself, the model writes {quoted(own)}" if own else "")
    unsourced = f"No source was found for {listed(_unsourced(found))}"
    return [unsourced] * bool(_unsourced(found)) + [supplied] * found.is_supplied + list(found.notes)


def key(found: Sourcing) -> str:
    after = ", once the answer's earlier words are written" * (found.tokens.start > 0)
    return f"Chances are for exactly those words{after}, so a long answer has a small one."


def balance(found: Sourcing) -> str:
    return (
        f"With no documents, the log-probability is {found.baseline.log_probability:z.2f}. The scores add "
        f"{found.scores.sum():+z.2f}, which makes {found.whole.log_probability:z.2f}."
    )


def provenance(found: Sourcing) -> str:
    size = f"{found.prompt_tokens:,} tokens, {counted(len(found.scores), 'sentence')}"
    reruns = f"one pass and {counted(len(found.effects) - 1, 'rerun')}"
    return f"{found.origin} · {size} · {reruns}"
