"""Lessons on a saved result from a real model: why flow saturates, and faithful against plausible."""

import shlex

import numpy as np
import plotly.graph_objects as go

from flowcore.analysis.result import Result
from flowcore.errors import InputError
from flowcore.figures import captions, checks, style, text, verdicts
from flowcore.figures.scales import scaled
from flowcore.learn import drawing
from flowcore.learn.lesson import Lesson, Option, Puzzle, Scene

RIVALS = ("attention", "evidence", "flow")
# Methods within a point of probability of each other are not told apart.
CLOSE = 0.01


def command(result: Result, options: str = "--trust --save assets/review.flowcore") -> str:
    words = "".join(result.record.tokens[position].text for position in result.record.content).strip()
    quoted = shlex.quote(words) if set(words) & set('"$`\\!') else f'"{words}"'
    return f"flowcore explain {result.record.model} --text {quoted} {options}"


def _coloured(result: Result, *methods: str) -> tuple[tuple[str, str], ...]:
    return tuple(
        (result.method(method).label, text.coloured_text(result, scaled(result, method)))
        for method in methods
    )


def saturation(result: Result) -> Lesson:
    content, flows = result.record.content, result.flows()
    words, values = [result.tokens[position] for position in content], flows.values[content]
    ends = np.minimum(flows.leaving, flows.entering)[content]
    decided, inner = int(np.isclose(values, ends).sum()), result.record.layers - 2
    found = f"For {decided} of {len(words)} tokens, flow equals what the two ends allow."
    third = min(2, 3 * decided // len(words))
    guesses = (
        ("Few or none", "You might expect the middle to matter, but it has many pipes side by side."),
        ("About half", "That would need the middle to be about as narrow as one token's way in or out."),
        ("Most or all", "That is usual, but on this input the middle layers do hold flow back."),
    )
    limits = drawing.columns(words, values, "Attention flow")
    marker = {"symbol": "diamond", "size": 12, "color": style.rgba(style.ORANGE)}
    limits.add_trace(go.Scatter(y=ends, mode="markers", marker=marker, name="What the two ends allow"))
    limits.update_layout(showlegend=True, legend=style.TOP_LEGEND)
    puzzle = Puzzle(
        Scene(
            f"A sentiment model with {result.record.layers} layers read this review. "
            f"{captions.headline(result)}. Flow from a token cannot exceed the pipes that leave it in the "
            "first layer, nor those that enter the output in the last.",
            texts=(("The review", text.plain_text(result)),),
        ),
        f"For how many tokens do those two ends alone give the flow, as if the {inner} layers between "
        "were not there?",
        tuple(
            Option(label, index == third, found if index == third else f"{why} {found}")
            for index, (label, why) in enumerate(guesses)
        ),
        (
            Scene(
                "Where a bar reaches its diamond, the flow is saturated: an end is the bottleneck.", limits
            ),
            Scene(
                "Evidence asks the model itself. It reruns the model with words removed, and gives each word "
                "its share of the answer: for it (blue) or against it (orange). "
                + captions.balance(result, "evidence"),
                drawing.columns(words, result.scores("evidence")[content], "Evidence, in log-odds"),
            ),
            Scene(captions.drivers(result, "evidence"), texts=_coloured(result, "flow", "evidence")),
        ),
    )
    return Lesson(
        "In a real model every token has a pipe to every other, in every layer. Where is the bottleneck?",
        (puzzle,),
        "Attention flow tends to measure the two ends, and does not know which answer you ask about. "
        "Evidence is measured for one answer, by removing words and asking the model again.",
        command(result),
    )


def faithfulness(result: Result) -> Lesson:
    trust = result.checked
    if trust is None:
        raise InputError(f"The saved example has no trust check; make it again with: {command(result)}")
    losses = {method: check.comprehensiveness for method, check in trust.checks.items()}
    best = max(RIVALS, key=losses.__getitem__)
    blind_spots = {
        "attention": "One layer's weights point at positions, which hold mixtures by then.",
        "flow": "It measures bottlenecks, whatever the answer is.",
        "evidence": "It gives each word one number, though words can depend on each other.",
    }

    def points(method: str) -> str:
        return verdicts.loss(trust, losses[method])

    def option(method: str) -> Option:
        cost = f"Removing its top words costs the answer {points(method)} points of probability on average"
        if losses[method] >= losses[best] - CLOSE:
            return Option(trust.titles[method], True, f"{cost}, against {points('random')} for random words.")
        rival = f"against {points(best)} for {trust.titles[best].lower()}"
        return Option(trust.titles[method], False, f"{cost}, {rival}. {blind_spots[method]}")

    ranking = sorted(losses, key=losses.__getitem__, reverse=True)
    puzzle = Puzzle(
        Scene(
            f"{captions.headline(result)}. Stronger colour ranks higher; orange counts against the answer.",
            texts=_coloured(result, *RIVALS),
        ),
        "Delete each method's top words and ask the model again. Whose words will it miss most?",
        tuple(map(option, RIVALS)),
        (
            Scene(
                "The model was rerun on each shortened review. On the left, a faithful method's line falls "
                "sooner than the random one. With every word gone, the lines meet again.",
                checks.trust_curves(trust, best, (*RIVALS, "random"), drawing.HEIGHT),
            ),
            Scene(
                "Every method that was tested. This is one sentence, and another may rank them differently.",
                table=(
                    ("Method", "Points lost without its top words"),
                    *((trust.titles[method], points(method)) for method in ranking),
                ),
            ),
        ),
    )
    return Lesson(
        "A plausible explanation looks right to you. A faithful one matches what the model really relies on.",
        (puzzle,),
        "Looks cannot show that an explanation is faithful. Change the input, measure the answer, "
        "and compare with chance.",
    )
