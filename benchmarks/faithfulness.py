"""Score every method against the model itself, on the half of the data that nothing was tuned on.

python -m benchmarks.faithfulness DATA

DATA holds sst2.tsv (a text_a column), mrpc.tsv ("#1 String"), xquad.jsonl and a folder images/.
The fit's constants were chosen on the even rows, counted from 0; `--tuning` scores those.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import flowcore
from benchmarks.measures import Measures, measure
from benchmarks.reporting import machine, table
from flowcore.core.ranking import estimate
from flowcore.inputs.datasets import read_dataset
from flowcore.methods.registry import METHODS
from flowcore.models import catalogue

Inputs = Iterator[dict[str, Any]]
QUICK = "quick"
# Clear of the seeds that flowcore's own fit uses.
FIRST_SEED = 1000
SHORTEST_PASSAGES, REVIEWS_PER_TEXT = 40, 10
SPAN, SPIKES = 16, 300
# In standard deviations of the calm series.
NOTICEABLE_CHANGE = 0.25


def reviews(data: Path, half: slice) -> Inputs:
    return ({"text": row.text} for row in read_dataset(data / "sst2.tsv", "text_a")[half])


def long_reviews(data: Path, half: slice) -> Inputs:
    texts = [given["text"] for given in reviews(data, half)]
    return (
        {"text": " ".join(texts[at : at + REVIEWS_PER_TEXT])} for at in range(0, len(texts), REVIEWS_PER_TEXT)
    )


def _sentences(data: Path, half: slice) -> list[list[str]]:
    return [(row.text or "").split() for row in read_dataset(data / "mrpc.tsv", "#1 String")[half]]


def prompts(data: Path, half: slice) -> Inputs:
    return ({"text": " ".join(words[: max(4, 2 * len(words) // 3)])} for words in _sentences(data, half))


def masks(data: Path, half: slice) -> Inputs:
    for words in _sentences(data, half):
        words[max(range(len(words)), key=lambda at: len(words[at]))] = "[MASK]"
        yield {"text": " ".join(words)}


def questions(data: Path, half: slice) -> Inputs:
    passages = [json.loads(line) for line in (data / "xquad.jsonl").read_text("utf-8").splitlines()]
    for passage in sorted(passages, key=lambda passage: len(passage["context"]))[:SHORTEST_PASSAGES][half]:
        yield {"text": passage["questions"][0]["question"], "text_pair": passage["context"]}


def photos(data: Path, half: slice) -> Inputs:
    return ({"image": row.image} for row in read_dataset(data / "images")[half])


def photo_questions(data: Path, half: slice) -> Inputs:
    question = {"text": "What is in the picture? Answer in one word.", "generate": 1}
    return (given | question for given in photos(data, half))


def planted_spikes(seed: int) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Seasonal or flat noise; the same with a spike of 1 to 4 steps before the latest span; and where."""
    rng = np.random.default_rng(seed)
    for _ in range(SPIKES):
        steps = np.arange(rng.choice([128, 256, 512]))
        season = rng.choice([0, 3, 10]) * np.sin(2 * np.pi * steps / rng.choice([12, 24, 32, 48]))
        calm = 50 + season + rng.normal(0, rng.choice([0.1, 0.5, 1]), len(steps))
        at = (len(steps) - rng.integers(SPAN + 1, 100)) // 4 * 4
        spike = rng.choice([5, 10, 30]) * calm.std() * ((steps >= at) & (steps < at + rng.integers(1, 5)))
        yield calm, calm + spike, int(at)


def series(_data: Path, half: slice) -> Inputs:
    return ({"series": spiked} for _, spiked, _ in planted_spikes(half.start))


class Work(NamedTuple):
    model: str
    inputs: Callable[[Path, slice], Inputs]
    rows: int
    top_three: bool = False
    peers: bool = False
    skipped: tuple[str, ...] = ()
    """Rivals that would take too long."""


WORKS = {
    "text": Work(catalogue.SST2, reviews, 150),
    "peers": Work(catalogue.SST2, reviews, 40, peers=True, skipped=tuple(METHODS)[1:]),
    "long": Work(catalogue.SST2, long_reviews, 6),
    "generation": Work(catalogue.GPT2, prompts, 60, top_three=True),
    "image": Work(catalogue.VIT, photos, 24, skipped=("occlusion", "integrated-gradients")),
    "series": Work(catalogue.CHRONOS, series, 60),
    "mask": Work(catalogue.BERT, masks, 30, top_three=True),
    "span": Work(catalogue.SQUAD, questions, 15, top_three=True),
    "photo-question": Work(catalogue.SMOLVLM, photo_questions, 10, skipped=("occlusion",)),
}


