"""Score every method against the model itself, on the half of the data that no rule was chosen on.

python -m benchmarks.faithfulness DATA

DATA holds sst2.tsv (a text_a column), mrpc.tsv ("#1 String" and "#2 String") and a folder images/.
The rules were chosen on the even rows, counted from 0; `--tuning` scores those.
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.reporting import machine, table
from flowcore import catalogue
from flowcore.analysis.methods import TITLES
from flowcore.batch import Job, Summary, compare, run_batch
from flowcore.inputs.datasets import Row, read_dataset

WORKS = ("text", "image", "generation", "series")
PROMPTS, SERIES = 60, 300
SPAN = 16
# In standard deviations of the calm series.
NOTICEABLE_CHANGE = 0.25


def report(title: str, runs: dict[str, Summary], measures: Sequence[str]) -> None:
    columns = [(name, summary, measure) for name, summary in runs.items() for measure in measures]
    header = [f"{title} ({columns[0][1].explained})", *(f"{measure}{name}" for name, _, measure in columns)]
    rows = [
        [
            label,
            *(f"{summary.estimates['faithfulness', method, measure]:.2f}" for _, summary, measure in columns),
        ]
        for method, label in TITLES.items()
        if ("faithfulness", method, measures[-1]) in columns[0][1].estimates
    ]
    for rival in ("occlusion", "gradient-rollout", "column-sum"):
        if any(row[0] == TITLES[rival] for row in rows):
            paired = [
                compare(summary.measures, measure, "evidence", rival) for _, summary, measure in columns
            ]
            rows.append(
                [
                    f"Evidence − {TITLES[rival].lower()}",
                    *(f"{pair.difference:+.2f}".replace("± +", "± ") for pair in paired),
                ]
            )
            ratios = (
                "" if column[2] == "correlation" else f"{pair.ratio:.2f}"
                for pair, column in zip(paired, columns, strict=True)
            )
            rows.append([f"Evidence ÷ {TITLES[rival].lower()}", *ratios])
    table(header, rows)


def both_removals(model: str, rows: list[Row], out: Path) -> dict[str, Summary]:
    return {
        f", {name}": run_batch(model, rows, out / name, Job(faithfulness=True, hide=hide))
        for name, hide in (("deleted", False), ("masked", True))
    }


def series(out: Path, seed: int) -> None:
    """Seasonal or flat noise, each also with a spike of 1 to 4 steps before the latest span."""
    rng, spikes, spreads = np.random.default_rng(seed), [], []
    rows: dict[str, list[Row]] = {"calm": [], "spiked": []}
    out.mkdir(parents=True, exist_ok=True)
    for index in range(SERIES):
        steps = np.arange(rng.choice([128, 256, 512]))
        season = rng.choice([0, 3, 10]) * np.sin(2 * np.pi * steps / rng.choice([12, 24, 32, 48]))
        calm = 50 + season + rng.normal(0, rng.choice([0.1, 0.5, 1]), len(steps))
        at = (len(steps) - rng.integers(SPAN + 1, 100)) // 4 * 4
        spike = rng.choice([5, 10, 30]) * calm.std() * ((steps >= at) & (steps < at + rng.integers(1, 5)))
        spikes.append(at // SPAN)
        spreads.append(calm.std())
        for name, values in (("calm", calm), ("spiked", calm + spike)):
            np.savetxt(path := out / f"{name}{index}.csv", values, "%.5f", header="value", comments="")
            rows[name].append(Row(index, path.name, series=path))
    checked = run_batch(catalogue.CHRONOS, rows["spiked"][:60], out / "checked", Job(faithfulness=True))
    report("Chronos-Bolt", {"": checked}, ("correlation", "comprehensiveness"))
    for name in rows:
        run_batch(catalogue.CHRONOS, rows[name], out / name)
    calm_values, spiked_values = (pd.read_parquet(out / name / "inputs.parquet")["value"] for name in rows)
    changed = np.flatnonzero(abs(spiked_values - calm_values) > NOTICEABLE_CHANGE * np.array(spreads))
    scores = pd.read_parquet(out / "spiked" / "scores.parquet").query("kind == 'span'")
    scores = scores.assign(
        rank=scores.groupby(["row", "method"])["score"].rank(ascending=False, method="max")
    )
    planted = scores[scores["row"].isin(changed) & (scores["position"] == np.take(spikes, scores["row"]))]
    table(
        [f"Spikes that change the forecast ({len(changed)} of {SERIES})", "Ranked first", "In the top two"],
        [
            [TITLES[str(method)], str((ranks == 1).sum()), str((ranks <= 2).sum())]
            for method, ranks in planted.groupby("method")["rank"]
        ],
    )


def measure(work: str, data: Path, half: slice, out: Path) -> None:
    if work == "text":
        rows = read_dataset(data / "sst2.tsv", "text_a")[half]
        report(
            "DistilBERT SST-2", both_removals(catalogue.SST2, rows, out), ("correlation", "comprehensiveness")
        )
    elif work == "image":
        summary = run_batch(
            catalogue.VIT, read_dataset(data / "images")[half], out, Job(faithfulness=True, occlusion=False)
        )
        report("ViT-B/16", {"": summary}, ("sufficiency", "comprehensiveness"))
    elif work == "generation":
        sentences = [
            (row, (row.text or "").split())
            for row in read_dataset(data / "mrpc.tsv", "#1 String")[half][:PROMPTS]
        ]
        rows = [replace(row, text=" ".join(words[: max(4, 2 * len(words) // 3)])) for row, words in sentences]
        report("GPT-2", both_removals(catalogue.GPT2, rows, out), ("correlation", "top_few"))
    else:
        series(out, seed=half.start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=WORKS, action="append")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--out", type=Path, help="keep the batches here, so that a stopped run resumes")
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        for work in options.only or WORKS:
            measure(
                work,
                options.data,
                slice(int(not options.tuning), None, 2),
                (options.out or Path(scratch)) / work,
            )


if __name__ == "__main__":
    main()
