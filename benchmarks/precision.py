"""Whether running the rough reruns in bfloat16 changes any conclusion.

python -m benchmarks.precision DATA

On a CPU without bfloat16, its rounding is applied around float32 products, as the hardware would.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

import flowcore
from benchmarks.faithfulness import WORKS
from benchmarks.reporting import machine, table
from flowcore.methods.attribution import Attribution
from flowcore.models import kernels

ROWS = {"text": 60, "generation": 20, "mask": 10, "image": 4}


def _rounded_product(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    def rounded(values: Any) -> Any:
        return None if values is None else values.to(weight.dtype).float()

    return rounded(torch.nn.functional.linear(rounded(x), rounded(weight), rounded(bias)))


@contextmanager
def bfloat16(used: bool) -> Iterator[None]:
    emulated = {"HAS_ONEDNN": True, "_product": _rounded_product} if used and not kernels.HAS_BFLOAT16 else {}
    with patch.multiple(kernels, HAS_BFLOAT16=used, **emulated):
        yield


def measured(model: Any, given: dict[str, Any], rough: bool) -> Attribution:
    with bfloat16(rough):
        attribution = flowcore.explain(model, **given).attribution
    assert attribution is not None
    return attribution


def named(attribution: Attribution) -> list[tuple[int, ...]]:
    finding = attribution.finding
    assert finding is not None
    return [removal.positions for removal in ([finding.together] if finding.together else finding.alone)]


def compared(model: Any, given: dict[str, Any]) -> tuple[bool, bool, bool, int, float]:
    rough, exact = (measured(model, given, used) for used in (True, False))
    top = abs(exact.scores).max()
    return (
        rough.precision == "bfloat16",
        bool(rough.scores.argmax() == exact.scores.argmax()),
        named(rough) == named(exact),
        int(((rough.scores * exact.scores < 0) & (abs(exact.scores) > top / 10)).sum()),
        float(abs(rough.scores - exact.scores).max() / top),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data, rows = parser.parse_args().data, []
    print(machine(), "bfloat16 is", "native" if kernels.HAS_BFLOAT16 else "emulated")
    for name, count in ROWS.items():
        model, inputs = (
            flowcore.load_model(WORKS[name].model),
            list(WORKS[name].inputs(data, slice(1, None, 2))),
        )
        used, same_top, same_named, flips, gaps = np.transpose(
            [compared(model, one) for one in inputs[:count]]
        )
        counts = (f"{column.sum():.0f}" for column in (used, same_top, same_named, flips))
        rows.append([f"{model.name} ({count})", *counts, f"{np.median(gaps):.1%}", f"{gaps.max():.1%}"])
    table(
        [
            "Model",
            "Used bfloat16",
            "Same top part",
            "Same parts named",
            "Signs changed, over a tenth of the top score",
            "Largest change ÷ top score, median",
            "Worst",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