def run(work: Work, inputs: Sequence[dict[str, Any]], names: Sequence[str]) -> None:
    model, peers = flowcore.load_model(work.model), list[flowcore.Method]()
    if work.peers:
        from benchmarks.peers import Captum, Shap

        peers = [Shap(work.model), Captum(work.model)]
    warm = flowcore.explain(model, **inputs[0])
    for peer in peers:
        warm.scores(peer)
    rows: list[Measures] = []
    for index, given in enumerate(inputs):
        start = time.perf_counter()
        quick = flowcore.explain(model, **given, effort=0)
        seconds = {QUICK: time.perf_counter() - start}
        result = quick.refine().including(*peers)
        seconds["evidence"] = time.perf_counter() - start
        for peer in peers:
            start = time.perf_counter()
            result.scores(peer)
            seconds[peer.name] = time.perf_counter() - start
        skipped = {*work.skipped, "random"}
        scores = {name: result.scores(name) for name in (*names, *result.methods[4:]) if name not in skipped}
        scores |= {
            QUICK: quick.scores("evidence"),
            "random": np.random.default_rng(index).random(len(result.tokens)),
        }
        rows.append(measure(result, scores, FIRST_SEED + index, work.top_three))
        for name, took in seconds.items():
            rows[-1][name]["Seconds"] = took
    titles = {method.name: method.label for method in (*METHODS.values(), *peers)}
    report(work.model, rows, titles | {QUICK: "Quick estimate"})


def report(model: str, rows: list[Measures], titles: dict[str, str]) -> None:
    def column(name: str, kind: str) -> np.ndarray:
        return np.array([row[name].get(kind, np.nan) for row in rows], float)

    def cell(name: str, kind: str) -> str:
        values = column(name, kind)
        if np.isnan(values).all():
            return ""
        return {"Contradictions": f"{values.sum():.0f}", "Seconds": f"{values.mean():.2f}"}.get(
            kind, f"{estimate(values):.2f}"
        )

    def ratio(name: str) -> str:
        """Paired, with its error by the delta method."""
        ours, theirs = column("evidence", "Drop"), column(name, "Drop")
        found = ours.mean() / theirs.mean()
        return f"{found:.2f} ± {estimate(ours - found * theirs).error / abs(theirs.mean()):.2f}"

    kinds = list(rows[0]["evidence"])
    table(
        [f"{model} ({len(rows)})", *kinds, "Evidence's drop ÷ this"],
        [[titles[name], *(cell(name, kind) for kind in kinds), ratio(name)] for name in rows[0]],
    )


def spikes(seed: int) -> None:
    model, ranks = flowcore.load_model(catalogue.CHRONOS), dict[str, list[int]]()
    for calm, spiked, at in planted_spikes(seed):
        before, after = (flowcore.explain(model, series=values, effort=0) for values in (calm, spiked))
        assert before.answer and after.answer
        if abs(after.answer.value - before.answer.value) > NOTICEABLE_CHANGE * calm.std():
            for name in (*after.methods, "occlusion"):
                shares = after.refine().shares(name)
                ranks.setdefault(name, []).append(int((shares >= shares[at // SPAN]).sum()))
    table(
        [
            f"Spikes that change the forecast ({len(ranks['evidence'])} of {SPIKES})",
            "Ranked first",
            "In the top two",
        ],
        [
            [METHODS[name].label, *(str(sum(rank <= top for rank in found)) for top in (1, 2))]
            for name, found in ranks.items()
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=[*WORKS, "spikes"], action="append")
    parser.add_argument("--method", choices=METHODS, action="append", help="rivals; default: all")
    parser.add_argument("--rows", type=int, help="in place of each work's own number")
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    print(machine())
    half = slice(int(not options.tuning), None, 2)
    for name in options.only or [*WORKS, "spikes"]:
        if work := WORKS.get(name):
            inputs = list(work.inputs(options.data, half))[: options.rows or work.rows]
            run(work, inputs, list(dict.fromkeys(["evidence", *(options.method or METHODS)])))
        else:
            spikes(half.start)


if __name__ == "__main__":
    main()
