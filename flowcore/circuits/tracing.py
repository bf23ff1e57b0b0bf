"""Follow signals back from the answer, one layer at a time.

The trace starts from the writes that raise the logit difference. Each head among them is asked who made
it attend where it did, and each head among those writers is asked in turn.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from flowcore.circuits.circuit import SIDES, Circuit, Component, Edge, EdgeSide, Node, TokenizedPrompt
from flowcore.circuits.decomposition import Decompositions
from flowcore.circuits.recording import Recording, Weights
from flowcore.circuits.running import ForwardPass
from flowcore.circuits.signals import HeadScores, leading
from flowcore.core.progress import report
from flowcore.errors import InputError

EXPLAINED_SHARE = 0.7

Input = tuple[Component, EdgeSide, float]


class NothingToTraceError(InputError):
    """The prompt is well formed, but the model does not give the good answer."""


def trace(decompositions: Decompositions, run: ForwardPass, prompt: TokenizedPrompt) -> Circuit:
    recording = run.recording
    depth, last = len(recording.attention), len(prompt.token_ids) - 1
    difference = run.logit_difference(prompt)
    if difference <= 0:
        raise NothingToTraceError(
            f"The model does not prefer the good answer (logit difference {difference:.2f}), so there is "
            "nothing to trace; swap the answers or change the prompt."
        )
    written = recording.attribute(depth, run.success_direction(prompt)[None], last, last)
    total = float(written.values.sum())
    if total <= 0:
        raise NothingToTraceError(
            "The model prefers the good answer only through its output bias, not because of the prompt; "
            "change the prompt or the answers."
        )

    root = Component("answer", depth, None, last, last)
    graph = _Graph(root)
    graph.connect(root, list(_seeds(written)))
    # Downwards, so that a node's influence is complete before it is passed on. Layer 0 reads only
    # the embedding.
    for layer in range(depth - 1, 0, -1):
        report(f"Tracing layer {layer + 1}", 1 - layer / depth)
        for head, nodes in graph.heads_in(layer).items():
            explainable = [node for node in nodes if _stands_out(recording, node)]
            if explainable:
                reading = HeadScores(decompositions, recording, layer, head)
                for node in explainable:
                    graph.connect(node, list(_inputs(reading, recording, node)))
    name = decompositions.architecture.name
    return Circuit(name, prompt, difference, total, graph.nodes(recording), tuple(graph.edges))


def _seeds(written: Weights) -> Iterator[Input]:
    values = written.values
    # One write can exceed the total alone, and would then hide others nearly as large.
    floor = min(values[leading(values, 1.0)[-1]], values.sum() / 2)
    for index in np.argsort(-values, kind="stable")[: np.count_nonzero(values >= floor)]:
        yield written.component(index), "answer", float(values[index])


def _attention(recording: Recording, head: Component) -> float:
    return float(recording.attention[head.layer, head.head, head.destination, head.source])


def _stands_out(recording: Recording, head: Component) -> bool:
    """Only attention above an even share is sure to have a positive cause."""
    return head.destination > 0 and _attention(recording, head) >= 1 / (head.destination + 1)


def _inputs(reading: HeadScores, recording: Recording, head: Component) -> Iterator[Input]:
    for side in SIDES:
        weights = reading.signal(side, head.destination, head.source).writers(recording)
        for index in leading(weights.values, EXPLAINED_SHARE):
            writer = weights.component(index)
            # A token after the source acts through the competing keys, and has no node at the source.
            if writer.source <= writer.destination:
                yield writer, side, float(weights.values[index])


class _Graph:
    """A circuit under construction."""

    def __init__(self, root: Component) -> None:
        self.edges: list[Edge] = []
        self._indices = {root: 0}
        self._influence: dict[Component, float] = defaultdict(float, {root: 1.0})

    def connect(self, reader: Component, inputs: list[Input]) -> None:
        total = sum(weight for _, _, weight in inputs)
        for writer, side, weight in inputs:
            upstream = self._indices.setdefault(writer, len(self._indices))
            influence = self._influence[reader] * weight / total
            self._influence[writer] += influence
            self.edges.append(Edge(len(self.edges), upstream, self._indices[reader], side, weight, influence))

    def heads_in(self, layer: int) -> dict[int, list[Component]]:
        heads = defaultdict(list)
        for component in self._indices:
            if component.layer == layer and component.head is not None:
                heads[component.head].append(component)
        return heads

    def nodes(self, recording: Recording) -> tuple[Node, ...]:
        return tuple(
            Node(
                **vars(component),
                index=index,
                attention=_attention(recording, component) if component.kind == "head" else None,
                influence=self._influence[component],
            )
            for component, index in self._indices.items()
        )
