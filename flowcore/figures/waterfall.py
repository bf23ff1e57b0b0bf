"""From the empty input to the answer, one part at a time. The scale is log-odds, labelled as chances."""

import math

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis.flowmap import FlowMap, whole_map
from flowcore.analysis.result import Result
from flowcore.errors import InputError
from flowcore.figures import findings, style
from flowcore.figures.flowmap import MapWording
from flowcore.figures.phrases import listed, number, percent, sentence
from flowcore.figures.style import GREY, plain, rgba, score_colour, shortened
from flowcore.record import Answer

MOST_STEPS, SLIGHTEST_STEP, MOST_TICKS = 6, 0.04, 4
# A part is named beside the strongest from this share of its score.
NOTABLE = 0.25


def waterfall(result: Result, height: int = 380) -> go.Figure:
    """The steps stand in reading order. Only the two ends are outputs of the model."""
    result = result.view(target=None)
    answer, measured = result.answer, result.attribution
    if answer is None or measured is None:
        raise InputError("A waterfall needs measured evidence, which this result lacks.")
    found = whole_map(result, "evidence")
    words, steps = MapWording(result, found), sorted(_strongest(found))
    names = [
        findings.emptied(result.record).lower(),
        *(words.label(at)[1] for at in steps),
        "everything else",
        "the whole input",
    ]
    amounts = np.array([*found.scores[steps], found.scores.sum() - found.scores[steps].sum()])
    if not np.delete(found.scores, steps).any():
        amounts, names = amounts[:-1], [*names[:-2], names[-1]]
    levels = (measured.baseline.output or 0) + np.append(0, amounts.cumsum())
    room = max(np.ptp(levels), 4 * answer.noticeable)
    low, high = levels.min() - 0.06 * room, levels.min() + 1.1 * room
    bars = go.Bar(
        base=levels[:-1],
        x=amounts,
        y=np.arange(1, len(levels)),
        orientation="h",
        width=0.68,
        marker_color=[score_colour(amount) for amount in amounts],
        hoverinfo="skip",
    )
    joins = go.Scatter(
        x=[x for level in levels for x in (level, level, None)],
        y=[y for row in range(len(levels)) for y in (row, row + 1, None)],
        mode="lines",
        line={"color": rgba(GREY), "width": 1},
        hoverinfo="skip",
    )
    ends = go.Scatter(
        x=levels[[0, -1]],
        y=[0, len(levels)],
        mode="markers+text",
        marker={"size": 16, "color": "rgb(95,103,118)"},
        text=[f" <b>{_value(one)}</b> " for one in (measured.baseline, answer)],
        textposition=["middle left" if at > low + 0.6 * room else "middle right" for at in levels[[0, -1]]],
        cliponaxis=False,
        hoverinfo="skip",
    )
    xaxis = {
        "range": [low, high],
        "zeroline": False,
        "title": {"text": plain(answer.heading)},
        "tickangle": 0,
    }
    if answer.is_probability:
        xaxis |= _chances(low, high) | {
            "title": {"text": shortened(f"Chance of {findings.subject(answer)}", 60)}
        }
    yaxis = {"range": [len(levels) + 0.5, -0.5], **style.ticks([shortened(name) for name in names])}
    return style.figure([joins, bars, ends], height, xaxis=xaxis, yaxis=yaxis)


def summary(result: Result) -> str:
    """The strongest parts on each side."""
    result = result.view(target=None)
    assert result.answer is not None and result.attribution is not None
    found = whole_map(result, "evidence")
    words, steps = MapWording(result, found), _strongest(found)
    if not steps or findings.nothing_matters(result.answer, result.attribution):
        return "No part of the input moves the answer much."
    notable = [at for at in steps if abs(found.scores[at]) >= NOTABLE * abs(found.scores[steps[0]])]
    clauses = list[str]()
    for sign in (1, -1):
        if names := [words.name(found.lanes[at]) for at in notable if sign * found.scores[at] > 0][:2]:
            what = (
                "the most against"
                if clauses and result.answer.is_probability
                else f"the most {words.carried(sign)}"
            )
            clauses.append(f"{what} comes from {listed(names)}")
    return sentence("; ".join(clauses))


def _strongest(found: FlowMap) -> list[int]:
    sizes = abs(found.scores[:-1])
    order = np.argsort(-sizes, kind="stable")[:MOST_STEPS]
    return order[sizes[order] > SLIGHTEST_STEP * sizes.sum()].tolist()


def _value(answer: Answer) -> str:
    return percent(answer.value) if answer.is_probability else number(answer.value)


def _chances(low: float, high: float) -> dict[str, list[object]]:
    """Ticks at 50%, at 90% and 10%, at 99% and 1%, and so on outwards."""
    ticks = {0.0: "50%"}
    for power in range(1, 30):
        at, places = math.log(10**power - 1), max(0, power - 2)
        rare = f"{100 / 10**power:.{places}f}%" if power < 7 else f"1 in 10<sup>{power}</sup>"
        ticks |= {-at: rare} | ({at: f"{100 - 100 / 10**power:.{places}f}%"} if power < 7 else {})
    if high - low < 5:
        ticks |= {math.log(3): "75%", -math.log(3): "25%"}
    order = sorted(ticks)
    seen = [at for at in order if low <= at <= high]
    every = -(-len(seen) // MOST_TICKS) or 1
    kept = [at for at in seen if (order.index(at) - order.index(0.0)) % every == 0]
    return {"tickvals": [*kept], "ticktext": [ticks[at] for at in kept]}
