"""Results that were named on the command line, through Streamlit's own test runner."""

import json

import pandas as pd
from streamlit.testing.v1 import AppTest

from flowcore.batch import Job, run_batch
from flowcore.cli import serve
from flowcore.inputs.datasets import read_dataset
from flowcore.ui import hosting


def dataset_page():
    from flowcore.ui.dataset import page

    page.show()


def shown(**link):
    app = AppTest.from_function(dataset_page, default_timeout=60)
    app.query_params.update(link)
    assert not app.run().exception
    return "".join(element.proto.body for element in app.get("html"))


def test_two_batches_open_and_compare_without_showing_where_they_are(tiny_folder, tmp_path, monkeypatch):
    rows = read_dataset(b"text,label\na fine cat,0\nthe dog,1\nfine,0", gold="label")
    summary = run_batch(tiny_folder("bert-classifier"), rows, tmp_path / "old", Job(effort=0))
    run_batch(tiny_folder("bert-classifier"), rows[::-1], tmp_path / "new", Job(effort=0))
    inputs = pd.read_parquet(tmp_path / "new/inputs.parquet")
    inputs.loc[0, "prediction"] = next(name for name in summary.model_classes if name != inputs.prediction[0])
    inputs.to_parquet(tmp_path / "new/inputs.parquet")
    listed = serve._results([str(tmp_path / "old"), str(tmp_path / "new")], models := [])
    assert [one["model"] for one in listed.values()] == [models[0].title] * 2 and len(models) == 1
    monkeypatch.setenv(hosting.RESULTS_VARIABLE, json.dumps(listed))
    monkeypatch.setenv(hosting.ADDED_VARIABLE, json.dumps(models))
    assert f"{summary.right} of 3 answers are right" in shown()
    page = shown(tab="Compare", second="new")
    assert "differ on 1 of 3 answers" in page and str(tmp_path) not in page
    inputs.assign(text="other").to_parquet(tmp_path / "new/inputs.parquet")
    (tmp_path / "new/summary.json").touch()
    assert shown(tab="Compare", second="new").count("no answered row in common") == 1
    assert "in common" not in shown(tab="Report", second="new")
    assert "was not started with" in shown(results=str(tmp_path / "old"))
