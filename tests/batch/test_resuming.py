import errno
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from flowcore import InputError, Method, Settings
from flowcore.batch import Job, explaining, identity, journal, run_batch

# Dies in the middle of saving a row, with changed pages already on disk; or of writing an output.
KILLED = """
import os, pathlib, signal, sys
from flowcore.batch import journal, run_batch
from flowcore.inputs.datasets import read_dataset

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

def add(self, outcome, real=journal.Journal.add):
    if outcome.row == 3:
        self._database.execute("PRAGMA cache_size = 1")
        self._database.execute("INSERT INTO outcomes VALUES (3, 'torn', zeroblob(1000000))")
        die()
    real(self, outcome)

model, source, out, moment = sys.argv[1:]
if moment == "row":
    journal.Journal.add = add
else:
    pathlib.Path.replace = die
run_batch(model, read_dataset(source), out)
"""
INTRUDER = """
import pathlib, sys
from flowcore.batch.journal import open_journal
with open_journal(pathlib.Path(sys.argv[1])): pass
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != journal.FILE}


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize(("moment", "saved"), [("row", 3), ("output", 6)])
def test_a_killed_run_resumes(bert, bert_folder, rows, tmp_path, assert_same_tables, moment, saved):
    source, out = tmp_path / "input.txt", tmp_path / "out"
    source.write_text("\n".join(row.text for row in rows))
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, bert_folder, source, out, moment], capture_output=True
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert run_batch(bert, rows, out).resumed == saved
    run_batch(bert, rows, tmp_path / "whole")
    assert_same_tables(out, tmp_path / "whole")
    assert set(contents(out)) == set(journal.OUTPUTS)


def test_more_rows_and_mended_rows_are_added(bert, bert_folder, rows, tmp_path, assert_same_tables):
    run_batch(bert, [rows[0], replace(rows[1], text=""), rows[2]], tmp_path / "out")
    assert run_batch(bert_folder, rows, tmp_path / "out").resumed == 2
    run_batch(bert, rows, tmp_path / "whole")
    assert_same_tables(tmp_path / "out", tmp_path / "whole")


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("device lost")])
def test_a_passing_failure_is_retried(bert, rows, tmp_path, monkeypatch, error):
    def failing(model, text, real=explaining.explain, **options):
        if text == rows[1].text:
            raise error
        return real(model, text, **options)

    with monkeypatch.context() as patch:
        patch.setattr(explaining, "explain", failing)
        assert [problem.row for problem in run_batch(bert, rows, tmp_path).problems] == [1]
    summary = run_batch(bert, rows, tmp_path)
    assert (summary.resumed, summary.problems) == (5, [])


def test_a_fault_in_the_code_is_named_with_its_place_and_stops_a_run_that_cannot_succeed(
    bert, rows, tmp_path
):
    class Faulty(Method):
        name = "faulty"

        def scores(self, run):
            return run.tokens + 1

    with pytest.raises(
        InputError, match=r"code failed.*TypeError: can only.*test_resuming\.py at line \d+\)\.$"
    ):
        run_batch(bert, rows, tmp_path, Job(methods=[Faulty()]))


def test_other_terms_are_refused_by_name(bert, save_bert, rows, tmp_path):
    out, two = tmp_path / "out", rows[:2]
    run_batch(bert, two, out)
    before = contents(out)
    for model, given, job, named in [
        (bert, two, Job(settings=Settings(retain=0.5)), "retain 1.0, not 0.5"),
        (bert, two, Job(label="positive", hide=True), "label None, not 'positive'; hide False, not True"),
        (replace(bert, name="other"), two, Job(), "model 'tiny', not 'other'"),
        (replace(bert, revision="abc"), two, Job(), "revision 'local', not 'abc'"),
        (save_bert(tmp_path / "tiny", seed=1), two, Job(), r"with weights '\w+', not '\w+'; match"),
        (bert, [rows[0], replace(rows[1], text="good")], Job(), "changed at 'line 2'"),
        (bert, rows[:1], Job(), "rows that this input lacks"),
    ]:
        with pytest.raises(InputError, match=named):
            run_batch(model, given, out, job)
    assert contents(out) == before


def test_a_version_1_folder_stays_whole_and_readable(bert, rows, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "version1-batch", tmp_path / "results")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match=r"another version of flowcore.*use another folder"):
        run_batch(bert, rows, folder)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
    assert pd.read_parquet(folder / "inputs.parquet").prediction.tolist() == ["POSITIVE", "NEGATIVE"]


@pytest.mark.parametrize("edited", ["figures/captions.py", "figures/phrases.py", "methods/builtin/new.py"])
def test_results_of_other_code_are_refused(bert, rows, tmp_path, monkeypatch, edited):
    package = shutil.copytree(
        identity.PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__")
    )
    monkeypatch.setattr(identity, "PACKAGE", package)
    monkeypatch.setattr(identity, "_code", identity._code.__wrapped__)
    run_batch(bert, rows[:1], tmp_path)
    (package / "ui" / "home.py").write_text("# A page decides no result.")
    assert run_batch(bert, rows[:1], tmp_path).resumed == 1
    (package / edited).write_text("# edited")
    with pytest.raises(InputError, match="another version of flowcore"):
        run_batch(bert, rows, tmp_path)


def test_a_second_run_is_kept_out(bert, rows, tmp_path):
    run_batch(bert, rows[:1], tmp_path)
    with journal.open_journal(tmp_path):
        with pytest.raises(InputError, match="Another batch"):
            run_batch(bert, rows, tmp_path)
        other = subprocess.run([sys.executable, "-c", INTRUDER, tmp_path], capture_output=True)
        assert b"Another batch" in other.stderr
    assert run_batch(bert, rows, tmp_path).resumed == 1


@pytest.mark.parametrize("name", ["scores.parquet", "summary.txt", journal.FILE])
def test_a_file_in_the_way_is_left_alone(bert, rows, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        run_batch(bert, rows[:1], tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_other_files_and_edited_outputs_are_left_alone(bert, rows, tmp_path):
    (tmp_path / ".summary.txt.mine.partial").write_text("mine")
    run_batch(bert, rows[:1], tmp_path)
    run_batch(bert, rows[:2], tmp_path)
    (tmp_path / "summary.txt").write_text("mine")
    with pytest.raises(InputError, match="was edited"):
        run_batch(bert, rows, tmp_path)
    assert list(contents(tmp_path).values()).count(b"mine") == 2


@pytest.mark.parametrize("moment", ["row", "output"])
def test_a_full_disk_is_one_sentence_and_the_run_resumes(bert, rows, tmp_path, monkeypatch, moment):
    def cramped(*arguments, real=sqlite3.connect, **options):
        database = real(*arguments, **options)
        database.execute("PRAGMA max_page_count = 5")
        return database

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(*((sqlite3, "connect", cramped) if moment == "row" else (os, "fsync", full)))
        with pytest.raises(InputError, match="is full; free some space"):
            run_batch(bert, rows, tmp_path)
    summary = run_batch(bert, rows, tmp_path)
    assert summary.resumed > 0 and summary.explained == 6
