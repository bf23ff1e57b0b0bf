"""Explain one row. The same code runs here and on a Dask worker."""

import base64
import hashlib
import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, Self

from flowcore.analysis.result import Result
from flowcore.api import cite, explain
from flowcore.batch import measuring
from flowcore.batch.job import Job, Outcome
from flowcore.core.terminal import with_flag
from flowcore.errors import OUT_OF_MEMORY, FlowcoreError, InputError, RunFailure, located
from flowcore.figures import captions, citations, regions
from flowcore.inputs.datasets import Row
from flowcore.inputs.files import named_file, read_bytes
from flowcore.inputs.series import AmbiguousInput, read_series
from flowcore.methods.ablation.measuring import QUICK
from flowcore.models.probe import Model
from flowcore.models.request import DEFAULT_CITED_TOKENS, READING_OPTIONS, ModelInput
from flowcore.sharing.citing import tables as citation_tables

BRIDGED = "Layers are bridged, so the flow scores are approximate."
# A group's rows all hold their attention at once, and a long text fills its batches by itself.
GROUP_ROWS, GROUP_CHARACTERS, GROUPS_SORTED = 24, 4000, 16


@dataclass(frozen=True)
class LoadedRow:
    """A row with its file's contents, so that a worker needs no access to the file."""

    row: Row
    contents: bytes = b""

    @classmethod
    def of(cls, row: Row) -> Self:
        path = row.image or row.series
        try:
            return cls(row, read_bytes(path) if path and not row.problem else b"")
        except InputError as error:
            return cls(replace(row, problem=str(error)))

    @property
    def fingerprint(self) -> str:
        row = self.row
        fields = json.dumps([row.name, row.text, row.text_pair, row.answer, row.problem]).encode()
        return hashlib.sha256(fields + self.contents).hexdigest()

    @property
    def length(self) -> int:
        return len(self.row.text or "") + len(self.row.text_pair or "")

    def model_input(self, job: Job) -> ModelInput:
        row = self.row
        file = named_file(self.contents, str(row.image or row.series))
        series = (
            read_series(file, job.column, job.date_order, job.decimal, **job.answers) if row.series else None
        )
        options = {name: getattr(job, name) for name in READING_OPTIONS}
        return ModelInput(row.text, row.text_pair, file if row.image else None, series, **options)


def group_size(job: Job, takes_groups: bool) -> int:
    """A zero-shot row fills its batches with its own labels."""
    return GROUP_ROWS if takes_groups and job.labels is None else 1


def groups(rows: Iterable[LoadedRow], most: int) -> Iterator[list[LoadedRow]]:
    """Rows to explain together. Only reruns of equal length share a batch, so like goes with like."""
    waiting = iter(rows)
    while window := list(islice(waiting, most * GROUPS_SORTED if most > 1 else 1)):
        group: list[LoadedRow] = []
        for one in sorted(window, key=lambda one: one.length):
            if group and (len(group) == most or one.length * (len(group) + 1) > GROUP_CHARACTERS):
                yield sorted(group, key=lambda one: one.row.index)
                group = []
            group.append(one)
        yield sorted(group, key=lambda one: one.row.index)


def explain_rows(model: Model, job: Job, group: Sequence[LoadedRow]) -> list[Outcome]:
    from flowcore.models.together import side_by_side  # loads torch

    return side_by_side(model, [partial(explain_row, model, job, one) for one in group])


def explain_row(model: Model, job: Job, loaded_row: LoadedRow) -> Outcome:
    """A failure of any kind becomes the row's problem, so that the other rows go on."""
    row = loaded_row.row
    if row.problem:
        return Outcome(row.index, problem=row.problem)
    try:
        if job.cite:
            return _cited(model, job, loaded_row)
        asked = {name: getattr(job, name) for name in ("label", "against", "step", "effort", "methods")}
        result = explain(model, **vars(loaded_row.model_input(job)), **asked, **vars(job.settings))
        return _outcome(result, job, loaded_row)
    except AmbiguousInput as error:
        return Outcome(row.index, problem=with_flag(str(error), error.option))
    except InputError as error:
        return Outcome(row.index, problem=str(error), readable=_is_readable(model, job, loaded_row))
    except FlowcoreError as error:
        return Outcome(row.index, problem=str(error), readable=isinstance(error, RunFailure))
    except MemoryError:
        return Outcome(row.index, problem=OUT_OF_MEMORY)
    except Exception as error:  # A fault in flowcore, a method or the model's code, rather than in the row.
        return Outcome(row.index, problem=f"The code failed on this row ({located(error)}).", readable=True)


