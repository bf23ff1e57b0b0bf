"""A citation in saved files, reports, the command and batches."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

import flowcore
from flowcore import InputError, cli
from flowcore.batch import Job, run_batch
from flowcore.core.paths import APP_FOLDER
from flowcore.inputs.datasets import read_dataset
from flowcore.sharing.citing import report, storage, tables
from tests.citing.files import TEXT, pdf

MARKUP = "=1+1 <img src=x onerror=alert(1)> \x1b[2J"


@pytest.fixture(scope="module")
def found(tiny):
    documents = {MARKUP: f"{MARKUP} one. Two here.", "B": io.BytesIO(pdf(["Three.", "Four."]))}
    found = flowcore.cite(tiny("llama"), documents, MARKUP, MARKUP, system=MARKUP, span="<img")
    found.words(0), found.without(0)
    return report.completed(found)


def test_a_saved_citation_reopens_whole_with_no_model(found, tmp_path):
    found.save(tmp_path / "a.flowcore")
    again = flowcore.load(tmp_path / "a.flowcore")
    assert tables.to_json(again) == tables.to_json(found) and again.to_html() == found.to_html()
    assert (
        again.network.view(retain=0.5).scores("flow") == found.network.view(retain=0.5).scores("flow")
    ).all()
    with pytest.raises(InputError, match="needs the model"):
        again.select("onerror")
    with pytest.raises(InputError, match="a deck cannot hold"):
        flowcore.load_deck(tmp_path / "a.flowcore")


def test_the_first_format_still_opens():
    saved = flowcore.load(APP_FOLDER / "tests" / "fixtures" / "citation-version1.flowcore")
    assert (saved.answer, saved.cited) == ("The museum opened in 1962.", [1])
    assert max(saved.words(1), key=lambda word: word.score).text == "1962" and "It opened" in saved.to_html()


def test_a_damaged_file_is_refused_or_still_draws(found):
    arrays, refused = dict(np.load(io.BytesIO(storage.to_bytes(found)))), 0
    manifest = json.loads(arrays["manifest"].tobytes())
    changes = [{name: value} for name in manifest for value in (None, [], [99], {"99": [1]})]
    changes += [
        {"context": manifest["context"] | {name: manifest["context"][name][1:]}}
        for name in manifest["context"]
    ]
    for change in [*changes, {"effects": manifest["effects"][1:]}, {"version": 2}]:
        file = io.BytesIO()
        np.savez(
            file, **arrays | {"manifest": np.frombuffer(json.dumps(manifest | change).encode(), np.uint8)}
        )
        try:
            opened = flowcore.load(file)
        except InputError:
            refused += 1
        else:
            assert tables.to_json(opened) and opened._repr_html_()
    assert refused > 0.9 * len(changes)


def test_text_stays_text(found):
    for page in (found.to_html(), found._repr_html_()):
        assert "<img src=x" not in page and "&lt;img src=x" in page
    assert "\x1b" not in tables.to_text(found)
    first = next(csv.DictReader(io.StringIO(tables.to_csv(found).decode("utf-8-sig"))))
    assert first["text"].startswith("'=1+1") and first["document"].startswith("'=1+1")


def test_the_command_prints_every_sentence_in_order(tiny, tiny_folder, tmp_path, capsys):
    (first := tmp_path / "a.txt").write_text(TEXT)
    (second := tmp_path / "b.pdf").write_bytes(pdf(["Last one."]))
    asked = ["--context", str(first), "--context", str(second), "--question", "Why?", "--answer", "So"]
    saved = str(tmp_path / "out.flowcore")
    assert cli.main(["cite", str(tiny_folder("llama")), *asked, "--json", "--save", saved]) == 0
    printed = json.loads(capsys.readouterr().out)
    expected = flowcore.cite(tiny("llama"), [first, second], "Why?", "So").scores
    assert printed["answer"] == "So" and [one["score"] for one in printed["sources"]] == pytest.approx(
        expected
    )
    assert [one["text"] for one in printed["sources"]] == [
        "Ab cd.",
        "Ef gh ij.",
        "Kl mn!",
        "Op qr.",
        "Last one.",
    ]
    assert cli.main(["cite", saved, "--json"]) == 0 and json.loads(capsys.readouterr().out) == printed
    for wrong, cause in (
        (["cite", "m", "--context", "no.txt", "--question", "Q"], "no file"),
        (["explain", saved], "flowcore cite"),
    ):
        assert cli.main(wrong) == 1 and cause in capsys.readouterr().err


def test_a_batch_cites_each_row_and_resumes(tiny, tiny_folder, tmp_path, capsys):
    rows = [{"Question": "Why?", "Context": TEXT, "Reply": reply} for reply in ("So", 12)] + [
        {"Question": "No context"}
    ]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = [
        "batch",
        str(tiny_folder("llama")),
        str(path),
        "--out",
        str(tmp_path / "out"),
        "--answer-column",
        "reply",
    ]
    assert cli.main(command) == 1 and "--cite" in capsys.readouterr().err
    assert cli.main([*command, "--cite"]) == 0 and "explained 2 of 3" in capsys.readouterr().out
    sources, inputs, scores = (
        pd.read_parquet(tmp_path / "out" / f"{name}.parquet") for name in ("sources", "inputs", "scores")
    )
    alone = flowcore.cite(tiny("llama"), TEXT, "Why?", "12")
    assert sources.query("row == 1").score.tolist() == pytest.approx(alone.scores)
    assert scores.query("row == 1 and method == 'flow'").score.tolist() == pytest.approx(
        alone.network.scores("flow")
    )
    assert inputs.explained[:2].tolist() == ["So", "12"] and inputs.output[1] == pytest.approx(
        alone.whole.log_probability
    )
    again = run_batch(
        tiny_folder("llama"), read_dataset(path, answer_column="reply"), tmp_path / "out", Job(cite=True)
    )
    assert again.resumed == 2
    with pytest.raises(InputError, match="no use for label"):
        Job(cite=True, label="a")
