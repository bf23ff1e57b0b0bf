"""Reproduce the FlowPrune paper's tables: BERT on MRPC, ViT for DeiT, and sweeps on SmolLM2 for Llama.

python -m benchmarks.flowprune DATA

DATA holds mrpc.tsv ("#1 String" and "#2 String") and a folder images/.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.reporting import machine, table
from flowcore.batch import Job, Summary, pruned_name, run_batch
from flowcore.core.ranking import Estimate
from flowcore.engine.prune import DEFAULT_THRESHOLD
from flowcore.inputs.datasets import Row, read_dataset
from flowcore.models import catalogue

SMOLLM_LAYERS, KEPT_LAYERS = 30, (24, 15, 9, 3)
THRESHOLDS = (1e-4, 1e-3, 1e-2, 3e-2)
PASSAGES, PAIRS_PER_PASSAGE = 12, 2


def percent(summary: Summary, method: str, measure: str, digits: int = 1) -> str:
    found = summary.estimates["pruning", method, measure]
    return f"{Estimate(100 * found.mean, 100 * found.error):.{digits}f}"


def overlaps(title: str, summary: Summary, pruned: str, top: Sequence[int]) -> None:
    rows = [
        [f"{name}{ties}", *(percent(summary, method, f"{measure}@{k}") for k in top)]
        for name, method in (("FlowPrune", pruned), ("Rollout", "rollout"))
        for ties, measure in (("", "iou"), (", ties broken at random", "shuffled_iou"))
    ]
    table([f"{title} ({summary.explained}), IoU %", *(f"k = {k}" for k in top)], rows)
    shares = (("exact", "tied_share"), ("exact", "proved_share"), (pruned, "unchanged_share"))
    print(
        ", ".join(f"{measure} {percent(summary, method, measure)}%" for method, measure in shares), end="\n\n"
    )


def sweep(title: str, summary: Summary, prunings: dict[str, tuple[float, float]]) -> None:
    rows = []
    for label, choice in prunings.items():
        name = pruned_name(*choice)
        shares = [percent(summary, name, measure, 2) for measure in ("edges_dropped", "relative_error")]
        plain = [
            f"{summary.estimates['pruning', name, measure]:{digits}}"
            for measure, digits in (("first_divergence", ".2f"), ("speed_up", ".1f"))
        ]
        rows.append([label, *shares, percent(summary, name, "iou@10"), *plain])
    table(
        [
            title,
            "Edges dropped, %",
            "Relative error, %",
            "Top-10 IoU, %",
            "First rank divergence",
            "Speed-up on igraph",
        ],
        rows,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    pairs = read_dataset(data / "mrpc.tsv")
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        for title, model, rows, retain, top in (
            ("BERT-base on MRPC, 8 of 12 layers", catalogue.BERT, pairs, 8 / 12, (3, 5, 10)),
            ("ViT-B/16, 3 of 12 layers", catalogue.VIT, read_dataset(data / "images"), 3 / 12, (10, 20, 30)),
        ):
            summary = run_batch(
                model, rows, Path(scratch) / model, Job(prunings=((DEFAULT_THRESHOLD, retain),), effort=0)
            )
            overlaps(title, summary, pruned_name(DEFAULT_THRESHOLD, retain), top)

        texts = [f"{row.text} {row.text_pair}" for row in pairs]
        passages = [
            Row(index, str(index), " ".join(texts[index::PASSAGES][:PAIRS_PER_PASSAGE]))
            for index in range(PASSAGES)
        ]
        by_layers = {
            f"{kept} of {SMOLLM_LAYERS}": (DEFAULT_THRESHOLD, kept / SMOLLM_LAYERS) for kept in KEPT_LAYERS
        }
        by_threshold = {f"{threshold:g}": (threshold, 1.0) for threshold in THRESHOLDS}
        job = Job(prunings=(*by_layers.values(), *by_threshold.values()), timings=True, effort=0)
        summary = run_batch(catalogue.SMOLLM, passages, Path(scratch) / "sweeps", job)
        print(
            f"SmolLM2, {summary.explained} passages of "
            f"{summary.estimates['pruning', 'exact', 'sources']:.0f} tokens\n"
        )
        sweep("Layers", summary, by_layers)
        sweep("Threshold", summary, by_threshold)


if __name__ == "__main__":
    main()
