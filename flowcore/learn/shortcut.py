"""The lesson on FlowPrune: its steps on a network where it is exact, then on one where it is wrong."""

import numpy as np

from flowcore.core.counting import counted
from flowcore.engine.network import Network
from flowcore.engine.pair import max_flow
from flowcore.engine.prune import bridge, choose_layers, drop_weak_edges, layer_votes
from flowcore.figures.captions import listed
from flowcore.figures.style import BLUE, GREEN, ORANGE
from flowcore.learn import drawing
from flowcore.learn.drawing import Colour, Edge
from flowcore.learn.lesson import Lesson, Option, Puzzle, Scene, amount

TOKENS = ("A{row}", "B{row}")
SOURCE, TARGET = 0, 1
THRESHOLD, BUDGET = 0.02, 4
EASY = (
    ((6, 2), (5, 6)),
    ((2, 2), (1, 2)),
    ((6, 0.1), (5, 6)),
    ((6, 5), (0.1, 6)),
    ((5, 2), (4, 5)),
    ((6, 8), (8, 6)),
)
# One middling pipe is a narrow layer, yet every path has a weaker edge elsewhere and votes for that.
HARD = (*EASY[:4], ((4, 0), (0, 0)), EASY[5])


def _layers(net: Network, layers: list[int], colour: Colour) -> dict[Edge, Colour]:
    return {edge: colour for edge in drawing.edges_of(net.capacity > 0) if edge[0] in layers}


def _puzzle(net: Network, caption: str) -> Puzzle:
    thinned = drop_weak_edges(net, THRESHOLD)
    votes = layer_votes(thinned)
    kept = choose_layers(votes, BUDGET)
    short = bridge(thinned, kept)
    exact, estimate = max_flow(net, SOURCE, TARGET), max_flow(short, SOURCE, TARGET).value
    narrowest = int(exact.cut_by_layer.argmax())
    outcome = int(np.sign(round(estimate - exact.value, 9)))
    fate = f"The bottleneck, layer {narrowest + 1}, is {'kept' if narrowest in kept else 'bridged over'}"
    result = f"{fate}, and FlowPrune gives {amount(estimate)}."
    reasons = {
        -1: "Only dropping pipes can lower a flow, and the dropped ones were not needed here.",
        0: "It is exact only if the bottleneck survives, and votes count narrow pipes, not narrow layers.",
        1: "A bridge raises the flow only when it replaces the bottleneck.",
    }
    options = tuple(
        Option(label, sign == outcome, result if sign == outcome else f"{reasons[sign]} {result}")
        for sign, label in ((-1, "Less"), (0, "The same"), (1, "More"))
    )
    weak = drawing.edges_of(net.capacity > thinned.capacity)
    tally = [counted(count, "vote") for count in votes.tolist()]
    bridges = [index for index, (first, stop) in enumerate(short.spans) if stop - first > 1]
    cut = dict.fromkeys(drawing.cut_edges(exact), ORANGE)
    steps = (
        Scene(
            f"Drop the weakest pipes: the {len(weak)} orange ones, under {amount(THRESHOLD * net.scale)}. "
            "This can only lower a flow.",
            drawing.network(net, TOKENS, dict.fromkeys(weak, ORANGE)),
        ),
        Scene(
            f"Walk {votes.sum()} random paths across. Each votes for the layer of its narrowest pipe.",
            drawing.network(thinned, TOKENS, notes=tally),
        ),
        Scene(
            f"Keep the first and last layers, and as many votes as fit in {BUDGET} places: layers "
            f"{listed([str(layer + 1) for layer in kept])} (blue). A bridge takes a place too.",
            drawing.network(thinned, TOKENS, _layers(thinned, list(kept), BLUE), notes=tally),
        ),
        Scene(
            "Bridge the rest (green): join whatever those layers connected, with pipes too wide to matter. "
            f"This can only raise a flow. It is now {amount(estimate)}.",
            drawing.network(short, TOKENS, _layers(short, bridges, GREEN)),
        ),
        Scene(
            f"The true minimum cut (orange) is {amount(exact.value)}. {result} "
            + ("It is wrong here." if outcome else "It is exact here."),
            drawing.network(net, TOKENS, cut),
        ),
    )
    ends = f"{TOKENS[SOURCE].format(row=0)} to {TOKENS[TARGET].format(row=net.layers)}"
    return Puzzle(
        Scene(caption, drawing.network(net, TOKENS)),
        f"The exact flow from {ends} is {amount(exact.value)}. What will FlowPrune find with {BUDGET} layers "
        f"in place of {net.layers}?",
        options,
        steps,
    )


def flowprune() -> Lesson:
    rule = "FlowPrune keeps the layers where paths tend to meet their narrowest pipe, and skips the others."
    return Lesson(
        "If only the bottleneck decides a flow, most layers can be skipped. FlowPrune guesses which.",
        (
            _puzzle(Network(np.array(EASY)), rule),
            _puzzle(Network(np.array(HARD)), "The same network, except that one layer is now a single pipe."),
        ),
        "Bridging saves work, but it overestimates when it hides the bottleneck. The app marks such flows "
        "as approximate.",
    )
