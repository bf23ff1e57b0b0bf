"""A classifier's answers on a data set, beside the right ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from flowcore.core.tokens import word_spans

COLUMNS = {"name": "str", "text": "str", "text_pair": "str", "prediction": "str", "probability": "float64"}
COLUMNS |= {"explained": "str", "gold": "str", "correct": "boolean", "problem": "str"}
MOST_CLASSES = 8
OTHER = "…"
"""Stands for every class that the confusion matrix has no room for."""


@dataclass(frozen=True, eq=False)
class Study:
    model: str
    inputs: pd.DataFrame
    """`COLUMNS` of inputs.parquet, by row. `correct` is missing where there is no label or no answer."""
    words: pd.DataFrame
    """As in words.parquet."""
    pictures: Mapping[int, bytes]
    total: int
    """How many rows there are, finished or not."""
    classes: Sequence[str] = ()
    """In the order of the model's outputs, where that is known."""
    notes: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    """How the model was run, as `ModelOptions`."""
    plain_pictures: Mapping[int, bytes] = field(default_factory=dict)
    """To show until a photo is explained."""
    unmatched: Sequence[str] = ()
    """The labels that match no class, the commonest first."""

    @cached_property
    def nbytes(self) -> int:
        tables = sum(int(table.memory_usage(deep=True).sum()) for table in (self.inputs, self.words))
        return 3 * tables + sum(map(len, self.pictures.values()))

    @cached_property
    def answered(self) -> pd.DataFrame:
        """The most confident first."""
        rows = self.inputs[self.inputs["prediction"].notna()]
        return rows.sort_values("probability", ascending=False, kind="stable")

    @cached_property
    def judged(self) -> pd.DataFrame:
        return self.answered[self.answered["correct"].notna()]

    @cached_property
    def errors(self) -> pd.DataFrame:
        return self.judged[~self.judged["correct"]]

    @cached_property
    def failed(self) -> pd.DataFrame:
        return self.inputs[self.inputs["problem"].notna()]

    @cached_property
    def has_photos(self) -> bool:
        return bool(self.pictures) or (len(self.answered) > 0 and self.answered["text"].isna().all())

    @cached_property
    def error_kinds(self) -> pd.Series:
        """How often each (right label, answer) occurs among the errors, the commonest first."""
        return self.errors.groupby(["gold", "prediction"]).size().sort_values(ascending=False, kind="stable")

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """[right label, answer]. Of many classes it names those with the most errors."""
        gold, answers = self.judged["gold"], self.judged["prediction"]
        by_need = [*self.errors["gold"].value_counts().index, *gold.value_counts().index]
        rows = sorted(list(dict.fromkeys(by_need))[:MOST_CLASSES])
        columns = list(dict.fromkeys([*rows, *self.errors["prediction"].value_counts().index]))
        columns = sorted(columns[: MOST_CLASSES + 2]) if len(columns) < 4 else columns[: MOST_CLASSES + 2]
        counts = (
            pd.Series(1, gold.index).groupby([_among(gold, rows), _among(answers, columns)]).sum().unstack()
        )
        order = (
            [name for name in (*names, OTHER) if name in names or name in axis]
            for names, axis in ((rows, counts.index), (columns, counts.columns))
        )
        return counts.reindex(index=next(order), columns=next(order)).fillna(0).astype(int)

    def cell(self, gold: str, answer: str) -> pd.DataFrame:
        """The rows in one cell of the confusion matrix."""
        rows, (labels, answers) = self.judged, self.confusion.axes
        return rows[(_among(rows["gold"], labels) == gold) & (_among(rows["prediction"], answers) == answer)]

    def evidence(self, rows: Sequence[int]) -> dict[int, dict[str, float]]:
        """For each of `rows` whose own answer has been explained, its words' evidence for that answer."""
        words = self.words[self.words["row"].isin(rows)]
        words = words[words["explained"].to_numpy() == self.inputs.loc[words["row"], "prediction"].to_numpy()]
        return {
            row: dict(zip(part["word"], part["evidence"], strict=True)) for row, part in words.groupby("row")
        }


def containing(rows: pd.DataFrame, letters: str) -> pd.DataFrame:
    """Those with `letters` in a text, or in a photo's name, in any case."""
    texts = rows["text"].fillna(rows["name"]), rows["text_pair"].fillna("")
    first, second = (text.str.contains(letters, case=False, regex=False) for text in texts)
    return rows[first | second]


def spans_of(word: str, text: str) -> list[tuple[int, int]]:
    return [(start, stop) for start, stop in word_spans(text) if text[start:stop].lower() == word]


def typed(inputs: pd.DataFrame) -> pd.DataFrame:
    return inputs.reindex(columns=list(COLUMNS)).astype(COLUMNS)


def _among(labels: pd.Series, named: Sequence[str]) -> pd.Series:
    return labels.where(labels.isin(named), OTHER)
