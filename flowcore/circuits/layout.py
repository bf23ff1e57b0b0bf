"""Where a circuit's nodes and edges are drawn: tokens across, layers upwards.

Points are complex numbers, in pixels at the requested width. Each node has a cell of a grid to itself,
which is what keeps labels from overlapping.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from flowcore.circuits.circuit import Circuit, Node

SLOT = 80
BOX_WIDTH = 68
_HEIGHT = 520
# A head's box has a second line, for the token it reads.
TALL_BOX, SHORT_BOX = 38, 24
# From the middle of a box to where a handle is clear of it.
_REACH = complex(BOX_WIDTH / 2 + 7, TALL_BOX / 2 + 7)
# Bends to try, as fractions of an edge's length, and places along it for its handle. The plainest first.
_BENDS = np.array([0.05, -0.05, 0.14, -0.14, 0.26, -0.26, 0.4, -0.4, 0.56, -0.56])
_STEPS = np.linspace(0, 1, 25)
_HANDLE_STEPS = np.array(sorted(range(4, 21), key=lambda step: abs(step - 12)))


@dataclass(frozen=True)
class Strip:
    """The stretch of one axis that belongs to a token or a layer, in `cells` equal parts."""

    key: int
    start: float
    size: float
    cells: int

    @property
    def end(self) -> float:
        return self.start + self.size

    @property
    def middle(self) -> float:
        return self.start + self.size / 2

    @property
    def centres(self) -> np.ndarray:
        return self.start + self.size * (np.arange(self.cells) + 0.5) / self.cells


@dataclass(frozen=True)
class EdgePath:
    points: np.ndarray
    handle: complex
    """Where the edge can be clicked."""


@dataclass(frozen=True)
class Layout:
    columns: list[Strip]
    rows: list[Strip]
    slot: float
    """The width that each node has to itself."""
    places: dict[int, complex]
    routes: dict[int, EdgePath]


def box_height(node: Node) -> int:
    return TALL_BOX if node.kind in ("head", "answer") else SHORT_BOX


def lay_out(circuit: Circuit, width: int) -> Layout:
    """Only the tokens and layers that hold a node get a strip. A crowded layer wraps onto more lines."""
    crowds = Counter((node.layer, node.destination) for node in circuit.nodes)
    slots = _share_slots(circuit, crowds, width // SLOT)
    slot = width / sum(slots.values())
    lines: dict[int, int] = defaultdict(int)
    heights: dict[int, float] = defaultdict(float)
    for node in circuit.nodes:
        needed = -(-crowds[node.layer, node.destination] // slots[node.destination])
        lines[node.layer] = max(lines[node.layer], needed)
        heights[node.layer] = max(heights[node.layer], 1.6 * box_height(node))
    # A circuit with few layers has height to spare, which its edges can use.
    stretch = min(max(_HEIGHT / sum(lines[layer] * heights[layer] for layer in lines), 1), 1.5)
    rows = _strips(lines, {layer: stretch * height for layer, height in heights.items()})
    columns = _strips(slots, dict.fromkeys(slots, slot))
    places = _places(circuit, columns, rows)
    return Layout(list(columns.values()), list(rows.values()), slot, places, _routes(circuit, places, width))


def _share_slots(circuit: Circuit, crowds: Counter[tuple[int, int]], available: int) -> dict[int, int]:
    """One slot for each token, and the rest to those with the most nodes abreast and edges between them."""
    demand: dict[int, float] = defaultdict(float)
    for (_, token), crowd in crowds.items():
        demand[token] = max(demand[token], crowd)
    tokens = {node.index: node.destination for node in circuit.nodes}
    for edge in circuit.edges:
        if tokens[edge.upstream] == tokens[edge.downstream]:
            demand[tokens[edge.upstream]] += 0.2
    slots = dict.fromkeys(demand, 1)
    for _ in range(available - len(slots)):
        slots[max(slots, key=lambda token: demand[token] / slots[token])] += 1
    return slots


def _strips(counts: dict[int, int], sizes: dict[int, float]) -> dict[int, Strip]:
    strips, start = {}, 0.0
    for key in sorted(counts):
        strips[key] = Strip(key, start, counts[key] * sizes[key], counts[key])
        start = strips[key].end
    return strips


def _places(circuit: Circuit, columns: dict[int, Strip], rows: dict[int, Strip]) -> dict[int, complex]:
    """From the top down, give each node the free cell with the clearest view of its readers."""
    readers = defaultdict(list)
    for edge in circuit.edges:
        readers[edge.upstream].append(edge.downstream)
    places: dict[int, complex] = {}
    for node in sorted(circuit.nodes, key=lambda node: (-node.layer, -node.influence)):
        column, taken = columns[node.destination], np.array(list(places.values()), complex)
        cells = np.setdiff1d(column.centres + 1j * rows[node.layer].centres[:, None], taken)
        cost = np.abs(cells.real - column.middle) / (10 * SLOT) + _crowding(cells, taken, 1.7 * SLOT)
        for reader in readers[node.index]:
            end = places[reader]
            sight = cells[:, None] + (end - cells[:, None]) * _STEPS
            cost += _covered(sight, taken[taken != end]).mean(axis=1) * 4
            # An edge needs some length in the open, for its handle.
            cost += np.abs(end - cells) < SLOT + 4
        places[node.index] = complex(cells[cost.argmin()])
    return places


def _routes(circuit: Circuit, places: dict[int, complex], width: int) -> dict[int, EdgePath]:
    """Bend each edge clear of other nodes, and put its handle where nothing else is. Strong edges first."""
    boxes = np.array(list(places.values()))
    handles: list[complex] = []
    bends: dict[tuple[complex, complex], int] = {}
    routes = {}
    for edge in sorted(circuit.edges, key=lambda edge: -edge.influence):
        start, end = places[edge.upstream], places[edge.downstream]
        curves = start + (end - start) * (_STEPS + 2j * _BENDS[:, None] * _STEPS * (1 - _STEPS))
        spots = curves[:, _HANDLE_STEPS]
        outside = (curves.real < 8) | (curves.real > width - 8) | (curves.imag < 8)
        outside |= curves.imag > boxes.imag.max()
        cost = (
            0.3 * _covered(curves, boxes[(boxes != start) & (boxes != end)]).sum(axis=1, keepdims=True)
            # The answer's box may be wide, so its whole row is kept clear.
            + 20 * (_covered(spots, boxes) | (spots.imag > boxes.imag.max() - _REACH.imag))
            + 12 * _crowding(spots, np.array(handles), 24)
            + 100 * outside.any(axis=1, keepdims=True)
            + np.abs(_BENDS[:, None] * (end - start)) / 120
            # A head that attends to its own token can take one writer on both sides.
            + 5 * (np.arange(len(_BENDS)) == bends.get((start, end), -1))[:, None]
            + 0.02 * np.arange(len(_HANDLE_STEPS))
        )
        bend, step = np.unravel_index(cost.argmin(), cost.shape)
        bends[start, end] = int(bend)
        handles.append(complex(spots[bend, step]))
        routes[edge.index] = EdgePath(curves[bend], handles[-1])
    return routes


def _covered(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Whether each point is under one of the boxes, or within a handle's radius of it."""
    offsets = points[..., None] - boxes
    return ((np.abs(offsets.real) < _REACH.real) & (np.abs(offsets.imag) < _REACH.imag)).any(axis=-1)


def _crowding(points: np.ndarray, obstacles: np.ndarray, reach: float) -> np.ndarray:
    """For each point, 0 when clear and 1 more for each obstacle right on top of it."""
    return np.maximum(0, 1 - np.abs(points[..., None] - obstacles) / reach).sum(axis=-1)
