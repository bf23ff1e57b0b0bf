"""Outcomes as tidy Parquet."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from flowcore.batch.job import Outcome
from flowcore.inputs.datasets import Row

LINES_PER_GROUP = 100_000
TEXT, COUNT, NUMBER = pa.string(), pa.int64(), pa.float64()
ANSWER = {"prediction": TEXT, "probability": NUMBER, "explained": TEXT, "value": NUMBER, "generated": TEXT}
ANSWER |= {"output": NUMBER, "baseline": NUMBER, "summary": TEXT}

Lines = Iterator[tuple[Any, ...]]


def _inputs(outcome: Outcome, row: Row) -> Lines:
    texts = [row.name, row.text, row.text_pair, " ".join(outcome.notes) or None, outcome.problem]
    # A file's name need not be UTF-8, and Parquet's text must.
    *given, notes, problem = (text and text.encode(errors="backslashreplace").decode() for text in texts)
    yield *given, len(outcome.tokens), *map(outcome.answer.get, ANSWER), notes, problem


def _scores(outcome: Outcome, _row: Row) -> Lines:
    for method, scores in outcome.scores.items():
        for position, (token, score) in enumerate(zip(outcome.tokens, scores, strict=True)):
            yield position, *token, method, score


def _words(outcome: Outcome, _row: Row) -> Lines:
    return ((outcome.answer["explained"], word, score) for word, score in outcome.words.items())


def _measures(outcome: Outcome, _row: Row) -> Lines:
    return iter(outcome.measures)


# Every table starts with the column `row`.
TABLES: dict[str, tuple[Callable[[Outcome, Row], Lines], dict[str, Any]]] = {
    "inputs": (
        _inputs,
        {"name": TEXT, "text": TEXT, "text_pair": TEXT, "tokens": COUNT}
        | ANSWER
        | {"notes": TEXT, "problem": TEXT},
    ),
    "scores": (
        _scores,
        {"position": COUNT, "token": TEXT, "kind": TEXT, "part": TEXT, "method": TEXT, "score": NUMBER},
    ),
    "sources": (
        lambda outcome, _row: iter(outcome.sources),
        {"position": COUNT, "document": TEXT, "page": COUNT, "text": TEXT, "score": NUMBER}
        | {"cited": pa.bool_(), "log_probability_without": NUMBER, "instead": TEXT},
    ),
    "words": (_words, {"explained": TEXT, "word": TEXT, "evidence": NUMBER}),
    "measures": (_measures, {"group": TEXT, "method": TEXT, "measure": TEXT, "value": NUMBER}),
}


def parquet(table: str, outcomes: Iterable[Outcome], rows: Mapping[int, Row]) -> bytes:
    """Built a group of lines at a time, so that only the compressed table is ever whole in memory."""
    lines_of, columns = TABLES[table]
    schema, file = pa.schema({"row": COUNT} | columns), io.BytesIO()
    lines = ((outcome.row, *line) for outcome in outcomes for line in lines_of(outcome, rows[outcome.row]))
    with pq.ParquetWriter(file, schema) as writer:
        while group := list(islice(lines, LINES_PER_GROUP)):
            writer.write_table(pa.table(list(zip(*group, strict=True)), schema=schema))
    return file.getvalue()
