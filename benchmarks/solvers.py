"""Time exact flow on real attention beside networkx, igraph, OR-Tools and three-layer FlowPrune.

python -m benchmarks.solvers
python -m benchmarks.solvers --only ViT-B/16    # token-to-CLS against igraph, in under a minute
python -m benchmarks.solvers --scaling          # time and memory from 128 to 1,280 tokens

Our times count the set-up and every pair. Each peer's graph is built once, uncounted, and the peer is timed
on evenly spaced sources and scaled to all of them.
"""

import argparse
import gc
import statistics
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import networkx
import numpy as np
import psutil
import torch
from ortools.graph.python import max_flow

import flowcore
from benchmarks.reporting import machine, table
from flowcore import Network
from flowcore.analysis.pruning import timed
from flowcore.core.paths import APP_FOLDER, ASSETS
from flowcore.engine.pair import FlowGraph
from flowcore.engine.solve import Solver
from flowcore.methods import networks
from flowcore.methods.builtin.evidence import UncheckedEvidence, relevance_of
from flowcore.models import catalogue
from flowcore.record import FOR

REPEATS, PEER_PAIRS = 5, 12
NETWORKX_EDGES = 500_000
# OR-Tools takes whole numbers. At this scale their rounding stays far under the tolerance.
WHOLE, TOLERANCE = 2.0**48, 1e-9
PROSE = APP_FOLDER / "benchmarks" / "prose.txt"
Pair = Callable[[int, int], float]


class Case(NamedTuple):
    model: str
    tokens: int = 0
    evidence: bool = False
    all_pairs: bool = False


CASES = {
    "BERT-base 128": Case(catalogue.BERT, 128),
    "BERT-base 450": Case(catalogue.BERT, 450, all_pairs=True),
    "DistilBERT 450": Case(catalogue.SST2, 450, all_pairs=True),
    "ViT-B/16": Case(catalogue.VIT, all_pairs=True),
    "GPT-2 450": Case(catalogue.GPT2, 450, all_pairs=True),
    "SmolLM2 450": Case(catalogue.SMOLLM, 450),
    "ViT-B/16 evidence": Case(catalogue.VIT, evidence=True),
    "DistilBERT 450 evidence": Case(catalogue.SST2, 450, evidence=True),
}


def prepared(case: Case) -> tuple[Network, int, Callable[[], Any]]:
    """The case's network and target, and its model's plain forward pass."""
    model = flowcore.load_model(case.model)
    if case.tokens:
        text = " ".join(PROSE.read_text(encoding="utf-8").split())
        inputs = model.tokenizer(text, truncation=True, max_length=case.tokens, return_offsets_mapping=True)
        result = flowcore.explain(model, text[: max(stop for _, stop in inputs.offset_mapping)], effort=0)
    else:
        result = flowcore.explain(model, image=ASSETS / "photos" / "coffee.jpg", effort=0)
    record, probe = result.record, result.reruns.probe  # type: ignore[union-attr]
    net = networks.flow_network(record, result.settings)
    if case.evidence:
        net = UncheckedEvidence(relevance_of(result)).side_network(result, FOR)
    keep = torch.ones((1, net.tokens), dtype=torch.bool, device=model.module.device)
    return net, int(result.targets[0]), torch.no_grad()(lambda: probe.run(keep))


def edge_list(net: Network) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    layer, query, key = np.nonzero(net.capacity)
    widths = net.capacity[layer, query, key]
    return (
        layer * net.tokens + key,
        (layer + 1) * net.tokens + query,
        np.minimum(widths, widths[np.isfinite(widths)].sum()),
    )


def or_tools(net: Network) -> Pair:
    tails, heads, widths = edge_list(net)
    solver, scale = max_flow.SimpleMaxFlow(), min(WHOLE, 2.0**60 / widths.max())
    solver.add_arcs_with_capacity(tails, heads, np.round(widths * scale).astype(np.int64))

    def value(source: int, target: int) -> float:
        solver.solve(source, net.layers * net.tokens + target)
        return solver.optimal_flow() / scale

    return value


def network_x(net: Network) -> Pair:
    graph = networkx.DiGraph()
    graph.add_weighted_edges_from(
        zip(*(column.tolist() for column in edge_list(net)), strict=True), "capacity"
    )
    return lambda source, target: networkx.maximum_flow_value(graph, source, net.layers * net.tokens + target)


