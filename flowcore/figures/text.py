"""The input as running text, coloured by score. This is HTML, and all of the user's text is escaped."""

from collections.abc import Collection, Sequence
from html import escape

import numpy as np

from flowcore.analysis.result import Result
from flowcore.core.tokens import Token, Unit, units
from flowcore.figures.scales import ScaledScores
from flowcore.figures.style import score_colour

# Fuller colour would leave the text unreadable in one of the two themes.
STRONGEST = 0.72
GAP = Unit(Token("…", "special"), ())


def coloured_text(
    result: Result,
    found: ScaledScores,
    removed: Collection[int] = (),
    most: int | None = None,
    around: ScaledScores | None = None,
) -> str:
    """The words of a result. The target is outlined, and a hidden mask keeps its place in the sentence.

    A text of well over `most` words is an excerpt around those that matter, by `found` or else `around`.
    """
    colours = {
        unit.positions: (score_colour(strength, found.signed, STRONGEST * abs(strength)), f"{value:z.4g}")
        for unit, strength, value in zip(found.units, found.strengths, found.values, strict=True)
    }
    tokens, targets = result.record.tokens, set(result.targets.tolist())
    shown = [unit for unit in found.units if unit.token.kind in ("text", "special")]
    content = result.record.content
    drawn = {position for unit in found.units for position in unit.positions}
    for position in targets - drawn:
        if result.settings.target is not None or "mask" in tokens[position].label.lower():
            shown.append(Unit(tokens[position], (position,)))
    marked = targets if len(targets) < len(content) or result.settings.target is not None else set()
    named = () if removed else found.outlined
    shown, note = excerpt(sorted(shown, key=lambda unit: unit.positions), around or found, most, marked)
    return running_text(shown, colours, marked, removed, named) + note


def plain_text(
    result: Result, found: ScaledScores | None = None, most: int | None = None, removed: Collection[int] = ()
) -> str:
    tokens = result.record.tokens
    shown = [
        unit
        for unit in units(tokens, specials=True)
        if unit.token.kind == "text" or "mask" in unit.token.label.lower()
    ]
    shown, note = excerpt(shown, found, most, {*result.targets.tolist()}) if found else (shown, "")
    return running_text(shown, {}, removed=removed) + note


def excerpt(
    shown: list[Unit], found: ScaledScores, most: int | None, wanted: Collection[int]
) -> tuple[list[Unit], str]:
    """The units around the strongest and the `wanted` ones, with a `GAP` between; and a note that says so."""
    if most is None or len(shown) <= 1.2 * most:
        return shown, ""
    size = {
        position: abs(value)
        for unit, value in zip(found.units, found.values, strict=True)
        for position in unit.positions
    }
    weights = [
        np.inf if set(unit.positions) & set(wanted) else size.get(unit.positions[0], 0) for unit in shown
    ]
    kept, reach = set[int](), max(2, most // 9)
    for at in np.argsort(np.negative(weights), kind="stable").tolist():
        more = kept | set(range(max(0, at - reach), min(len(shown), at + reach + 1)))
        if len(more) > most:
            break
        kept = more
    cut = [
        shown[at] if at in kept else GAP
        for at in range(len(shown))
        if at in kept or at == 0 or at - 1 in kept
    ]
    counts = (sum(any(map(str.isalnum, unit.token.text)) for unit in some) for some in (cut, shown))
    return cut, '<p class="flow-excerpt">An excerpt: {} of {} words</p>'.format(*counts)


def running_text(
    shown: Sequence[Unit],
    colours: dict[tuple[int, ...], tuple[str, str]],
    marked: Collection[int] = (),
    removed: Collection[int] = (),
    underlined: Collection[int] = (),
) -> str:
    named = len({unit.token.part for unit in shown if unit.token.kind == "text"}) > 1
    blocks: list[str] = []
    part = None
    for unit in shown:
        token = unit.token
        if unit is GAP:
            blocks[-1:] = ["".join(blocks[-1:]) + " …"]
            continue
        word = token.text.strip() or token.label
        gap = token.text[: len(token.text) - len(token.text.lstrip())]
        if token.text == " ":  # which some tokenizers split off the word after it
            word, gap = " ", ""
        elif not token.text.strip():
            word, gap = (token.label, "") if token.text else ("·", "")
        if not blocks or (named and token.kind == "text" and part not in (None, token.part)):
            blocks.append("")
            gap, part = "", None
        if named and token.kind == "text" and part is None:
            blocks[-1] = f'<span class="part">{escape(token.part)}</span>{blocks[-1]}'
            part = token.part
        flags = {
            "special": token.kind == "special",
            "marked": any(position in marked for position in unit.positions),
            "named": unit.positions[0] in underlined,
            "removed": unit.positions[0] in removed,
        }
        colour, score = colours.get(unit.positions, ("transparent", ""))
        blocks[-1] += (
            f'{gap}<span data-at="{",".join(map(str, unit.positions))}" style="background:{colour}" '
            f'class="{" ".join(name for name, on in flags.items() if on)}" '
            f'title="{escape(f"{token.label} {score}".strip())}">{escape(word)}</span>'
        )
    return "".join(f'<div class="flow-text" dir="auto">{block}</div>' for block in blocks)
