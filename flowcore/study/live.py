"""A data set that is run in memory, a few seconds at a time, so that a page can fill in between them.

Every row is answered first, which is quick and gives the accuracy. Explanations follow.
"""

import base64
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from flowcore.batch.explaining import GROUP_ROWS, LoadedRow, explain_rows, group_size, groups
from flowcore.batch.gold import Gold
from flowcore.batch.job import Job
from flowcore.errors import ModelError
from flowcore.figures import regions
from flowcore.inputs.images import read_image
from flowcore.models.classes import short_class_names
from flowcore.models.probe import Model
from flowcore.models.request import READING_OPTIONS
from flowcore.study.answers import Study, typed

STEP_SECONDS, MOST_ANSWERED = 2.0, 2048
BYTES_PER_ROW = 2000


class LiveRun:
    def __init__(self, name: str, rows: pd.DataFrame, load: Callable[[int], LoadedRow], job: Job) -> None:
        """`rows` has each one's name and texts, by index, and `load` gives one to run."""
        self.name, self._rows, self._load, self._job = name, rows[["name", "text", "text_pair"]], load, job
        self._answers: list[pd.DataFrame] = []
        self._words: list[pd.DataFrame] = []
        self._pictures, self._plain = dict[int, bytes](), dict[int, bytes]()
        self._unexplained: dict[int, str] = {}
        self._names: list[str] = []
        self._rates = {"answer": 4 / STEP_SECONDS, "explain": 1 / STEP_SECONDS}
        self._lock = threading.Lock()
        self.answered, self.explained, self.total = 0, set[int](), len(rows)
        self.nbytes = 10 * int(rows.memory_usage(deep=True).sum()) + BYTES_PER_ROW * len(rows)

    @property
    def version(self) -> tuple[int, int]:
        return self.answered, len(self.explained)

    def answer_some(self, model: Model) -> None:
        from flowcore.models.predicting import Prediction, classes_of, predict  # loads torch

        if not (names := classes_of(model)):
            raise ModelError(
                f"{self.name} is {model.family.description} with no classes; choose a classifier."
            )
        with self._lock:
            self._names = self._job.classes(names)
            start, first = time.monotonic(), self.answered
            indices = self._rows.index[first : first + self._count("answer", MOST_ANSWERED)]
            rows = list(map(self._load, indices))
            found = iter(predict(model, [one.model_input(self._job) for one in rows if not one.row.problem]))
            answers = [
                Prediction(None, None, one.row.problem) if one.row.problem else next(found) for one in rows
            ]
            self._answers.append(
                pd.DataFrame(answers, indices, ["prediction", "probability", "problem"], object)
            )
            photos = (one for one, answer in zip(rows, answers, strict=True) if one.contents and answer.label)
            self._plain |= {one.row.index: regions.small_jpeg(read_image(one.contents)) for one in photos}
            self.answered += len(rows)
            self._timed("answer", len(rows), start)

    def explain_some(self, model: Model, wanted: Sequence[int]) -> None:
        """The first few of `wanted` that have no explanation yet."""
        from flowcore.models.predicting import takes_groups  # loads torch

        with self._lock:
            start, waiting = time.monotonic(), [at for at in wanted if at not in self.explained]
            rows = [self._load(at) for at in waiting[: self._count("explain", GROUP_ROWS)]]
            for group in groups(rows, group_size(self._job, takes_groups(model))):
                for outcome in explain_rows(model, self._job, group):
                    lines = [
                        (outcome.row, outcome.answer["explained"], *one) for one in outcome.words.items()
                    ]
                    self._words += [_words(lines)] * bool(lines)
                    if outcome.picture:
                        self._pictures[outcome.row] = base64.b64decode(outcome.picture)
                    if outcome.problem:
                        self._unexplained[outcome.row] = outcome.problem
                    self.explained.add(outcome.row)
            self._words = [pd.concat(self._words, ignore_index=True)] if self._words else []
            self._timed("explain", len(rows), start)

    def study(self, labels: pd.Series) -> Study:
        """What is known so far. `labels` has each row's right label, as it is written."""
        answers = pd.concat([pd.DataFrame(), *self._answers])
        inputs = typed(self._rows.loc[answers.index].join(answers))
        gold = Gold.of(labels.value_counts().to_dict(), self._names)
        if gold:
            matched = labels.loc[inputs.index].map(gold.matched).astype("str")
            inputs["gold"] = matched.fillna(labels)
            is_judged = matched.notna() & inputs["prediction"].notna()
            inputs["correct"] = (matched == inputs["prediction"]).astype("boolean").where(is_judged)
        notes = list(gold.notes if gold else ())
        if unexplained := list(self._unexplained.values()):
            notes.append(f"{len(unexplained):,} of the answers could not be explained. {unexplained[0]}")
        options = {name: value for name in READING_OPTIONS if (value := getattr(self._job, name)) is not None}
        return Study(
            self.name,
            inputs,
            words=pd.concat([_words([]), *self._words]),
            pictures=dict(self._pictures),
            total=self.total,
            classes=short_class_names(self._names),
            notes=notes,
            options=options,
            plain_pictures=dict(self._plain),
            unmatched=list(gold.unmatched if gold else ()),
        )

    def _count(self, kind: str, most: int) -> int:
        return int(np.clip(np.ceil(self._rates[kind] * STEP_SECONDS), 1, most))

    def _timed(self, kind: str, count: int, start: float) -> None:
        if count:  # A few short rows must not promise too much of the next.
            self._rates[kind] = min(4 * self._rates[kind], count / max(time.monotonic() - start, 1e-3))


def explaining_order(study: Study) -> list[int]:
    """Errors, from the most confident, in turn with a random sample, so that a part stands for the whole."""
    errors = study.errors.index.to_numpy()
    rest = np.random.default_rng(0).permutation(study.answered.index.difference(errors))
    turns = np.concatenate([np.arange(len(errors)), np.arange(len(rest)) + 0.5])
    return np.concatenate([errors, rest])[turns.argsort()].tolist()


def _words(lines: Sequence[tuple[int, str, str, float]]) -> pd.DataFrame:
    kinds = {"row": "int64", "explained": "str", "word": "str", "evidence": "float64"}
    return pd.DataFrame(lines, columns=list(kinds)).astype(kinds)
