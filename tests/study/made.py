"""Small studies: one with known answers, and one from running a model."""

import pandas as pd

from flowcore.batch import Job
from flowcore.batch.explaining import LoadedRow
from flowcore.inputs.datasets import Row
from flowcore.study.answers import Study, typed
from flowcore.study.live import LiveRun, explaining_order


def known(texts, gold, answers, chances=0.9, words=(), classes=()):
    inputs = pd.DataFrame({"text": texts, "gold": gold, "prediction": answers, "probability": chances})
    inputs["correct"], inputs["name"] = (
        (inputs.gold == inputs.prediction).astype("boolean").where(inputs.gold.notna()),
        "a row",
    )
    lines = pd.DataFrame(words, columns=["row", "explained", "word", "evidence"])
    return Study("a model", typed(inputs), lines, {}, len(inputs), classes)


def live(model, texts, labels, explained=None, **job):
    rows = pd.DataFrame({"name": "a row", "text": texts, "text_pair": None})
    run = LiveRun("a model", rows, lambda at: LoadedRow(Row(at, "a row", texts[at])), Job(**job))
    while run.answered < run.total:
        run.answer_some(model)
    wanted = explaining_order(run.study(pd.Series(labels, dtype="str")))[:explained]
    while set(wanted) - run.explained:
        run.explain_some(model, wanted)
    return run.study(pd.Series(labels, dtype="str"))
