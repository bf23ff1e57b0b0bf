"""One circuit for a task, from the traces of many prompts.

Prompts differ in their words and lengths, so nodes are matched by the roles of their tokens.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from statistics import fmean
from typing import Any

from flowcore.circuits.circuit import Circuit, EdgeSide, Kind, Node, component_name
from flowcore.circuits.encoding import labels
from flowcore.circuits.graphml import graphml
from flowcore.circuits.tasks import Prompt
from flowcore.models.tokenizing import Encoded


@dataclass(frozen=True)
class RoleNode:
    kind: Kind
    layer: int
    head: int | None
    destination: str
    source: str

    @property
    def label(self) -> str:
        reading = f", reading {self.source}" if self.kind == "head" else ""
        return f"{component_name(self.kind, self.layer, self.head)} at {self.destination}{reading}"


@dataclass(frozen=True)
class MergedEdge:
    upstream: RoleNode
    downstream: RoleNode
    side: EdgeSide
    weight: float
    """The mean over the prompts that have this edge."""
    occurrences: tuple[tuple[int, int], ...]
    """As (index of the circuit, index of the edge in it)."""
    effect: float | None = None
    """The mean change in logit difference when it is ablated locally, where that was measured."""


@dataclass(frozen=True)
class MergedCircuit:
    circuits: tuple[Circuit, ...]
    edges: tuple[MergedEdge, ...]

    @property
    def nodes(self) -> tuple[RoleNode, ...]:
        return tuple(dict.fromkeys(node for edge in self.edges for node in (edge.downstream, edge.upstream)))

    @property
    def heads(self) -> set[tuple[int, int]]:
        return {(node.layer, node.head) for node in self.nodes if node.head is not None}

    def frequent(self, min_prompts: int) -> "MergedCircuit":
        """Keep the edges that `min_prompts` prompts share. An edge into the answer needs only 1% of all.

        >>> merged.frequent(1).edges == merged.edges
        True
        """
        into_answer = min(min_prompts, round(len(self.circuits) / 100))
        least = {"answer": into_answer}
        return self._keeping([e for e in self.edges if len(e.occurrences) >= least.get(e.side, min_prompts)])

    def effective(self, min_effect: float) -> "MergedCircuit":
        """Keep the edges into the answer, and those whose measured effect is at least `min_effect` in size.

        >>> (9, 9) in merged.effective(0.2).heads
        True
        """
        return self._keeping(
            [e for e in self.edges if e.side == "answer" or abs(e.effect or 0) >= min_effect]
        )

    def _keeping(self, edges: list[MergedEdge]) -> "MergedCircuit":
        """Those of `edges` that are joined to the answer, in either direction."""
        neighbours = defaultdict(list)
        for edge in edges:
            neighbours[edge.upstream].append(edge.downstream)
            neighbours[edge.downstream].append(edge.upstream)
        joined: set[RoleNode] = set()
        waiting = [node for node in neighbours if node.kind == "answer"]
        while waiting:
            if (node := waiting.pop()) not in joined:
                joined.add(node)
                waiting += neighbours[node]
        return replace(self, edges=tuple(edge for edge in edges if edge.upstream in joined))

    def to_json(self) -> dict[str, Any]:
        indices = {node: index for index, node in enumerate(self.nodes)}
        nodes = [{"index": index, "label": node.label, **asdict(node)} for node, index in indices.items()]
        edges = [
            {"index": index, "upstream": indices[edge.upstream], "downstream": indices[edge.downstream]}
            | {
                "side": edge.side,
                "weight": edge.weight,
                "prompts": len(edge.occurrences),
                "effect": edge.effect,
            }
            for index, edge in enumerate(self.edges)
        ]
        return {"prompts": len(self.circuits), "nodes": nodes, "edges": edges}

    def to_graphml(self) -> str:
        record = self.to_json()
        return graphml({"prompts": record["prompts"]}, record["nodes"], record["edges"])


def token_roles(prompt: Prompt, encoded: Encoded) -> tuple[str, ...]:
    """A distinct name for each token: its role in the prompt, “start”, “end”, or else its own text."""
    names = [f"“{label}”" for label in labels(encoded)]
    names[0] = "start"
    ends = list(accumulate(len(token.text) for token in encoded.tokens))
    for role, character in prompt.roles:
        names[bisect(ends, character)] = role
    names[-1] = "end"
    seen: Counter[str] = Counter()
    roles = []
    for name in names:
        seen[name] += 1
        roles.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return tuple(roles)


def merge(circuits: Sequence[Circuit], roles: Sequence[Sequence[str]]) -> MergedCircuit:
    """`roles` holds, for each circuit, one distinct name for each token."""
    found: dict[tuple[RoleNode, RoleNode, EdgeSide], dict[tuple[int, int], float]] = defaultdict(dict)
    for number, (circuit, names) in enumerate(zip(circuits, roles, strict=True)):
        nodes = {node.index: _by_role(node, names) for node in circuit.nodes}
        for edge in circuit.edges:
            found[nodes[edge.upstream], nodes[edge.downstream], edge.side][number, edge.index] = edge.weight
    edges = (MergedEdge(*key, fmean(weights.values()), tuple(weights)) for key, weights in found.items())
    return MergedCircuit(tuple(circuits), tuple(edges))


def _by_role(node: Node, names: Sequence[str]) -> RoleNode:
    return RoleNode(node.kind, node.layer, node.head, names[node.destination], names[node.source])
