"""Measured evidence in words. Whatever a sentence names was removed in a rerun, whose result it gives."""

from collections import Counter
from collections.abc import Sequence

from flowcore.core.tokens import Token, units
from flowcore.figures.phrases import answer_name, change, listed, number, percent, quoted, region
from flowcore.methods.ablation.attribution import Attribution, Removal
from flowcore.methods.ablation.checking import matters
from flowcore.record import Answer, Record

QUICK = "These scores are a quick estimate, not yet checked against the model."
MOST_LISTED = 4
NOUNS = {"text": "word", "patch": "region", "span": "span"}
MARKS = {",": "comma", ".": "full stop", "?": "question mark", "!": "exclamation mark", ":": "colon"}
ORDINALS = ("first", "second", "third", "fourth", "fifth")


def summary(record: Record, attribution: Attribution) -> str:
    answer, finding = record.answer, attribution.finding
    assert answer is not None
    if not len(record.content):
        return "The input has no words of its own, so there is no evidence to measure."
    if finding is None:
        return QUICK
    named, [first, *others] = subject(answer), finding.alone

    def without(removal: Removal) -> str:
        return f"Without {removed_name(record, attribution, removal)}"

    if finding.decisive:
        more = "".join(
            f" {without(other)}, it {_moves(answer, other.answer, start=False)}." for other in others
        )
        is_apart = bool(record.quoted) and first.positions[0] not in record.quoted
        apart = "Not only the answer's own words matter. " * is_apart
        return f"{apart}{without(first)}, {named} {_moves(answer, first.answer)}.{more}"
    if nothing_matters(answer, attribution):
        effect = _moves(answer, attribution.baseline)
        return f"Nothing here matters much. {emptied(record)}, {named} {effect}."
    kinds = {record.tokens[position].kind for position in record.content}
    noun = NOUNS[kinds.pop()] if len(kinds) == 1 else "part"
    single = f"single {noun}" + " that was tried" * (not finding.exhaustive)
    if together := finding.together:
        backed = f"No {single} decides it: the reasons back each other up."
        names, effect = removed_name(record, attribution, together), _moves(answer, together.answer)
        if answer.is_probability and together.answer.rejected == answer.rejected:
            return f"{backed} Even without {names}, {named} only {effect}."
        return f"{backed} Without {names}, {named} {effect}. No smaller set was found to do that."
    leans = answer.is_probability and attribution.baseline.rejected == answer.rejected
    blank = f": with no input at all, it gets {percent(attribution.baseline.value)}" * leans
    effect = _moves(answer, first.answer)
    return f"{without(first)}, {named} {effect}. No removal that was tried changes the answer{blank}."


def emptied(record: Record) -> str:
    """What the baseline is."""
    return "Against an empty text" if record.apart and record.picture is None else "With no input"


def nothing_matters(answer: Answer, attribution: Attribution) -> bool:
    return bool(abs(attribution.scores).sum() < 2 * answer.noticeable)


def balance(record: Record, attribution: Attribution) -> str:
    """How the scores add up to the answer."""
    answer = record.answer
    assert answer is not None
    total, digits = attribution.scores.sum(), 4 if answer.is_probability else 5

    def amount(one: Answer) -> str:
        if one.is_probability:
            return f"{percent(one.value)} (log-odds {one.output:z.2f})"
        return number(one.value, digits)

    added = f"{total:+z.2f}" if answer.is_probability else "+" * bool(total >= 0) + number(total)
    start = f"{subject(answer)} {'gets' if answer.is_probability else 'is'}"
    blank, whole = amount(attribution.baseline), amount(answer)
    return f"{emptied(record)}, {start} {blank}. The scores add {added}, which makes {whole}."


