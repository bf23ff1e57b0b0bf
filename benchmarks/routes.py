"""Block the 30 edges that evidence's routes rank highest, beside the 30 largest attention weights.

python -m benchmarks.routes DATA

DATA is as for benchmarks.faithfulness, and the rows are the same.
"""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np

import flowcore
from benchmarks.faithfulness import WORKS
from benchmarks.reporting import machine, table
from flowcore.analysis.flowmap import whole_map

EDGES = 30
ROWS = {"text": 60, "generation": 30, "mask": 20, "span": 8, "series": 30, "image": 8}


def largest(values: np.ndarray) -> np.ndarray:
    return np.column_stack(np.unravel_index(np.argsort(-values, axis=None)[:EDGES], values.shape))


def measure(result: flowcore.Explanation, rng: np.random.Generator) -> list[float]:
    assert result.answer is not None and result.answer.output is not None
    routes, scores = result.handovers, result.scores("evidence")
    weights = result.record.attention.mean * (1 - np.eye(len(scores)))
    # A value has no side to support, so its edges are those that push the way that the whole input does.
    sign = 1 if result.answer.is_probability else np.sign(scores.sum())
    cases = [
        largest(sign * routes.edges),
        largest(weights),
        largest(rng.random(weights.shape) * (weights > 0)),
    ]
    falls = [
        sign * (result.answer.output - (cut.output or 0)) for cut in result.require_model().blocked(cases)
    ]
    found, whole = whole_map(result, "evidence"), abs(scores).sum()
    drawn = found.width(range(len(found.bands))) / whole
    return [*falls, abs(routes.untraced).sum() / whole, drawn]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    arguments = parser.parse_args()
    print(machine())
    rows = []
    for name in arguments.only:
        model, rng = flowcore.load_model(WORKS[name].model), np.random.default_rng(0)
        inputs = islice(WORKS[name].inputs(arguments.data, slice(1, None, 2)), ROWS[name])
        found = np.array([measure(flowcore.explain(model, **given), rng) for given in inputs])
        falls, (untraced, drawn) = found[:, :3], np.median(found[:, 3:], axis=0)
        means, sizes = falls.mean(axis=0), abs(falls).mean(axis=0)
        errors = falls.std(axis=0, ddof=1) / np.sqrt(len(falls))
        rows.append(
            [
                f"{name} ({len(found)})",
                *(f"{mean:.2f} ± {error:.2f}" for mean, error in zip(means, errors, strict=True)),
                f"{means[0] / means[1]:.1f}×",
                f"{sizes[0] / sizes[1]:.1f}×",
                f"{int((falls[:, 0] <= abs(falls[:, 1])).sum())}",
                f"{untraced:.0%}",
                f"{drawn:.0%}",
            ]
        )
    header = [
        "Input",
        "Fall: routes",
        "Attention",
        "Random",
        "Ratio of falls",
        "Ratio of sizes",
        "Routes lose",
    ]
    table([*header, "Untraced", "In drawn bands"], rows)


if __name__ == "__main__":
    main()
