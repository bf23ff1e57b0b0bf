import shutil
import socket
import sys

import psutil
import pytest

import flowcore
from flowcore import FlowcoreError, InputError, ModelError
from flowcore.batch import Job, cluster, journal, run_batch
from flowcore.inputs.datasets import Row, read_dataset

distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_port": 0, "dashboard_address": None}
# Without these, the scheduler's status pages listen on a fixed port.
LOOPBACK["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def threads():
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **LOOPBACK) as local:
        yield local


def test_losing_a_worker_changes_nothing(bert, bert_folder, rows, tmp_path, monkeypatch, assert_same_tables):
    many = [Row(index, f"row {index}", row.text) for index, row in enumerate(rows * 4)]
    many.append(Row(len(many), "empty", ""))
    job, lost = Job(faithfulness=True, prunings=((0.01, 0.5),)), []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # The workers must round as this process does.

    def add(self, outcome, real=journal.Journal.add):
        real(self, outcome)
        if not lost:
            busy = max(local.scheduler.workers.values(), key=lambda worker: len(worker.processing))
            lost.append(len(busy.processing))
            psutil.Process(busy.pid).kill()

    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as local,
        monkeypatch.context() as patch,
    ):
        patch.setattr(journal.Journal, "add", add)
        summary = run_batch(bert_folder, many, tmp_path / "dask", job, local.scheduler_address)
    assert lost[0] > 0 and summary.explained == 24
    run_batch(bert, many, tmp_path / "local", job)
    assert_same_tables(tmp_path / "dask", tmp_path / "local")
    assert run_batch(bert, many, tmp_path / "dask", job).resumed == 24


def test_workers_load_once_and_open_no_input(
    threads, vit_folder, pictures, tmp_path, monkeypatch, assert_same_tables
):
    rows, loads = read_dataset(pictures), []
    run_batch(vit_folder, rows, tmp_path / "local")

    def submit(self, work, *arguments, real=cluster.Cluster._submit):
        if arguments:
            arguments[-1][0].row.image.unlink()
        return real(self, work, *arguments)

    monkeypatch.setattr(cluster.Cluster, "_submit", submit)
    monkeypatch.setattr(cluster, "load_model", lambda *how: loads.append(how) or flowcore.load_model(*how))
    run_batch(vit_folder, rows, tmp_path / "dask", scheduler=threads.scheduler_address)
    assert len(loads) == 1
    assert_same_tables(tmp_path / "dask", tmp_path / "local")


def test_a_worker_with_other_weights_is_refused(threads, bert_folder, save_bert, rows, tmp_path):
    model = flowcore.load_model(shutil.copytree(bert_folder, tmp_path / "tiny"))
    shutil.rmtree(tmp_path / "tiny")
    save_bert(tmp_path / "tiny", seed=1)
    with pytest.raises(ModelError, match="A worker has weights"):
        run_batch(model, rows, tmp_path / "out", scheduler=threads.scheduler_address)


def test_losing_the_scheduler_keeps_what_was_done(threads, bert, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    many = [Row(index, "row", row.text) for index, row in enumerate(rows * 2)]

    def add(self, outcome, real=journal.Journal.add):
        real(self, outcome)
        threads.close()

    with monkeypatch.context() as patch, pytest.raises(FlowcoreError, match="scheduler was lost"):
        patch.setattr(journal.Journal, "add", add)
        run_batch(bert, many, tmp_path, scheduler=threads.scheduler_address)
    assert run_batch(bert, many, tmp_path).resumed > 0


def test_no_scheduler_and_no_dask(bert, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            run_batch(bert, rows, tmp_path, scheduler=address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match=r"flowcore\[dask\]"):
            run_batch(bert, rows, tmp_path, scheduler=address)
