"""What a batch found, for people and as JSON."""

import json
import math
from collections import Counter
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from flowcore.batch.gold import Gold
from flowcore.batch.statistics import KEYS, estimates
from flowcore.core.counting import counted
from flowcore.core.ranking import Estimate, estimate
from flowcore.core.terminal import printable

TOP_WORDS = 10
# Words rank as if each had also been in this many inputs with no effect, so that one input is not enough.
PRIOR_INPUTS = 5
MOST_PRINTED = 10


class Word(NamedTuple):
    word: str
    inputs: int
    mean: float
    """Of its evidence, over those inputs."""
    error: float


class Problem(NamedTuple):
    row: int
    name: str
    problem: str


@dataclass(frozen=True, eq=False)
class About:
    terms: dict[str, Any]
    """The model and the job."""
    rows: int
    resumed: int
    """How many rows an earlier run had explained."""
    gold: Gold | None
    sources: dict[str, str]
    """The folders of the model and the photos."""
    model_classes: list[str]


@dataclass(frozen=True, eq=False)
class Summary(About):
    out: Path
    explained: int
    right: int
    judged: int
    """How many rows have both an answer and a label that matches a class."""
    problems: list[Problem]
    notes: dict[str, int]
    """With the number of inputs that each applies to."""
    classes: dict[str, int]
    """How many inputs each class was explained for, the commonest first."""
    words: dict[str, list[Word]]
    measures: pd.DataFrame
    """As in measures.parquet."""

    @property
    def accuracy(self) -> float | None:
        return self.right / self.judged if self.judged else None

    @property
    def estimates(self) -> dict[tuple[str, str, str], Estimate]:
        return estimates(self.measures)

    def to_json(self) -> str:
        counts = self.measures.groupby(KEYS)["value"].count()
        measures = [
            dict(zip(KEYS, key, strict=True)) | _finite(found) | {"rows": int(counts[key])}
            for key, found in self.estimates.items()
        ]
        classes = [
            {"class": name, "inputs": count, "words": [_finite(word) for word in self.words.get(name, ())]}
            for name, count in self.classes.items()
        ]
        found: dict[str, Any] = {
            "terms": self.terms,
            "rows": self.rows,
            "explained": self.explained,
            "notes": self.notes,
        }
        found |= {"sources": self.sources, "model_classes": self.model_classes}
        if self.gold:
            found["gold"] = {"accuracy": self.accuracy, "right": self.right, "judged": self.judged}
            found["gold"] |= {"unmatched": self.gold.unmatched, "notes": self.gold.notes}
        problems = [problem._asdict() for problem in self.problems]
        return json.dumps(found | {"classes": classes, "measures": measures, "problems": problems}, indent=1)

    def __str__(self) -> str:
        sections = [[f"{self.terms['model']}: explained {self.explained:,} of {_inputs(self.rows)}."]]
        if self.judged:
            sections[0].append(f"Accuracy: {self.accuracy:.1%}, or {self.right:,} of {_inputs(self.judged)}.")
        sections[0] += self.gold.notes if self.gold else []
        sections[0] += _first([f"{note} ({_inputs(count)})" for note, count in self.notes.items()])
        for name, count in list(self.classes.items())[:MOST_PRINTED]:
            if words := self.words.get(name):
                lines = [[w.word, _shown(Estimate(w.mean, w.error)), f"{w.inputs:,}"] for w in words]
                heading = f"Words that most drive {name!r} ({_inputs(count)})"
                sections.append([heading, *_aligned([["word", "mean evidence", "inputs"], *lines])])
        if self.classes and (not self.words or len(self.classes) > MOST_PRINTED):
            counts = [f"  {name!r}: {_inputs(count)}" for name, count in self.classes.items()]
            sections.append(["Classes explained", *_first(counts)])
        sections += self._measure_tables()
        if self.problems:
            problems = [f"  {problem.name}: {problem.problem}" for problem in self.problems]
            sections.append([f"Not explained ({_inputs(len(problems))})", *_first(problems)])
        return "\n\n".join("\n".join(map(printable, lines)) for lines in sections)

    def _measure_tables(self) -> list[list[str]]:
        found, tables = self.estimates, []
        for group, part in self.measures.groupby("group", sort=False):
            methods, measures = part["method"].unique(), part["measure"].unique()
            lines = [["", *measures]] + [
                [method, *(_shown(found.get((group, method, measure))) for measure in measures)]
                for method in methods
            ]
            if len(measures) > len(methods):
                lines = [list(line) for line in zip(*lines, strict=True)]
            counts = part.groupby(KEYS).size()
            over = "up to " * (counts.nunique() > 1) + _inputs(int(counts.max()))
            heading = f"{group.capitalize()}: mean ± standard error ({over})"
            tables.append([heading, *_aligned(lines)])
        return tables


def summarise(out: Path, about: About, notes: Counter[str]) -> Summary:
    inputs, words, measures = (
        pd.read_parquet(out / f"{name}.parquet") for name in ("inputs", "words", "measures")
    )
    failed = inputs.loc[inputs["problem"].notna(), list(Problem._fields)]
    classes = Counter(inputs.loc[inputs["prediction"].notna(), "explained"])
    correct = inputs["correct"].dropna().tolist() if about.gold else []
    return Summary(
        **{field.name: getattr(about, field.name) for field in fields(About)},
        out=out,
        explained=len(inputs) - len(failed),
        right=correct.count(True),
        judged=len(correct),
        problems=[Problem(*line) for line in failed.itertuples(index=False)],
        notes=dict(notes.most_common()),
        classes=dict(classes.most_common()),
        words={
            name: top
            for name, part in words.groupby("explained")
            if name in classes and (top := top_words(part))
        },
        measures=measures,
    )


def top_words(words: pd.DataFrame, most: int = TOP_WORDS) -> list[Word]:
    by_word = words.groupby("word")["evidence"]
    strength = by_word.sum() / (by_word.size() + PRIOR_INPUTS)
    chosen = {word: by_word.get_group(word) for word in strength[strength > 0].nlargest(most).index}
    return [Word(word, len(scores), *estimate(scores)) for word, scores in chosen.items()]


def _finite(values: Word | Estimate) -> dict[str, Any]:
    """JSON has no NaN and no infinity."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values._asdict().items()
    }


def _shown(found: Estimate | None) -> str:
    if found is None:
        return ""
    spec = ".1e" if 0 < abs(found.mean) < 0.001 else "z.3f"
    return format(found.mean if math.isnan(found.error) else found, spec)


def _inputs(count: int) -> str:
    return counted(count, "input")


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - MOST_PRINTED
    return [*lines[:MOST_PRINTED], f"  … and {more:,} more, in summary.json"] if more > 0 else lines


def _aligned(lines: list[list[str]]) -> list[str]:
    cells = [[printable(cell[:40]) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]
