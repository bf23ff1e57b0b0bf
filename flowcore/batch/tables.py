"""Outcomes as tidy Parquet."""

import base64
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from flowcore.batch.gold import Gold
from flowcore.batch.job import Outcome
from flowcore.inputs.datasets import Row

LINES_PER_GROUP = 100_000
TEXT, COUNT, NUMBER = pa.string(), pa.int64(), pa.float64()
ANSWER = {"prediction": TEXT, "probability": NUMBER, "explained": TEXT, "value": NUMBER, "generated": TEXT}
ANSWER |= {"output": NUMBER, "baseline": NUMBER, "summary": TEXT}

Lines = Iterator[tuple[Any, ...]]
INPUTS = (
    {"name": TEXT, "text": TEXT, "text_pair": TEXT, "tokens": COUNT}
    | ANSWER
    | {"notes": TEXT, "problem": TEXT}
)
GOLD = {"gold": TEXT, "correct": pa.bool_()}


class Given:
    """The rows, with their labels and the user's own columns."""

    def __init__(self, rows: Mapping[int, Row], gold: Gold | None) -> None:
        self.rows, self.gold = rows, gold
        names = dict.fromkeys(name for row in rows.values() for name in row.columns)
        self.own = {name: _kind([row.columns.get(name, "") for row in rows.values()]) for name in names}
        self.columns = dict(GOLD if gold else {})
        for name, kind in self.own.items():
            while name in ("row", *INPUTS, *GOLD, *self.columns):
                name += " (yours)"
            self.columns[storable(name)] = COUNT if kind is int else NUMBER if kind is float else TEXT

    def cells(self, outcome: Outcome) -> Iterator[Any]:
        row = self.rows[outcome.row]
        if self.gold:
            label, prediction = self.gold.matched.get(row.gold), outcome.answer.get("prediction")
            yield label or storable(row.gold)
            yield label == prediction if label and prediction else None
        for name, kind in self.own.items():
            yield kind(cell) if (cell := row.columns.get(name)) else None


def storable(text: Any) -> Any:
    """A file's name need not be UTF-8, and Parquet's text must."""
    return text.encode(errors="backslashreplace").decode() if isinstance(text, str) else text


def _kind(cells: list[str]) -> Callable[[str], Any]:
    """A number only if nothing is lost by it, so that the id 007 stays as it is."""
    for kind in (int, float):
        with suppress(ValueError):
            numbers = {cell: kind(cell) for cell in cells if cell}
            if all(abs(one) < 2**53 and cell in (str(one), f"{one:.0f}") for cell, one in numbers.items()):
                return kind
    return storable


def _inputs(outcome: Outcome, given: Given) -> Lines:
    row = given.rows[outcome.row]
    texts = [row.name, row.text, row.text_pair, " ".join(outcome.notes) or None, outcome.problem]
    *start, notes, problem = map(storable, texts)
    yield *start, len(outcome.tokens), *map(outcome.answer.get, ANSWER), notes, problem, *given.cells(outcome)


def _scores(outcome: Outcome, _given: Given) -> Lines:
    for method, scores in outcome.scores.items():
        for position, (token, score) in enumerate(zip(outcome.tokens, scores, strict=True)):
            yield position, *token, method, score


def _words(outcome: Outcome, _given: Given) -> Lines:
    return ((outcome.answer["explained"], word, score) for word, score in outcome.words.items())


def _measures(outcome: Outcome, _given: Given) -> Lines:
    return iter(outcome.measures)


def _pictures(outcome: Outcome, _given: Given) -> Lines:
    return iter([(base64.b64decode(outcome.picture),)] * bool(outcome.picture))


# Every table starts with the column `row`.
TABLES: dict[str, tuple[Callable[[Outcome, Given], Lines], dict[str, Any]]] = {
    "inputs": (_inputs, INPUTS),
    "scores": (
        _scores,
        {"position": COUNT, "token": TEXT, "kind": TEXT, "part": TEXT, "method": TEXT, "score": NUMBER},
    ),
    "sources": (
        lambda outcome, _given: iter(outcome.sources),
        {"position": COUNT, "document": TEXT, "page": COUNT, "text": TEXT, "score": NUMBER}
        | {"cited": pa.bool_(), "log_probability_without": NUMBER, "instead": TEXT},
    ),
    "words": (_words, {"explained": TEXT, "word": TEXT, "evidence": NUMBER}),
    "measures": (_measures, {"group": TEXT, "method": TEXT, "measure": TEXT, "value": NUMBER}),
    "pictures": (_pictures, {"jpeg": pa.binary()}),
}


def parquet(table: str, outcomes: Iterable[Outcome], given: Given) -> bytes:
    """Built a group of lines at a time, so that only the compressed table is ever whole in memory."""
    lines_of, columns = TABLES[table]
    columns = columns | (given.columns if table == "inputs" else {})
    schema, file = pa.schema({"row": COUNT} | columns), io.BytesIO()
    lines = ((outcome.row, *line) for outcome in outcomes for line in lines_of(outcome, given))
    with pq.ParquetWriter(file, schema) as writer:
        while group := list(islice(lines, LINES_PER_GROUP)):
            writer.write_table(pa.table(list(zip(*group, strict=True)), schema=schema))
    return file.getvalue()
