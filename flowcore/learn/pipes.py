"""Lessons on a network of pipes: maximum flow and the minimum cut."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from flowcore.engine.network import Network
from flowcore.engine.pair import max_flow
from flowcore.engine.steps import Step, augmenting_paths
from flowcore.errors import InputError
from flowcore.figures.style import BLUE, GREEN, ORANGE
from flowcore.learn import drawing
from flowcore.learn.drawing import Colour, Edge
from flowcore.learn.lesson import Lesson, Puzzle, Scene, amount, numeric_options

TOKENS = ("A{row}", "B{row}", "C{row}")
SOURCE, TARGET, LAYERS = 0, 2, 3
WIDEST, WIDENING = 99, 3
EDGES: tuple[Edge, ...] = (
    *((0, query, SOURCE) for query in range(3)),
    *((1, query, key) for key in range(3) for query in range(3)),
    *((2, TARGET, key) for key in range(3)),
)
# The widest path blocks two others, so the second step must take flow back. The minimum cut is unique.
CAPACITIES = (5, 4, 3, 3, 5, 0, 0, 4, 0, 0, 0, 1, 4, 5, 2)


def node_name(row: int, token: int) -> str:
    return TOKENS[token].format(row=row)


def edge_name(edge: Edge) -> str:
    layer, query, key = edge
    return f"{node_name(layer, key)} → {node_name(layer + 1, query)}"


START, END = node_name(0, SOURCE), node_name(LAYERS, TARGET)


def parse_capacity(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = np.nan
    if not 0 <= value <= WIDEST:
        raise InputError(f"A capacity is a number from 0 to {WIDEST}, such as 4 or 2.5; 0 removes the pipe.")
    return round(value, 2)


def parse_capacities(text: str) -> list[float]:
    """One capacity for each of `EDGES`, with spaces between."""
    values = [parse_capacity(part) for part in text.split()]
    if len(values) != len(EDGES):
        raise InputError(f"This network needs {len(EDGES)} capacities, not {len(values)}.")
    return values


def pipe_network(capacities: Sequence[float] = CAPACITIES) -> Network:
    capacity = np.zeros((LAYERS, len(TOKENS), len(TOKENS)))
    capacity[tuple(np.transpose(EDGES))] = capacities
    return Network(capacity)


def _moves(step: Step) -> dict[Edge, Colour]:
    return {
        (row, ahead, token) if next_row > row else (next_row, token, ahead): BLUE
        if next_row > row
        else ORANGE
        for (row, token), (next_row, ahead) in pairwise(step.path)
    }


def _step_caption(step: Step, total: float) -> str:
    path = " → ".join(node_name(*node) for node in step.path)
    undone = [edge_name(edge) for edge, colour in _moves(step).items() if colour == ORANGE]
    how = (
        f"Going backwards takes flow back from {' and '.join(undone)} (orange), to send it another way."
        if undone
        else "Its tightest pipe is now full; a label reads flow/capacity."
    )
    return f"Send {amount(step.amount)} along {path}. {how} Total: {amount(total)}."


def maximum_flow(capacities: Sequence[float] = CAPACITIES) -> Lesson:
    net = pipe_network(capacities)
    value, steps = max_flow(net, SOURCE, TARGET).value, list(augmenting_paths(net, SOURCE, TARGET))
    totals = np.cumsum([step.amount for step in steps])
    stuck = "No path joins the two ends, so nothing gets through."
    guesses = [(value, "Step through the paths to see how it all fits." if steps else stuck)]
    if steps:
        guesses.append(
            (steps[0].amount, "That is the best single path. Flow can split and use several at once.")
        )
    for layer, end in ((0, f"leave {START}"), (-1, f"enter {END}")):
        why = f"That much could {end}, but narrower pipes elsewhere cannot carry it all."
        guesses.append((net.capacity[layer].sum(), why))
    guesses.append(
        (net.capacity.sum(), "That adds up every pipe, but the same flow has to cross each layer.")
    )
    options = numeric_options(value, guesses[:-1])
    if len(options) < 2:
        options = numeric_options(value, [*guesses, (value + 1, f"That is more than can leave {START}.")])
    scenes = [
        Scene(_step_caption(step, total), drawing.network(net, TOKENS, _moves(step), step.flow))
        for step, total in zip(steps, totals, strict=True)
    ]
    last = steps[-1].flow if steps else np.zeros_like(net.capacity)
    scenes.append(
        Scene(
            f"No path has room left, even by taking flow back. The maximum flow is {amount(value)}.",
            drawing.network(net, TOKENS, dict.fromkeys(drawing.edges_of(last > 0), BLUE), last),
        )
    )
    puzzle = Puzzle(
        Scene(
            "Tokens A, B and C, layer by layer. A number is a pipe's capacity: the most that it can carry. "
            "Whatever enters a junction must leave it.",
            drawing.network(net, TOKENS),
        ),
        f"How much can flow from {START} to {END} at once?",
        options,
        tuple(scenes),
    )
    return Lesson(
        "Attention flow treats each weight as the width of a pipe, and asks how much can get through.",
        (puzzle,),
        "Keep adding a path with room left (an augmenting path) until there is none. The total is always "
        "the same, though the routes may differ.",
    )


def _cut(net: Network) -> tuple[float, list[Edge]]:
    found = max_flow(net, SOURCE, TARGET)
    return found.value, drawing.cut_edges(found)


def _cut_sum(net: Network, cut: Sequence[Edge]) -> str:
    widths = [net.capacity[edge] for edge in cut]
    return f"{' + '.join(map(amount, widths))} = {amount(sum(widths))}"


def _widening(net: Network, edge: Edge) -> Puzzle:
    capacity = net.capacity.copy()
    capacity[edge] += WIDENING
    wider = Network(capacity)
    (before, cut), (after, new_cut) = _cut(net), _cut(wider)
    if edge in cut:
        guesses = [
            (after, f"The flow rises until another cut is the narrowest: {_cut_sum(wider, new_cut)}."),
            (before, "This pipe was part of the only bottleneck, so widening it does let more through."),
            (before + WIDENING, f"The old cut would allow that, but another allows only {amount(after)}."),
        ]
    else:
        guesses = [
            (after, f"Everything must still cross the same orange pipes: {_cut_sum(wider, new_cut)}."),
            (before + 1, "Even a little more would have to cross an orange pipe, and they are all full."),
            (
                before + WIDENING,
                f"More could enter this pipe, but the orange ones still pass {amount(after)}.",
            ),
        ]
    marked = {edge: GREEN} if edge not in new_cut else {}
    return Puzzle(
        Scene(
            f"Remove the orange pipes and nothing reaches {END}. No such cut is narrower: "
            f"{_cut_sum(net, cut)}, which is also the maximum flow.",
            drawing.network(net, TOKENS, dict.fromkeys(cut, ORANGE)),
        ),
        f"Widen {edge_name(edge)}, {'on' if edge in cut else 'off'} the cut, "
        f"from {amount(net.capacity[edge])} to {amount(capacity[edge])}. What is the maximum flow now?",
        numeric_options(after, guesses),
        (
            Scene(
                f"With {edge_name(edge)} widened (green), the minimum cut (orange) "
                f"{'has not moved' if new_cut == cut else 'has moved'}: {_cut_sum(wider, new_cut)}.",
                drawing.network(wider, TOKENS, dict.fromkeys(new_cut, ORANGE) | marked),
            ),
        ),
    )


def minimum_cut() -> Lesson:
    net = pipe_network()
    _, cut = _cut(net)
    off = next(edge for edge in EDGES if edge not in cut)
    return Lesson(
        "The bottleneck is the narrowest set of pipes that everything has to cross.",
        (_widening(net, cut[0]), _widening(net, off)),
        "A flow score is the width of one bottleneck. Pipes off the cut can grow without changing it at all.",
    )
