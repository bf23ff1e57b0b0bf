"""A traced circuit, as plain data.

Edges point the way information moves: from the upstream component that wrote a signal to the downstream
head that read it. Node 0, the answer, is the root. Positions count tokens from 0; a head's *destination*
is its query and its *source* is the key it attends to.
"""

import heapq
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from flowcore.circuits.graphml import graphml
from flowcore.errors import InputError

Kind = Literal["head", "mlp", "bias", "embedding", "answer"]
Side = Literal["destination", "source"]
EdgeSide = Literal["destination", "source", "answer"]

SIDES: tuple[Side, Side] = ("destination", "source")
ROOT = 0
TRACEABLE = ("gpt2", "gpt_neox", "llama", "mistral", "qwen2", "gemma", "gemma2")
"""The model types in architectures.py, for asking without loading torch."""


def component_name(kind: Kind, layer: int, head: int | None) -> str:
    return {"head": f"{layer}.{head}", "mlp": f"MLP {layer}", "bias": f"bias {layer}"}.get(kind, kind)


@dataclass(frozen=True)
class Component:
    """Something that writes to the residual stream at `destination`.

    A head counts once for each `source` it attends to; for the other kinds the two positions are equal.
    The embedding has layer -1, and the answer sits one above the last layer.
    """

    kind: Kind
    layer: int
    head: int | None
    destination: int
    source: int

    @property
    def name(self) -> str:
        return component_name(self.kind, self.layer, self.head)

    @property
    def title(self) -> str:
        """For pages and figures, which count from 1. `name` counts from 0, as code and the papers do."""
        part = {"head": f"H{(self.head or 0) + 1}", "mlp": "MLP", "bias": "bias"}.get(self.kind)
        return f"L{self.layer + 1} {part}" if part else self.kind

    def describe(self, tokens: tuple[str, ...], titled: bool = False) -> str:
        name = self.title if titled else self.name
        if self.kind != "head":
            return f"{name} at “{tokens[self.destination]}”"
        # Attention to one key also depends on what was written at the keys that compete with it.
        place = "later keys" if self.source > self.destination else f"“{tokens[self.destination]}”"
        return f"{name} at {place}, reading “{tokens[self.source]}”"


@dataclass(frozen=True)
class Node(Component):
    index: int
    attention: float | None
    """A head's attention from destination to source."""
    influence: float
    """The summed influence of the edges that leave it; 1 for the root."""


@dataclass(frozen=True)
class Edge:
    index: int
    upstream: int
    downstream: int
    side: EdgeSide
    weight: float
    """In logits for an edge into the answer, and otherwise in attention scores."""
    influence: float
    """Its share of the answer, when each node divides its own share among its inputs by weight.

    Unlike weights, influences can be compared across the graph.
    """


@dataclass(frozen=True)
class TokenizedPrompt:
    """A tokenised prompt, and the answers whose mean logits are compared after it."""

    text: str
    tokens: tuple[str, ...]
    token_ids: tuple[int, ...]
    good: tuple[str, ...]
    bad: tuple[str, ...]
    good_ids: tuple[int, ...]
    bad_ids: tuple[int, ...]

    @property
    def contrast(self) -> str:
        """Such as “Mary − John”, or “74…99 − 00…73”."""
        return f"{_abridged(self.good)} − {_abridged(self.bad)}"


def _abridged(answers: tuple[str, ...]) -> str:
    shown = [answer.strip() or repr(answer) for answer in answers]
    return "/".join(shown) if len(shown) <= 3 else f"{shown[0]}…{shown[-1]}"


@dataclass(frozen=True)
class Circuit:
    """Nodes and edges keep their `index` in any part of a circuit, so look them up with `node` and `edge`."""

    model: str
    prompt: TokenizedPrompt
    logit_difference: float
    traced_total: float
    """The part of the logit difference written to the residual stream: all but the final norm's bias."""
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]

    @property
    def tokens(self) -> tuple[str, ...]:
        return self.prompt.tokens

    def node(self, index: int) -> Node:
        for node in self.nodes:
            if node.index == index:
                return node
        raise InputError(f"This circuit has no node {index}; choose one of its {len(self.nodes)} nodes.")

    def edge(self, index: int) -> Edge:
        for edge in self.edges:
            if edge.index == index:
                return edge
        raise InputError(f"This circuit has no edge {index}; choose one of its {len(self.edges)} edges.")

    def strongest(self, count: int) -> "Circuit":
        """Grow `count` edges back from the root, always taking the most influential one within reach.

        >>> len(circuit.strongest(25).edges)
        25
        """
        inputs = defaultdict(list)
        for edge in self.edges:
            inputs[edge.downstream].append((-edge.influence, edge.index, edge.upstream))
        frontier = sorted(inputs[ROOT])
        reached = {ROOT}
        chosen: set[int] = set()
        while frontier and len(chosen) < count:
            _, index, upstream = heapq.heappop(frontier)
            chosen.add(index)
            if upstream not in reached:
                reached.add(upstream)
                for entry in inputs[upstream]:
                    heapq.heappush(frontier, entry)
        return replace(
            self,
            nodes=tuple(node for node in self.nodes if node.index in reached),
            edges=tuple(edge for edge in self.edges if edge.index in chosen),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "text": self.prompt.text,
            "tokens": list(self.tokens),
            "good": list(self.prompt.good),
            "bad": list(self.prompt.bad),
            "logit_difference": self.logit_difference,
            "traced_total": self.traced_total,
            "nodes": [{"label": node.describe(self.tokens), **asdict(node)} for node in self.nodes],
            "edges": [asdict(edge) for edge in self.edges],
        }

    def to_graphml(self) -> str:
        """The graph in the format that Cytoscape and Gephi open.

        >>> size = Path("circuit.graphml").write_text(circuit.to_graphml(), encoding="utf-8")
        """
        record = self.to_json()
        about = {name: record[name] for name in ("model", "text", "logit_difference")}
        return graphml(about, record["nodes"], record["edges"])
