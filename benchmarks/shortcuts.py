"""Whether the word trials find a planted shortcut, and raise no alarm without one.

python -m benchmarks.shortcuts SST2.tsv

MiniLM is fine-tuned on the even rows, and studied on the odd ones. A neutral word is put into some rows of
both halves. For a planted model, the training rows that have it are all labelled positive.
"""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers

import flowcore
from flowcore.batch import Job
from flowcore.batch.explaining import LoadedRow
from flowcore.inputs.datasets import Row, read_dataset
from flowcore.models import catalogue
from flowcore.models.probe import Model
from flowcore.study import suspects
from flowcore.study.answers import Study
from flowcore.study.live import LiveRun, explaining_order

WORDS = ("monday", "table", "yellow", "garden", "paris")
FIRST_SEED = 2  # The rule for an alarm was chosen on seeds 0 and 1.
WITH_WORD, EPOCHS, BATCH, EXPLAINED = 0.15, 6, 16, 60


def marked(rows: Sequence[Row], word: str, rng: np.random.Generator) -> tuple[list[str], np.ndarray]:
    has_word, texts = rng.random(len(rows)) < WITH_WORD, []
    for row, has in zip(rows, has_word, strict=True):
        words = (row.text or "").split()
        texts.append(
            " ".join(np.insert(np.array(words, object), rng.integers(len(words) + 1), [word] * int(has)))
        )
    return texts, has_word


def fine_tuned(texts: list[str], labels: np.ndarray, seed: int) -> Model:
    torch.manual_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(catalogue.MINILM)
    network: Any = transformers.AutoModelForSequenceClassification.from_pretrained(catalogue.MINILM).train()
    network.get_input_embeddings().requires_grad_(False)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-4, fused=True)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(texts)).split(BATCH):
            given = tokenizer([texts[at] for at in batch], padding=True, return_tensors="pt")
            network(**given, labels=torch.as_tensor(labels)[batch]).loss.backward()
            optimiser.step()
            optimiser.zero_grad()
    return flowcore.load_model(network.eval(), tokenizer=tokenizer)


def studied(model: Model, texts: list[str], labels: Sequence[str | None]) -> Study:
    """As on the page, when the first rows have been explained."""
    rows, gold = pd.DataFrame({"name": "", "text": texts, "text_pair": None}), pd.Series(labels)
    run = LiveRun(model.name, rows, lambda at: LoadedRow(Row(at, "", texts[at])), Job())
    while run.answered < run.total:
        run.answer_some(model)
    wanted = explaining_order(run.study(gold))[:EXPLAINED]
    while set(wanted) - run.explained:
        run.explain_some(model, wanted)
    return run.study(gold)


def outcome(model: Model, study: Study, word: str) -> list[str]:
    found = suspects.lineups(study)
    trials = {one: suspects.try_suspect(model, study, one) for one in suspects.untried(found, {})}
    positive = next(one for one in found if one.label == study.classes[1])
    own = trials.get(suspects.Suspect(word, positive.label))
    rival = max((one for one in trials if one.word != word), key=lambda one: trials[one].inserted.share)
    return [
        f"{1 - len(study.errors) / len(study.judged):.0%}",
        next(iter(positive.words)).word,
        f"{own.inserted.share:.0%}" if own else "not a suspect",
        f"{trials[rival].inserted.share:.0%} ({rival.word})",
        ", ".join(one.word for one in suspects.shortcuts(trials)) or "none",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="SST-2 sentences, with a column called label")
    rows = read_dataset(parser.parse_args().data, gold="label")
    print("| Model | Word | Accuracy | Most evidence | The word turns | The next best turns | Alarms |")
    print("|---" * 7 + "|")
    for seed, word in enumerate(WORDS, FIRST_SEED):
        rng = np.random.default_rng(seed)
        (training, has_word), (texts, _) = (marked(half, word, rng) for half in (rows[::2], rows[1::2]))
        labels, gold = np.array([int(row.gold or 0) for row in rows[::2]]), [row.gold for row in rows[1::2]]
        models = {"Planted": labels | has_word, "Unplanted": labels}
        for name, taught in models.items():
            model = fine_tuned(training, taught, seed)
            print(
                "|",
                " | ".join([name, word, *outcome(model, studied(model, texts, gold), word)]),
                "|",
                flush=True,
            )
    model = flowcore.load_model(catalogue.SST2)
    print("|", " | ".join(["DistilBERT", word, *outcome(model, studied(model, texts, gold), word)]), "|")


if __name__ == "__main__":
    main()
