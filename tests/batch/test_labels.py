import json

import pandas as pd
import pytest
import torch
import transformers

from flowcore import InputError
from flowcore.batch import Job, pruned_name, run_batch, running
from flowcore.batch.gold import Gold
from flowcore.cli import main
from flowcore.inputs.datasets import read_dataset

TABLE = """id,Text,label,score,prediction
007,the film was very good,POSITIVE,1.5,a
8,a dull plot,0,2,b
9,not a bad film,Neutral,,c
10,,positive,4,d
11,very fine,,5,e
12,the plot was dull and bad,1.0,6,f
"""


def test_gold_and_the_user_s_columns_reach_the_results(bert, bert_folder, tmp_path, capsys):
    (tmp_path / "a.csv").write_text(TABLE)
    command = [
        "batch",
        str(bert_folder),
        str(tmp_path / "a.csv"),
        "--out",
        str(tmp_path / "out"),
        "--effort",
        "0",
    ]
    assert main(command) == 0
    assert "gold" not in pd.read_parquet(tmp_path / "out/inputs.parquet")
    capsys.readouterr()
    assert main([*command, "--gold", "LABEL"]) == 0
    out, err = capsys.readouterr()
    assert (
        "Read 6 rows, from 'the film was very good' (line 2) to " in err
        and "5 of them from an earlier run" in err
    )
    inputs = pd.read_parquet(tmp_path / "out/inputs.parquet")
    judged = inputs.loc[[0, 1, 5]]
    with torch.no_grad():
        own = [
            int(bert.module(**bert.tokenizer(text, return_tensors="pt")).logits.argmax())
            for text in judged.text
        ]
    right = [answer == label for answer, label in zip(own, (1, 0, 1), strict=True)]
    assert judged.correct.tolist() == right and inputs.correct.drop(judged.index).isna().all()
    assert inputs.gold.fillna("").tolist() == ["positive", "negative", "Neutral", "positive", "", "positive"]
    assert inputs["id"].tolist() == ["007", "8", "9", "10", "11", "12"]
    assert inputs["score"].fillna(-1).tolist() == [1.5, 2, -1, 4, 5, 6]
    assert inputs["prediction (yours)"].tolist() == list("abcdef")
    assert f"or {sum(right)} of 3 inputs" in out and "match no class: 'Neutral'" in out
    assert json.loads((tmp_path / "out/summary.json").read_text())["gold"]["unmatched"] == {"Neutral": 1}


@pytest.mark.parametrize(
    ("names", "labels", "meant"),
    [
        (["1 star", "2 stars", "3 stars"], ["1", "2", "3"], ["1 star", "2 stars", "3 stars"]),
        (["1 star", "2 stars", "3 stars"], ["0", "2", "3"], ["1 star", "3 stars", None]),
        (["bad", "good"], ["1", "5"], [None, None]),
        (["bad", "good"], ["0", "1", "2", "3", "4"], [None] * 5),
        (["bad", "mixed", "good"], ["-1", "0", "1"], [None] * 3),
        (["2", "1"], ["1", "2"], ["1", "2"]),
        (["NOT_HATE", "hate speech"], ["not hate", "Hate_Speech", "-1"], ["NOT_HATE", "hate speech", None]),
        (["tench, Tinca tinca", "tabby, tabby cat"], ["tabby_cat", "Tench"], ["tabby", "tench"]),
    ],
)
def test_labels_match_by_name_or_by_number(names, labels, meant):
    assert list(map(Gold.of(dict.fromkeys(labels, 1), names).matched.get, labels)) == meant


def test_a_photo_s_label_is_its_folder(vit_folder, pictures, tmp_path):
    for name, folder in (("a.png", "label_0"), ("c.png", "LABEL_1")):
        (pictures / folder).mkdir()
        (pictures / name).rename(pictures / folder / name)
    summary = run_batch(vit_folder, read_dataset(pictures), tmp_path / "out", Job(effort=0))
    inputs = pd.read_parquet(tmp_path / "out/inputs.parquet").dropna(subset="gold")
    assert inputs.gold.tolist() == ["LABEL_1", "LABEL_0"]
    assert summary.accuracy == (inputs.gold == inputs.prediction).mean()
    assert pd.read_parquet(tmp_path / "out/pictures.parquet").row.tolist() == inputs.row.tolist()


def test_labels_need_a_classifier(save_bert, tmp_path):
    model = save_bert(tmp_path / "encoder", kind=transformers.BertModel)
    with pytest.raises(InputError, match="no classes to compare labels with"):
        run_batch(model, read_dataset(TABLE.encode(), gold="label"), tmp_path / "out")


def test_the_scores_hold_every_method_that_was_measured(bert, rows, tmp_path):
    run_batch(bert, rows[:2], tmp_path, Job(faithfulness=True, prunings=[(0.01, 0.5)]))
    scores, measures = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("scores", "measures"))
    assert set(scores.method) == set(measures.method) > {"occlusion", "attnlrp", pruned_name(0.01, 0.5)}
    whole, without = (
        bert.module(**bert.tokenizer(text, return_tensors="pt")).logits[0].detach()
        for text in ("the film was very good", "the film was very")
    )
    fall = float((whole - without).diff()) * (1 if whole.argmax() else -1)
    assert scores.query(
        "row == 0 and method == 'occlusion' and token == 'good'"
    ).score.item() == pytest.approx(fall, abs=1e-4)


def test_a_long_run_writes_its_tables_as_it_goes(bert, rows, tmp_path, monkeypatch):
    seen = []

    def publish(*given, real=running._publish):
        seen.append((summary := real(*given)).explained)
        return summary

    monkeypatch.setattr(running, "PUBLISH_SECONDS", 0)
    monkeypatch.setattr(running, "_publish", publish)
    run_batch(bert, rows, tmp_path, Job(effort=0))
    assert (seen[0], seen[-1]) == (1, 6)
