"""Rows that share their batches must get the results that they get alone."""

import threading

import numpy as np
import pytest

from flowcore.batch import Job
from flowcore.batch.explaining import GROUP_CHARACTERS, LoadedRow, explain_row, explain_rows, groups
from flowcore.errors import RunFailure
from flowcore.inputs.datasets import Row
from flowcore.models import together


@pytest.fixture
def group(rows):
    pair = Row(6, "pair", "a fine film", "not very dull")
    return [LoadedRow(row) for row in (*rows, pair, Row(7, "too long", "good " * 40))]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert (one.row, one.problem, one.answer.get("summary")) == (
            other.row,
            other.problem,
            other.answer.get("summary"),
        )
        np.testing.assert_allclose(
            one.scores.get("evidence", []), other.scores.get("evidence", []), atol=1e-4
        )


def test_the_same_results_come_from_far_fewer_passes(bert, group):
    passes = []
    with bert.module.register_forward_hook(lambda *_: passes.append(1)):
        alone = [explain_row(bert, Job(), one) for one in group]
        count = len(passes)
        assert_same(explain_rows(bert, Job(), group), alone)
    assert len(passes) - count < 0.7 * count and alone[-1].problem


def test_if_the_shared_batch_fails_each_row_runs_alone(bert, group, monkeypatch):
    def fail(*_):
        raise RunFailure("The model failed.")

    expected = explain_rows(bert, Job(effort=0), group)
    monkeypatch.setattr(together, "logits", fail)
    assert_same(explain_rows(bert, Job(effort=0), group), expected)


def test_an_interruption_leaves_no_thread_behind(bert, group, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    monkeypatch.setattr(together, "logits", interrupt)
    with pytest.raises(KeyboardInterrupt):
        explain_rows(bert, Job(), group)
    assert set(threading.enumerate()) <= before


def test_every_row_is_in_one_group_and_a_long_text_is_alone():
    lengths = [*np.random.default_rng(0).integers(1, 300, 1000), GROUP_CHARACTERS]
    found = list(groups((LoadedRow(Row(at, "", "x" * length)) for at, length in enumerate(lengths)), 24))
    assert sorted(one.row.index for group in found for one in group) == list(range(1001))
    assert all(len(group) <= 24 and sum(one.length for one in group) <= GROUP_CHARACTERS for group in found)
