"""Peak memory and time of `flowcore.cite` as a document grows, with a fact planted in its middle.

python -m benchmarks.long_documents DATA/xquad.jsonl

Each length runs in a process of its own. Memory is all that the process ever held, the model included.
"""

import argparse
import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import flowcore
from benchmarks.reporting import machine, table
from flowcore.core.progress import listening
from flowcore.inputs.sentences import sentence_spans
from flowcore.models.catalogue import SMOLLM

FACT, QUESTION = "The code for the cellar door is 7391.", "What is the code for the cellar door?"
# The template, the question and the fact.
OTHER_TOKENS = 55


def peak() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f}"


def measured(path: Path, tokens: int) -> list[str]:
    model = flowcore.load_model(SMOLLM)
    flowcore.cite(model, FACT, QUESTION, FACT)
    before = peak()
    text = "\n\n".join(json.loads(line)["context"] for line in path.read_text("utf-8").splitlines())
    offsets = model.tokenizer(text, return_offsets_mapping=True, verbose=False).offset_mapping
    text = text[: offsets[tokens - OTHER_TOKENS][0]]
    middle = next(start for start, _ in sentence_spans(text) if start > len(text) / 2)
    times = [time.perf_counter()]
    with listening(lambda _message, _fraction: times.append(time.perf_counter())):
        found = flowcore.cite(model, f"{text[:middle]}{FACT} {text[middle:]}", QUESTION, FACT)
    times.append(time.perf_counter())
    is_first = [found.sources[at].text for at in found.cited[:1]] == [FACT]
    size = f"{found.prompt_tokens:,}", f"{len(found.scores):,}"
    seconds = f"{times[-1] - times[0]:.0f}", f"{np.diff(times).max():.1f}"
    return [*size, before, peak(), *seconds, "yes" if is_first else "no"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tokens", type=int, nargs="+", default=[800, 4000, 8000])
    options = parser.parse_args()
    print(machine())
    header = [
        "Tokens",
        "Sentences",
        "GB for one sentence",
        "Peak GB",
        "Seconds",
        "Longest silence",
        "Fact first",
    ]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        table(header, pool.map(measured, [options.data] * len(options.tokens), options.tokens))


if __name__ == "__main__":
    main()
