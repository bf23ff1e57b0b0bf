"""The lessons, in order."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from flowcore.analysis.result import Result
from flowcore.api import load
from flowcore.core.paths import ASSETS
from flowcore.learn import head, mixing, pipes, reading_maps, real, shortcut
from flowcore.learn.lesson import Lesson


class Chapter(NamedTuple):
    name: str
    headline: str
    term: str
    """Its glossary anchor."""
    build: Callable[[], Lesson]


@cache
def review() -> Result:
    return load(ASSETS / "review.flowcore")


@cache
def negation() -> Result:
    return load(ASSETS / "negation.flowcore")


COURSE = (
    Chapter("Attention", "One layer's attention can mislead", "attention", mixing.attention),
    Chapter(
        "The residual connection", "Every token also keeps itself", "residual-connection", mixing.residual
    ),
    Chapter("Rollout", "Rollout follows the mixing through the layers", "rollout", mixing.products),
    Chapter("Maximum flow", "How much can get through?", "flow", pipes.maximum_flow),
    Chapter("The minimum cut", "The bottleneck decides the flow", "minimum-cut", pipes.minimum_cut),
    Chapter("FlowPrune", "A shortcut, and when it fails", "flowprune", shortcut.flowprune),
    Chapter(
        "Evidence",
        "What flow misses, and what the model confirms",
        "evidence",
        lambda: real.saturation(review()),
    ),
    Chapter(
        "The flow map",
        "How evidence travels to the answer",
        "flow-map",
        lambda: reading_maps.lesson(negation()),
    ),
    Chapter(
        "Faithful or plausible",
        "Looking right is not being right",
        "faithfulness",
        lambda: real.faithfulness(review()),
    ),
    Chapter("Circuits", "Why does a head look there?", "circuit", head.circuit),
)
