"""Two runs on the same rows, and the answers on which they differ."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from flowcore.errors import InputError
from flowcore.study.answers import Study


@dataclass(frozen=True, eq=False)
class Changes:
    first: Study
    second: Study

    @cached_property
    def by_number(self) -> dict[str, str]:
        """Where the models name their classes differently, the first's name for each of the second's."""
        ours, theirs = ([name.casefold() for name in one.classes] for one in (self.first, self.second))
        return (
            dict(zip(theirs, ours, strict=True))
            if len(ours) == len(theirs) and not {*ours} & {*theirs}
            else {}
        )

    @cached_property
    def shared(self) -> pd.DataFrame:
        """The rows that both have answered, in whatever order they came. The second's columns end in `_2`."""
        first, second = (_keyed(one) for one in (self.first, self.second))
        rows = first.merge(second, on=["key", "turn"], suffixes=("", "_2")).dropna(
            subset=["prediction", "prediction_2"]
        )
        if rows.empty and all(len(one.inputs) == one.total for one in (self.first, self.second)):
            raise InputError("These two runs have no answered row in common; choose one on the same data.")
        answers = rows["prediction_2"].str.casefold().replace(self.by_number)
        rows["is_changed"] = answers != rows["prediction"].str.casefold()
        # Both are judged by the first run's labels.
        rows["correct_2"] = (
            (answers == rows["gold"].str.casefold()).astype("boolean").where(rows["correct"].notna())
        )
        return rows

    @cached_property
    def changed(self) -> pd.DataFrame:
        """Those on which both are surest come first."""
        rows = self.shared[self.shared["is_changed"]]
        return rows.loc[
            (rows["probability"] + rows["probability_2"]).sort_values(ascending=False, kind="stable").index
        ]

    @property
    def mended(self) -> int:
        return int(self.changed["correct_2"].sum())

    @property
    def broken(self) -> int:
        return int(self.changed["correct"].sum())


def _keyed(study: Study) -> pd.DataFrame:
    rows = study.inputs.rename_axis("row").reset_index()
    rows["key"] = rows["text"].fillna(rows["name"]) + "\n" + rows["text_pair"].fillna("")
    return rows.assign(turn=rows.groupby("key").cumcount())
