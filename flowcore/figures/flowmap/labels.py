"""The words on a map: its lanes, layers, answer, legend and callouts. They are escaped for Plotly."""

import textwrap
from typing import Any

import numpy as np

from flowcore.analysis.lanes import REST
from flowcore.core.tokens import visible
from flowcore.figures import phrases, style
from flowcore.figures.flowmap.geometry import ROW, MapGeometry
from flowcore.figures.flowmap.wording import MapWording
from flowcore.figures.style import BLUE, GREY, ORANGE, RED, VIOLET, plain, rgba, shortened

BRIEF_LABELS = {"the answer forms here": "the answer", "everything else": "the rest"}
# An answer of several words fills each of its lines, so it is set smaller than a label.
RUNNING_TEXT = 0.8
MUTED = rgba(GREY)
LAYER_KEYS = {
    "ED": "E encoder,<br>D decoder",
    "AB": "A first text,<br>B second",
    "PT": "P photo,<br>T text",
}


def lane_label(words: MapWording, shape: MapGeometry, at: int, brief: bool) -> str:
    found, (before, own) = words.found, words.label(at)
    if found.lanes[at].token == REST and not shape.is_quiet_to_scale:
        own = "nearly all of it" if words.quiet_share.startswith("over") else f"the other {words.quiet_share}"
    own = (
        shortened(BRIEF_LABELS.get(own, own), 16)
        if brief
        else shortened(own, 34 if words.result.record.is_of_sentences else 24)
    )
    if found.lanes[at].token.kind == "special" and not any(band.lanes[0] == at for band in found.bands):
        return f'<span style="color:{MUTED}"><i>{own}</i></span>'
    lead = f'<span style="color:{MUTED}">{plain(before)}</span> ' * bool(before and not brief)
    return f"{lead}{own}" if shape.is_empty[at] else f"{lead}<b>{own}</b>"


def layer_ticks(words: MapWording, shape: MapGeometry, apart: float) -> tuple[list[float], list[str]]:
    """The widest layers whose numbers stay `apart`."""
    middles, kept = (shape.xs[1:] + shape.xs[:-1]) / 2, list[int]()
    for at in np.argsort(-np.diff(shape.xs).round(6), kind="stable").tolist():
        is_new = words.tick(at) not in map(words.tick, kept)  # a decoder's layer attends twice
        if is_new and all(
            abs(middles[at] - middles[other]) > apart * (1 + len(words.tick(at))) for other in kept
        ):
            kept.append(at)
    return middles[kept].tolist(), [plain(words.tick(at)) for at in kept]


def answer_label(words: MapWording, characters: int) -> str:
    answer = words.result.answer
    name, value = words.goal, ""
    if words.result.record.is_of_sentences and words.result.settings.target is None:
        name = words.result.tokens[-1]
    elif answer and words.result.settings.target is None:
        name = visible(answer.label) if answer.is_probability else answer.heading
        value = phrases.percent(answer.value) if answer.is_probability else phrases.number(answer.value)
        value += f" against {visible(answer.against)}" if answer.against is not None else ""
    # A word that is only a little too long stays whole, in smaller type.
    longest = max(map(len, name.split()), default=0)
    width = longest if characters < longest <= 1.6 * characters else characters
    size = characters / width * (RUNNING_TEXT if words.result.record.is_of_sentences else 1)
    look = f' style="font-size:{size:.0%}"' * (size < 1)
    wrapped = textwrap.wrap(name, width, max_lines=4, placeholder="…")
    lines = [f"<b{look}>{plain(line)}</b>" for line in wrapped]
    return "<br>".join([*lines, *map(plain, textwrap.wrap(value, characters + 1))])


def legend(words: MapWording, brief: bool) -> str:
    found, answer = words.found, words.result.answer
    sides = ("for", "against") if brief else ("for the answer", "against it")
    if answer and not (answer.is_probability or words.result.record.is_of_sentences):
        sides = ("raises", "lowers") if brief else (f"raises {phrases.answer_name(answer)}", "lowers it")
    keys = [("■", rgba(BLUE), sides[0]), ("■", rgba(ORANGE), sides[1])]
    if words.method.reads_attention:
        keys = [("■", rgba(VIOLET), words.method.label.lower() + ", whatever the answer" * (not brief))]
    keys += [("▨", MUTED, "untraced")] * any(not band.is_traced for band in found.bands)
    keys += [("✖", MUTED, "cancelled" + " out" * (not brief))] * any(
        band.cancelled is not None for band in found.bands
    )
    is_cut = any(band.cut is not None and band.cut < len(found.spans) for band in found.bands)
    keys += [("◆", rgba(RED), "minimum cut")] * is_cut
    return "   ".join(
        f'<span style="color:{colour}">{mark}</span> {plain(name)}' for mark, colour, name in keys
    )


def notes(words: MapWording, shape: MapGeometry, size: int) -> list[dict[str, Any]]:
    letters = {words.tick(at)[0] for at in range(len(words.found.spans))}
    small, domain = {"font": {"size": size - 1}}, {"xref": "x domain", "yref": "y domain"}
    name = next((key for pair, key in LAYER_KEYS.items() if letters & set(pair)), "Layer")
    return [
        style.note(
            answer_label(words, 11),
            1,
            1 - shape.answer_height / shape.height,
            "left middle",
            xshift=4,
            align="left",
            font={"size": size + 4},
        )
        | domain,
        style.note(legend(words, brief=False), 1, 1, "right bottom", xshift=60, yshift=2, **small) | domain,
        style.note(name, 0, 0, "right top", yshift=-1, font={"size": size - 1 - 3 * (name != "Layer")})
        | domain,
    ]


def callouts(words: MapWording, shape: MapGeometry, size: int) -> list[dict[str, Any]]:
    """The main hand-over, and why a wide band has none."""
    found, marks = words.found, []
    look = {
        "showarrow": False,
        "bgcolor": "rgba(20,24,32,0.72)",
        "font": {"size": size - 3, "color": "white"},
    }
    if found.source is None and not words.method.reads_attention and (main := found.main_handover):
        x, y = shape.departure(found.handovers()[main][0], main[0])
        # On the side that the band has left empty, so that it hides nothing.
        away = {
            "ax": -60 if x > 0.25 else 60,
            "ay": 34 * np.sign(main[2] - main[1]) * (1 if x > 0.25 else -1),
        }
        arrow = {"showarrow": True, "arrowhead": 6, "arrowwidth": 1.5, "arrowcolor": "rgb(70,76,90)"}
        marks.append(look | arrow | away | {"x": x, "y": y, "text": "main hand-over"})
    for number, band in enumerate(found.bands):
        if not band.is_traced and shape.widths[number] > ROW and words.is_read(band):
            y = shape.tops[number, 0] + shape.widths[number] / 2
            marks.append(look | {"x": 0.6, "y": y, "text": "no route to trace: the answer is read here"})
    return marks