def against_controls(answer: Answer, cut: Answer, controls: Sequence[Answer]) -> str:
    """How a cut compares with random ones, which are in rising order."""
    *_, low, high = change(answer, cut, controls[0], controls[-1])
    span = low if low == high else f"{low} to {high}"
    found = f"{len(controls)} random cuts of the same size, into the same tokens, give {span}."
    own, *others = (abs((one.output or 0) - (answer.output or 0)) for one in (cut, *controls))
    if own < answer.noticeable:
        return f"{found} This cut changes little, so the model does not depend on it alone."
    if own <= max(others):
        return f"{found} This cut moves the answer no further than some of those."
    holds = " The answer still holds, since other routes remain." * (
        answer.is_probability and not matters(answer, cut)
    )
    return f"{found} This cut moves the answer further than any of those.{holds}"


def outlined(record: Record, attribution: Attribution) -> tuple[int, ...]:
    """The tokens that `summary` is mainly about, where it cannot list them all."""
    finding = attribution.finding
    if (
        finding is None
        or record.answer is None
        or (not finding.decisive and nothing_matters(record.answer, attribution))
    ):
        return ()
    positions = (finding.together or finding.alone[0]).positions
    has_patches = any(record.tokens[position].kind == "patch" for position in positions)
    return positions if has_patches or len(_removed_units(record, positions)) > MOST_LISTED else ()


def removed_name(record: Record, attribution: Attribution, removal: Removal) -> str:
    chosen = _removed_units(record, removal.positions)
    patches = [position for position, token in chosen if token.kind == "patch"]
    others = [(position, token) for position, token in chosen if token.kind != "patch"]
    names = []
    if patches:
        share = len(patches) / sum(token.kind == "patch" for token in record.tokens)
        scores = attribution.scores[patches]
        where = region([record.tokens[position] for position in patches], abs(scores))
        which = "highest" if scores.sum() > 0 else "lowest"
        names.append(f"the {which}-scoring {share:.0%} of the picture (chiefly at the {where})")
    masked = record.tags[record.step].positions if record.tags else ()

    def name(position: int, token: Token) -> str:
        return part_name(record, position, token) + " (masked)" * (position in masked)

    if len(others) > MOST_LISTED:
        noun = NOUNS[others[0][1].kind]
        others.sort(key=lambda entry: -abs(attribution.scores[entry[0]]))
        named = [name(*entry) for entry in others[: 3 if noun == "word" else 1]]
        return listed([*names, *named, f"{len(others) - len(named)} more {noun}s"])
    return listed([*names, *(name(*entry) for entry in others)])


def _removed_units(record: Record, positions: tuple[int, ...]) -> list[tuple[int, Token]]:
    removed = set(positions)
    return [(unit.positions[0], unit.token) for unit in units(record.tokens) if removed & set(unit.positions)]


def part_name(record: Record, position: int, token: Token) -> str:
    if token.kind == "span":
        return f"the history from {token.label}"
    if record.is_of_sentences:
        return token.label
    if token.label in MARKS and (before := [u.token for u in units(record.tokens[:position])][-1:]):
        return f"the {MARKS[token.label]} after {quoted(before[0].label)}"
    # A repeated word says which of its occurrences it is.
    same = Counter(
        unit.positions[0] <= position for unit in units(record.tokens) if unit.token.label == token.label
    )
    if same.total() == 1:
        return quoted(token.label)
    if record.apart and same.total() == 2 and _is_on_both_sides(record, token):
        return f"{quoted(token.label)} in the {'first' if same[True] == 1 else 'second'} text"
    nth = same[True]
    return (
        f"the {ORDINALS[nth - 1]} {quoted(token.label)}"
        if nth <= len(ORDINALS)
        else f"{quoted(token.label)} #{nth}"
    )


def _is_on_both_sides(record: Record, token: Token) -> bool:
    return len({unit.token.part for unit in units(record.tokens) if unit.token.label == token.label}) > 1


def subject(answer: Answer) -> str:
    is_class = (
        answer.is_probability and answer.against is None and answer.heading.startswith(("Prediction", "Tag"))
    )
    return answer.label if is_class and answer.label.isupper() else answer_name(answer)


def _moves(before: Answer, after: Answer, start: bool = True) -> str:
    old, new = change(before, after)
    if old == new:
        return f"stays at {old}"
    verb = "falls" if (after.output or 0) < (before.output or 0) else "rises"
    return f"{verb} from {old} to {new}" if start else f"{verb} to {new}"
