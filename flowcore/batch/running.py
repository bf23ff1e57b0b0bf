"""Run a batch: check it against what its folder holds, explain the rest, and write the outputs."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tqdm import tqdm

from flowcore.api import load_model
from flowcore.batch import tables
from flowcore.batch.cluster import connect
from flowcore.batch.explaining import LoadedRow, explain_rows, group_size, groups
from flowcore.batch.gold import Gold
from flowcore.batch.identity import Identity, identify
from flowcore.batch.job import Job, Outcome
from flowcore.batch.journal import Journal, open_journal
from flowcore.batch.summary import About, Summary, summarise
from flowcore.core.progress import silenced
from flowcore.core.terminal import printable
from flowcore.errors import InputError
from flowcore.inputs.datasets import Row
from flowcore.models.classes import short_class_names
from flowcore.models.probe import Model
from flowcore.models.request import INPUT_NAMES, SOURCE_TEXT

# When this many sound inputs fail alike before any succeeds, the job is at fault: a misspelt label, say.
SAME_FAILURES = 5
LOG_SECONDS, PUBLISH_SECONDS = 10, 30


def run_batch(
    model: str | os.PathLike[str] | Model,
    rows: Sequence[Row],
    out: str | os.PathLike[str],
    job: Job | None = None,
    scheduler: str | None = None,
) -> Summary:
    """Explain every row that the results folder does not hold yet, and write its tables.

    Args:
        model: What `flowcore.load_model` takes or returns.
        rows: What `read_dataset` returns. A row is known by its `index`.
        out: The results folder.
        job: What to explain and measure.
        scheduler: The address of a Dask scheduler, to run on its workers.

    >>> run_batch(model, read_dataset(b"I love it\\nI hate it"), "results").classes
    {'POSITIVE': 1, 'NEGATIVE': 1}
    """
    job, by_index = job or Job(), {int(row.index): row for row in rows}
    if not rows or len(by_index) < len(rows):
        raise InputError("A batch needs at least one row, and a different index for each.")
    outcomes: Callable[[Job, Iterable[LoadedRow], int, int], Iterator[Outcome]]
    with ExitStack() as stack:
        if scheduler is None:
            loaded = load_model(model)
            identity, outcomes = identify(loaded), partial(_explain_here, loaded)
        else:
            cluster = stack.enter_context(connect(scheduler, model))
            identity, outcomes = cluster.identity, cluster.outcomes
        _require_fit(identity, rows, job)
        names = job.classes(identity.classes)
        gold = Gold.of(Counter(row.gold for row in rows if row.gold), names)
        for note in gold.notes if gold else ():  # now, as the run may take hours
            print(printable(note), file=sys.stderr)
        journal = stack.enter_context(open_journal(Path(out).expanduser()))
        terms = journal.agree(identity.traits | job.described())
        finished = journal.finished()
        _require_same_input(journal.folder, finished, by_index)
        about = About(terms, len(rows), len(finished), gold, _sources(model, rows), short_class_names(names))
        publish = partial(_publish, journal, tables.Given(by_index, gold), about)
        loaded_rows = (LoadedRow.of(row) for index, row in by_index.items() if index not in finished)
        most = group_size(job, identity.takes_groups)
        with silenced():
            found = outcomes(job, loaded_rows, most, len(rows) - len(finished))
            _record(journal, _publishing(found, publish), len(finished), len(rows))
        return publish()


def _explain_here(
    model: Model, job: Job, rows: Iterable[LoadedRow], most: int, _count: int
) -> Iterator[Outcome]:
    return (outcome for group in groups(rows, most) for outcome in explain_rows(model, job, group))


def _sources(model: str | os.PathLike[str] | Model, rows: Sequence[Row]) -> dict[str, str]:
    """The folders in which the app can find the model and the photos again."""
    path = os.path.expanduser(model) if isinstance(model, str | os.PathLike) else ""
    if isinstance(model, Model) and model.revision == "local":
        path = model.module.name_or_path
    found = {"model": os.path.abspath(path)} if os.path.isdir(path) else {}
    if rows[0].image:
        found["photos"] = os.path.abspath(rows[0].image).removesuffix(os.path.normpath(rows[0].name))
    return found


def _publishing(outcomes: Iterable[Outcome], publish: Callable[[], object]) -> Iterator[Outcome]:
    """Write the tables now and then, so that a long run can be looked at, but spend little time on it."""
    due = time.monotonic() + PUBLISH_SECONDS
    for outcome in outcomes:
        yield outcome
        if (start := time.monotonic()) > due:
            publish()
            due = time.monotonic() + max(PUBLISH_SECONDS, 20 * (time.monotonic() - start))


def _require_fit(identity: Identity, rows: Sequence[Row], job: Job) -> None:
    """Refuse once what would fail on every row."""
    given = {kind for row in rows for kind in INPUT_NAMES if getattr(row, kind) is not None}
    subject = f"{identity.traits['model']} is {identity.description}"
    needs, usable = set(identity.signature.needs), identity.signature.takes
    if not (identity.classes or rows[0].image) and any(row.gold for row in rows):
        raise InputError(f"{subject} and has no classes to compare labels with; leave out --gold.")
    if job.cite:
        if "generate" not in usable or identity.signature == SOURCE_TEXT:
            raise InputError(f"{subject}, and citing needs a causal language model; choose another.")
        if given and given != {"text", "text_pair"}:
            raise InputError(
                "Citing needs a question and a context; name them with --column and --pair-column."
            )
        return
    if any(row.answer for row in rows):
        raise InputError("Only citing takes a supplied answer; add --cite, or leave out --answer-column.")
    if job.generate is not None and "generate" not in usable:
        raise InputError(f"{subject} and writes no text; leave out --generate.")
    if job.labels is not None and "labels" not in usable:
        raise InputError(f"{subject}, and only an entailment model takes labels; leave out --labels.")
    if given - usable == {"text_pair"}:
        raise InputError(
            f"{subject} and takes one text, but the input has pairs; name one column, with --column alone."
        )
    if given and (given - usable or needs - given):
        wanted, found = (
            " and ".join(INPUT_NAMES[k] for k in INPUT_NAMES if k in kinds) for kinds in (needs, given)
        )
        way_out = "choose another model or input"
        if given <= usable and needs - given <= {"text", "text_pair"}:
            way_out = "add --prompt" if "image" in given else "name both with --column and --pair-column"
        raise InputError(f"{subject} and needs {wanted}, but each row has {found}; {way_out}.")


def _require_same_input(folder: Path, finished: Mapping[int, str], rows: Mapping[int, Row]) -> None:
    if missing := finished.keys() - rows.keys():
        raise InputError(
            f"{folder} holds rows that this input lacks ({len(missing):,}, from row {min(missing)}); "
            "give all of the earlier input, with no lower --limit, or choose another folder."
        )
    for index, fingerprint in finished.items():
        if LoadedRow.of(rows[index]).fingerprint != fingerprint:
            raise InputError(
                f"The input has changed at {rows[index].name!r} since the results in {folder} were made; "
                "restore it and its columns, or choose another folder."
            )


def _record(journal: Journal, outcomes: Iterable[Outcome], explained: int, total: int) -> None:
    failed, faults = 0, Counter[str]()
    interval = 0.1 if sys.stderr.isatty() else LOG_SECONDS
    with tqdm(desc="Explaining", total=total, initial=explained, unit="row", mininterval=interval) as bar:
        for outcome in outcomes:
            journal.add(outcome)
            if outcome.problem is None:
                explained += 1
            else:
                failed += 1
                faults[outcome.problem] += outcome.readable
                bar.set_postfix(problems=failed, refresh=False)
                if not explained and faults[outcome.problem] >= min(SAME_FAILURES, total):
                    bar.leave = False
                    raise InputError(outcome.problem)
            bar.update()


def _publish(journal: Journal, given: tables.Given, about: About) -> Summary:
    for name in tables.TABLES:
        journal.publish(f"{name}.parquet", tables.parquet(name, journal.outcomes(), given))
    notes = Counter(note for outcome in journal.outcomes() for note in outcome.notes)
    summary = summarise(journal.folder, about, notes)
    journal.publish("summary.json", f"{summary.to_json()}\n".encode())
    journal.publish("summary.txt", f"{summary}\n".encode())
    return summary
