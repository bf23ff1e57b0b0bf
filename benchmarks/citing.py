"""Compare `flowcore.cite` with ContextCite's method, on the half of XQuAD that nothing was tuned on.

python -m benchmarks.citing DATA/xquad.jsonl

The peer (Cohen-Wang et al., NeurIPS 2024) keeps each sentence with probability ½ in 64 reruns, and fits a
Lasso to the answer's log-odds. It and the measures run the model with transformers alone.
"""

import argparse
import json
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler
from transformers import AutoModelForCausalLM

import flowcore
from benchmarks.measures import TEXT_KEPT
from benchmarks.reporting import machine, table
from flowcore.core.ranking import estimate, rank_correlation
from flowcore.inputs.sentences import sentence_spans
from flowcore.models.catalogue import SMOLLM

PEER_RERUNS, PEER_ALPHA = 64, 0.01
TEST_SUBSETS, OTHER_PASSAGES, ANSWER_TOKENS, FEWEST_SENTENCES = 32, 3, 32, 3
OURS, PEER = "flowcore", "ContextCite's method"


def questions(path: Path, count: int, others: int) -> Iterator[tuple[str, str]]:
    """A passage of the odd rows, at a random place among `others` on other topics, and its first question."""
    rows, rng = (
        [json.loads(line) for line in path.read_text("utf-8").splitlines()][1::2],
        np.random.default_rng(1),
    )
    rows = [rows[at] for at in rng.permutation(len(rows))]
    for row in [one for one in rows if len(sentence_spans(one["context"])) >= FEWEST_SENTENCES][:count]:
        passages = rng.permutation([one["context"] for one in rows if one["title"] != row["title"]])[
            :others
        ].tolist()
        passages.insert(rng.integers(others + 1), row["context"])
        yield "\n\n".join(passages), row["questions"][0]["question"]


def compared(model: Any, plain: Any, text: str, question: str, seed: int) -> dict[str, tuple[float, ...]]:
    """For each method: the subset correlation, the top sentence's drop, and the seconds."""
    answer = flowcore.cite(model, text, question, generate=ANSWER_TOKENS, effort=0).answer
    started = time.perf_counter()
    found = flowcore.cite(model, text, question, answer)
    seconds, context, count = {OURS: time.perf_counter() - started}, found.context, len(found.scores)
    ids, rng = model.tokenizer(answer).input_ids, np.random.default_rng(seed)

    @torch.no_grad()
    def log_probability(kept: tuple[bool, ...]) -> float:
        left = context.text(
            [one for one, is_kept in zip(context.sentences, kept, strict=True) if not is_kept]
        )
        turn = [{"role": "user", "content": f"Context: {left}\n\n" * bool(left) + f"Question: {question}"}]
        prompt = model.tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_dict=False)
        logits = plain(torch.tensor([prompt + ids[:-1]]), logits_to_keep=len(ids), use_cache=False).logits[0]
        return float(logits.log_softmax(dim=1)[range(len(ids)), ids].sum())

    started, masks = time.perf_counter(), rng.random((PEER_RERUNS, count)) < 0.5
    outputs, scaler = np.array([log_probability(tuple(mask)) for mask in masks]), StandardScaler()
    log_odds = (outputs - np.log(-np.expm1(outputs))) / len(ids)
    weights = Lasso(PEER_ALPHA).fit(scaler.fit_transform(masks), log_odds).coef_ / scaler.scale_
    seconds[PEER] = time.perf_counter() - started

    output = cache(log_probability)
    sizes = np.round(count * rng.uniform(*TEXT_KEPT, TEST_SUBSETS)).clip(1, count - 1)
    subsets = np.array([rng.permutation(count) < size for size in sizes])
    real, whole = np.array([output(tuple(kept)) for kept in subsets]), output((True,) * count)
    print(f"{found.prompt_tokens} tokens, {count} sentences, {len(found.effects) - 1} reruns", end=": ")
    return {
        name: (
            rank_correlation(subsets @ scores, real),
            whole - output(tuple(np.arange(count) != scores.argmax())),
            seconds[name],
        )
        for name, scores in ((OURS, found.scores), (PEER, weights))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--alone", type=int, default=30, help="how many passages to ask about alone")
    parser.add_argument("--buried", type=int, default=12, help="and how many among others")
    options = parser.parse_args()
    model, plain = (
        flowcore.load_model(SMOLLM),
        AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32),
    )
    print(machine())
    for title, count, others in (("Alone", options.alone, 0), ("Buried", options.buried, OTHER_PASSAGES)):
        found = []
        for seed, asked in enumerate(questions(options.data, count, others)):
            found.append(compared(model, plain, *asked, seed))
            print(np.round(list(found[-1].values()), 2).tolist(), flush=True)
        if not found:
            continue
        ours, peer = (np.array([one[name] for one in found]) for name in (OURS, PEER))
        rows = [
            [name, *(f"{estimate(column):.2f}" for column in values.T)]
            for name, values in ((OURS, ours), (PEER, peer), ("Difference", ours - peer))
        ]
        table([f"{title} ({len(found)})", "Subset correlation", "Top-sentence drop", "Seconds"], rows)
        ratios, overall = peer[:, 2] / ours[:, 2], peer[:, 2].sum() / ours[:, 2].sum()
        print(f"{overall:.1f}× as fast; from {ratios.min():.1f}× to {ratios.max():.1f}×\n")


if __name__ == "__main__":
    main()