def median_seconds(work: Callable[[], Any], repeats: int = REPEATS) -> float:
    return statistics.median(timed(work)[1] for _ in range(repeats))


def per_pair(peer: Pair, pairs: np.ndarray, expected: np.ndarray | None) -> float:
    values, seconds = timed(lambda: [peer(*pair) for pair in pairs.tolist()])
    if expected is not None:
        np.testing.assert_allclose(values, expected, rtol=0, atol=TOLERANCE)
    return seconds / len(pairs)


def extra_memory(work: Callable[[], Any]) -> int:
    """The most that the process grows by, sampled, since compiled code allocates out of Python's sight."""
    gc.collect()
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    work()
    done.set()
    watcher.join()
    return max(sizes) - sizes[0]


def compare(names: list[str], with_networkx: bool) -> None:
    one_target, every_pair = [], []
    for name in names:
        case = CASES[name]
        net, target, forward = prepared(case)
        flows = Solver(net).to(target)
        ours = median_seconds(lambda: flowcore.flow_to(net, target))  # noqa: B023 - called at once
        others = np.delete(np.arange(net.tokens), target)
        sources = others[np.linspace(0, len(others) - 1, PEER_PAIRS + 2)[1:-1].astype(int)]
        pairs, expected = np.stack([sources, np.full_like(sources, target)], axis=1), flows.values[sources]
        graph = FlowGraph(net)
        ratios = [
            per_pair(network_x(net), pairs[:2], expected[:2])
            if with_networkx and net.capacity.size < NETWORKX_EDGES
            else None,
            per_pair(graph.value, pairs, expected),
            per_pair(or_tools(net), pairs, expected),
            None
            if case.evidence
            else per_pair(FlowGraph(flowcore.prune(net, retain=0.01)).value, pairs, None),
        ]
        cells = ["" if seconds is None else f"{seconds * net.tokens / ours:,.0f}×" for seconds in ratios]
        one_target.append(
            [
                name,
                f"{1000 * ours:.0f}",
                f"{flows.proved.mean():.0%}",
                *cells,
                f"{ours / median_seconds(forward):.2f}",
            ]
        )
        if case.all_pairs:
            matrix, seconds = timed(lambda: flowcore.flow_matrix(net))  # noqa: B023
            pairs = np.random.default_rng(0).integers(net.tokens, size=(2 * PEER_PAIRS, 2))
            igraph = per_pair(graph.value, pairs, matrix[pairs[:, 1], pairs[:, 0]]) * net.tokens**2
            every_pair.append([name, f"{seconds:.2f}", f"{seconds / ours:.1f}×", f"{igraph / seconds:,.0f}×"])
    table(
        [
            "All sources to one target",
            "ms",
            "Meet the bound",
            "networkx",
            "igraph",
            "OR-Tools",
            "3-layer FlowPrune",
            "÷ forward pass",
        ],
        one_target,
    )
    table(["All pairs", "s", "One target's time", "igraph"], every_pair)


def scaling() -> None:
    rows = []
    for tokens in (128, 256, 512, 896, 1280):
        net, target, forward = prepared(Case(catalogue.SMOLLM, tokens))
        flowcore.flow_to(Network(net.capacity[:, :8, :8]), -1)  # loads the compiled code
        size, extra = net.capacity.nbytes, extra_memory(lambda: flowcore.flow_to(net, target))  # noqa: B023
        ours = median_seconds(lambda: flowcore.flow_to(net, target), 3)  # noqa: B023
        rows.append(
            [
                f"{net.tokens:,}",
                f"{ours:.2f}",
                f"{ours / median_seconds(forward, 3):.2f}",
                f"{size / 2**20:,.0f}",
                f"{1 + extra / size:.1f}×",
            ]
        )
    table(
        [
            "SmolLM2 tokens",
            "One target, s",
            "÷ forward pass",
            "Capacities, MB",
            "Peak memory, capacities included",
        ],
        rows,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=CASES, action="append")
    parser.add_argument("--no-networkx", action="store_true")
    parser.add_argument("--scaling", action="store_true")
    options = parser.parse_args()
    print(machine())
    if options.scaling:
        scaling()
    else:
        compare(options.only or list(CASES), not options.no_networkx)


if __name__ == "__main__":
    main()
