"""Rows per second of a batch, beside plain inference and SHAP; and the Data set page on 100,000 rows.

python -m benchmarks.datasets DATA/sst2.tsv
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from transformers import pipeline

import flowcore
from benchmarks.peers import Shap
from benchmarks.reporting import machine, table
from benchmarks.serving import open_browser, running_app, wait_until_drawn
from flowcore.batch import Job, run_batch
from flowcore.batch.explaining import LoadedRow, explain_row
from flowcore.inputs.datasets import Row, read_dataset
from flowcore.models.catalogue import SST2
from flowcore.models.predicting import predict
from flowcore.models.request import ModelInput

ROWS, SHAP_ROWS, LARGE = 64, 4, 100_000
# The spaced rows that SHAP gets are as long as the rest, on average.
MIDDLES = (np.arange(SHAP_ROWS) + 0.5) / SHAP_ROWS


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def rates(rows: list[Row], out: Path) -> dict[str, float]:
    model, texts = flowcore.load_model(SST2), [row.text or "" for row in rows]
    plain, explainer = pipeline("text-classification", SST2), Shap(SST2).explainer
    spaced = [sorted(texts, key=len)[int(share * len(texts))] for share in MIDDLES]
    (
        plain("A fine film"),
        explainer(["A fine film"], silent=True),
        flowcore.explain(model, "A fine film").scores("flow"),
    )
    runs: dict[str, Callable[[], object]] = {
        "Plain inference, transformers' pipeline in batches of 32": lambda: plain(
            sorted(texts, key=len), batch_size=32
        ),
        "flowcore's answers alone, as on the page": lambda: predict(model, list(map(ModelInput, texts))),
        "flowcore batch --effort 0": lambda: run_batch(model, rows, out / "quick", Job(effort=0)),
        "flowcore batch": lambda: run_batch(model, rows, out / "usual"),
        "The same, one row at a time": lambda: [explain_row(model, Job(), LoadedRow(row)) for row in rows],
    }
    found = {name: len(rows) / seconds(run) for name, run in runs.items()}
    return found | {
        "SHAP, default text explainer": SHAP_ROWS / seconds(lambda: explainer(spaced, silent=True))
    }


def enlarge(small: Path, large: Path) -> None:
    """The same results again and again, under new row numbers."""
    large.mkdir()
    copies = -(-LARGE // ROWS)
    for name in ("inputs", "words"):
        lines = pd.read_parquet(small / f"{name}.parquet")
        many = lines.loc[np.tile(lines.index, copies)]
        many["row"] += np.repeat(np.arange(copies) * ROWS, len(lines))
        many[many["row"] < LARGE].to_parquet(large / f"{name}.parquet")
    summary = json.loads((small / "summary.json").read_text())
    (large / "summary.json").write_text(json.dumps(summary | {"rows": LARGE}))


def waits(page: Any, address: str) -> Iterator[tuple[str, float]]:
    def until(action: Callable[[], object], shown: str) -> None:
        action()
        page.get_by_text(shown).first.wait_for()

    def find() -> None:
        page.get_by_placeholder("Find").fill("no such words")
        page.keyboard.press("Enter")

    steps = (
        ("Open the page", partial(page.goto, f"{address}&stopped=1"), "Errors, most"),
        ("Click a cell", page.locator('.flow-confusion [data-at="0,0"]').click, "Labelled"),
        ("Next rows", page.get_by_role("button", name="Next").click, "9–16 of"),
        ("Find a word", find, "No rows fit"),
        ("Rank the words", page.get_by_role("tab", name="Words").click, "Words that drive"),
    )
    for name, action, shown in steps:
        yield name, seconds(partial(until, action, shown))
        wait_until_drawn(page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="SST-2 sentences, with a column called label")
    rows = read_dataset(parser.parse_args().data, gold="label")[:ROWS]
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        found, out = rates(rows, Path(name)), Path(name)
        usual = found["flowcore batch"]
        table(
            ["", "Rows per second", "÷ flowcore batch"],
            ([name, f"{rate:.3g}", f"{rate / usual:.3g}"] for name, rate in found.items()),
        )
        enlarge(out / "usual", out / "large")
        with (
            running_app(f"--results={out / 'usual'}", f"--results={out / 'large'}") as app,
            open_browser() as browser,
        ):
            browser.new_page().goto(f"{app.url}/learn")  # so that neither size pays for starting the app
            small, large = (
                dict(waits(browser.new_page(), f"{app.url}/dataset?results={one}"))
                for one in ("usual", "large")
            )
        table(
            ["Seconds to", f"{ROWS} rows", f"{LARGE:,} rows"],
            ([name, f"{small[name]:.1f}", f"{large[name]:.1f}"] for name in small),
        )


if __name__ == "__main__":
    main()
