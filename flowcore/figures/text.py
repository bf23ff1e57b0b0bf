"""The input as running text, coloured by score. This is HTML, and all of the user's text is escaped."""

from collections.abc import Collection, Sequence
from html import escape

from flowcore.analysis.result import Result
from flowcore.core.tokens import Unit, units
from flowcore.figures.scales import ScaledScores
from flowcore.figures.style import signed_colour

# Fuller colour would leave the text unreadable in one of the two themes.
STRONGEST = 0.72


def coloured_text(result: Result, found: ScaledScores, removed: Collection[int] = ()) -> str:
    """The words of a result. The target is outlined, and a hidden mask keeps its place in the sentence."""
    colours = {
        unit.positions: (signed_colour(strength, STRONGEST * abs(strength)), f"{value:z.4g}")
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
    return running_text(sorted(shown, key=lambda unit: unit.positions), colours, marked, removed, named)


def plain_text(result: Result) -> str:
    tokens = result.record.tokens
    shown = [
        unit
        for unit in units(tokens, specials=True)
        if unit.token.kind == "text" or "mask" in unit.token.label.lower()
    ]
    return running_text(shown, {})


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