def _is_readable(model: Model, job: Job, loaded_row: LoadedRow) -> bool:
    from flowcore.models.capture import prepare  # loads torch

    if job.cite:
        return False
    try:
        prepare(model, loaded_row.model_input(job))
    except FlowcoreError:
        return False
    return True


def _cited(model: Model, job: Job, loaded_row: LoadedRow) -> Outcome:
    row, count = loaded_row.row, DEFAULT_CITED_TOKENS if job.generate is None else job.generate
    found = cite(
        model, row.text_pair, row.text or "", row.answer, system=job.system, generate=count, effort=job.effort
    )
    for card in citations.cards(found):
        found.answered(card.removed)
    outcome = Outcome(
        row.index,
        loaded_row.fingerprint,
        answer={
            "explained": found.answer,
            "value": found.whole.probability,
            "generated": None if found.is_supplied else found.answer,
            "output": found.whole.log_probability,
            "baseline": found.baseline.log_probability,
            "summary": f"{citations.headline(found)}. {found.summary}",
        },
        notes=[*[citations.SUPPLIED] * found.is_supplied, *found.notes, *filter(None, [found.no_flow])],
        sources=citation_tables.lines(found),
        measures=[("citing", "evidence", "needs the documents", float(found.needs_documents))],
    )
    if found.graph:
        network = found.graph.view(**vars(job.settings))
        outcome.tokens = [(token.label, token.kind, token.part) for token in network.record.tokens]
        outcome.scores = {method: network.scores(method).tolist() for method in network.methods}
        outcome.notes += [*network.record.notes, *[BRIDGED] * network.approximate]
    return outcome


def _outcome(result: Result, job: Job, loaded_row: LoadedRow) -> Outcome:
    record, index = result.record, loaded_row.row.index
    notes, measured = [], {}
    if "evidence" not in result.methods:
        notes.append(f"Evidence is skipped. {record.no_evidence}")
    elif not (leading := result.method("evidence")).is_measured or result.effort == QUICK:
        notes.append(f"{leading.label}: no rerun has checked what these scores rank highest.")
    if result.approximate:
        notes.append(BRIDGED)
    if job.faithfulness and record.answer is None:
        notes.append("Faithfulness is skipped, as there is no prediction to test.")
    elif job.faithfulness:
        try:
            measured["faithfulness"] = measuring.faithfulness(result, job, index)
        except InputError as error:  # The input has no word to lose; its scores still stand.
            notes.append(f"Faithfulness is skipped. {error}")
    if job.prunings and not record.no_flow:
        measured["pruning"] = measuring.flowprune(result, job)
    scores = {method: result.scores(method) for method in result.methods}
    scores |= {name: one for _, more in measured.values() for name, one in more.items() if name not in scores}
    has_regions = record.picture is not None and "evidence" in scores
    return Outcome(
        index,
        loaded_row.fingerprint,
        answer=_answer(result),
        notes=[*notes, *record.notes, *filter(None, [record.no_flow])],
        tokens=[(token.label, token.kind, token.part) for token in record.tokens],
        scores={method: values.tolist() for method, values in scores.items()},
        words=_words(result),
        measures=[
            (group, method, measure, float(value))
            for group, (found, _) in measured.items()
            for method, measures in found.items()
            for measure, value in measures.items()
        ],
        picture=base64.b64encode(regions.jpeg(result)).decode() if has_regions else "",
    )


def _answer(result: Result) -> dict[str, Any]:
    if (answer := result.answer) is None:
        return {}
    prediction, probability = answer.candidates[0] if answer.candidates else (None, None)
    return {
        "prediction": prediction,
        "probability": probability,
        "explained": answer.label,
        "value": answer.value,
        "generated": "".join(token.text for token in result.record.generated) or None,
        "output": answer.output,
        "baseline": result.attribution and result.attribution.baseline.output,
        "summary": captions.drivers(result, result.methods[0]),
    }


def _words(result: Result) -> dict[str, float]:
    if "evidence" not in result.methods:
        return {}
    words: dict[str, float] = {}
    for unit, value in zip(result.units, result.unit_scores("evidence").tolist(), strict=True):
        word = unit.token.text.strip().lower()
        if unit.token.kind == "text" and any(unicodedata.category(letter)[0] != "P" for letter in word):
            words[word] = words.get(word, 0.0) + value
    return words
