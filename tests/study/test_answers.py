import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import confusion_matrix

from flowcore import InputError
from flowcore.cli import main
from flowcore.study import folders, suspects, wording
from flowcore.study.answers import OTHER
from flowcore.study.changes import Changes
from flowcore.study.report import report
from tests.study.made import known, live

TEXTS = ["a fine cat", "the dog", "", "a cat and a dog", "cat " * 2000, "fine"]


def test_the_matrix_is_that_of_scikit_learn_and_each_cell_lists_its_rows():
    rng = np.random.default_rng(0)
    gold, answers = rng.choice(list("abc"), 300), rng.choice(list("abc"), 300)
    study = known(["x"] * 300, gold, answers, rng.random(300))
    np.testing.assert_array_equal(study.confusion, confusion_matrix(gold, answers))
    assert set(study.cell("a", "c").index) == set(np.flatnonzero((gold == "a") & (answers == "c")))
    assert study.errors.probability.is_monotonic_decreasing and len(study.errors) == (gold != answers).sum()
    assert f": {(gold == answers).sum()} of 300 answers are right" in wording.headline(study)


def test_with_many_classes_the_matrix_still_counts_every_row():
    rng = np.random.default_rng(0)
    study = known(["x"] * 500, rng.integers(30, size=500).astype(str), rng.integers(50, size=500).astype(str))
    counts = study.confusion
    assert counts.shape == (9, 11) and counts.to_numpy().sum() == 500
    assert all(len(study.cell(gold, OTHER)) == counts.loc[gold, OTHER] for gold in counts.index)


def test_a_share_is_never_a_false_all_or_none():
    assert [wording.share(*one) for one in ((99_999, 100_000), (1, 100_000), (3, 3), (2, 3))] == [
        "99.999%",
        "0.001%",
        "100%",
        "67%",
    ]


def test_a_live_run_gives_the_model_s_own_answers_and_names_what_it_left_out(tiny):
    model = tiny("bert-classifier")
    study = live(model, TEXTS, ["0", "1", "0", "bird", "0", None], effort=0)
    with torch.no_grad():
        for row in study.answered.itertuples():
            chances = model.module(**model.tokenizer(row.text, return_tensors="pt")).logits[0].softmax(0)
            assert row.prediction == study.classes[chances.argmax()]
            assert row.probability == pytest.approx(float(chances.max()), abs=1e-5)
    assert (sorted(study.judged.index), list(study.failed.index)) == ([0, 1], [2, 4])
    notes = " ".join(wording.notes(study))
    assert all(part in notes for part in ("'bird'", "1 row with no label", "2 rows could not be answered"))
    assert set(study.evidence([0])[0]) == {"a", "fine", "cat"}


def test_two_runs_are_matched_by_their_texts_and_their_classes():
    first = known(
        list("wxyy"), ["good", "bad", "good", "bad"], ["good", "good", "good", "bad"], classes=["bad", "good"]
    )
    second = known(list("zyxwy"), None, ["L0", "L0", "L0", "L1", "L0"], classes=["L0", "L1"])
    found = Changes(first, second)
    assert sorted(zip(found.changed.row, found.changed.row_2, strict=True)) == [(1, 2), (2, 1)]
    assert wording.changes(found).startswith(
        "The two runs differ on 2 of 4 answers. The second mends 1 error and makes 1 new"
    )
    with pytest.raises(InputError, match="no answered row in common"):
        wording.changes(Changes(first, known(["other"], None, ["good"])))


def test_users_text_stays_text_in_the_report():
    bad, tags = "<img src=x onerror=alert(1)>", []
    study = known(
        [f"word {bad}"] * 2, [bad, "b"], ["b", bad], words=[(0, "b", "word", 1.0), (1, bad, bad, 1.0)]
    )
    trials = dict.fromkeys(
        suspects.untried(suspects.lineups(study), {}), suspects.Trial(*[suspects.Flips(40, 40)] * 2, 9, {})
    )
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(html := report(study, bad, trials, Changes(study, known([f"word {bad}"], None, [bad]))))
    assert "img" not in tags and tags.count("table") == 7 and "may be a shortcut" in html


def test_a_version_1_folder_opens_as_it_is(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "version1-batch", tmp_path / "old")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    study = folders.open_results(folder).study
    assert study.inputs.prediction.tolist() == ["POSITIVE", "NEGATIVE"] and set(study.evidence([1])[1]) == {
        "a",
        "dull",
        "film",
    }
    assert main(["report", str(folder), "--html", str(tmp_path / "a.html"), "--no-trials"]) == 0
    assert "Words that drive “POSITIVE”" in (tmp_path / "a.html").read_text()
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_the_report_tests_words_only_on_the_model_that_made_the_results(tiny_folder, tmp_path, capsys):
    model, out = shutil.copytree(tiny_folder("bert-classifier"), tmp_path / "model"), tmp_path / "out"
    pd.DataFrame({"text": TEXTS[:2], "label": [0, 1]}).to_csv(tmp_path / "a.csv")
    assert main(["batch", str(model), str(tmp_path / "a.csv"), "--gold", "label", "--out", str(out)]) == 0
    command = ["report", str(out), "--against", str(out), "--html", str(tmp_path / "a.html")]
    assert main(command) == 0 and "differ on 0 of 2 answers" in capsys.readouterr().out
    moved = model.rename(tmp_path / "moved")
    assert main(command) == 1 and "--model" in capsys.readouterr().err
    assert main([*command, "--model", str(moved)]) == 0
    summary = json.loads((out / "summary.json").read_text())
    (out / "summary.json").write_text(
        json.dumps(summary | {"terms": summary["terms"] | {"weights": "other"}})
    )
    assert (
        main([*command, "--model", str(moved)]) == 1
        and "no longer has the weights" in capsys.readouterr().err
    )
    (out / "words.parquet").write_text("damaged")
    assert main(command) == 1 and "are damaged" in capsys.readouterr().err
