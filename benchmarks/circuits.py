"""Time a GPT-2 trace, and score a merged circuit against the known indirect-object heads.

python -m benchmarks.circuits
python -m benchmarks.circuits --prompts 0    # only the timings
python -m benchmarks.circuits --samples 0    # ablate each edge in every prompt, as published; much slower
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from flowcore.circuits import KNOWN_IOI_HEADS, TASKS, MergedCircuit, Tracer

MODEL = "openai-community/gpt2"
KNOWN = {head for heads in KNOWN_IOI_HEADS.values() for head in heads}
# Franco and Crovella keep an edge that 30 of their 256 prompts share, and that moves the answer by 0.2.
SHARE_OF_PROMPTS = 30 / 256
MIN_EFFECT = 0.2
PUBLISHED = (0.576, 0.731)
REPEATS = 7


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_traces(model: Any, tokenizer: Any) -> None:
    print("| Task | Tokens | Nodes | Edges | First trace, s | Warm trace, s | Forward pass, s | Ratio |")
    print("|---" * 8 + "|")
    for task in TASKS.values():
        # A tracer for each task, so that every first trace starts with no decompositions.
        trace = partial(
            Tracer(model, tokenizer).trace, task.example.text, task.example.good, task.example.bad
        )
        first = seconds(trace)
        circuit = trace()
        forward = partial(torch.no_grad()(model), torch.tensor([circuit.prompt.token_ids]), use_cache=False)
        # In turns, so that other load on the machine slows both alike.
        pairs = [(seconds(trace), seconds(forward)) for _ in range(REPEATS)]
        warm, plain = map(statistics.median, zip(*pairs, strict=True))
        size = f"{len(circuit.tokens)} | {len(circuit.nodes)} | {len(circuit.edges)}"
        print(f"| {task.title} | {size} | {first:.2f} | {warm:.2f} | {plain:.3f} | {warm / plain:.1f} |")


def score_row(name: str, merged: MergedCircuit) -> str:
    found = len(merged.heads & KNOWN)
    precision, recall = found / max(len(merged.heads), 1), found / len(KNOWN)
    return f"| {name} | {len(merged.edges)} | {len(merged.heads)} | {precision:.3f} | {recall:.3f} |"


def score_circuit(tracer: Tracer, prompts: int, samples: int | None, seed: int) -> None:
    start = time.perf_counter()
    merged = tracer.trace_many(TASKS["ioi"].prompts(prompts, seed))
    min_prompts = math.ceil(SHARE_OF_PROMPTS * prompts)
    measured = tracer.measure(merged.frequent(min_prompts), samples, seed)
    elapsed = time.perf_counter() - start
    print(f"\n{len(merged.circuits)} of {prompts} prompts traced and pruned in {elapsed:.0f} s\n")
    print("| Circuit | Edges | Heads | Precision | Recall |\n|---|---|---|---|---|")
    print(score_row("all traces merged", merged))
    print(score_row(f"edges in ≥ {min_prompts} prompts", measured))
    for effect in (MIN_EFFECT / 2, MIN_EFFECT, MIN_EFFECT * 2):
        print(score_row(f"and effect ≥ {effect}", measured.effective(effect)))
    print(f"| Franco & Crovella, effect ≥ {MIN_EFFECT} | | | {PUBLISHED[0]} | {PUBLISHED[1]} |")
    missed = sorted(KNOWN - measured.effective(MIN_EFFECT).heads)
    print(f"\nMissed at {MIN_EFFECT}:", ", ".join(f"{layer}.{head}" for layer, head in missed) or "none")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--prompts", type=int, default=256, help="prompts to merge; 0 only times the traces")
    parser.add_argument("--samples", type=int, default=8, help="prompts to ablate each edge in; 0 for all")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    model = AutoModelForCausalLM.from_pretrained(MODEL, attn_implementation="eager").eval()
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    print(f"{MODEL}, {torch.get_num_threads()} thread(s)\n")
    time_traces(model, tokenizer)
    if arguments.prompts:
        score_circuit(Tracer(model, tokenizer), arguments.prompts, arguments.samples or None, arguments.seed)


if __name__ == "__main__":
    main()
