import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import transformers

import flowcore
from flowcore import InputError, Settings
from flowcore.batch import Job, compare, pruned_name, run_batch
from flowcore.batch.statistics import estimates
from flowcore.batch.summary import summarise
from flowcore.inputs.datasets import Row, read_dataset


def table(folder, name):
    return pd.read_parquet(folder / f"{name}.parquet")


def test_scores_and_predictions_are_those_of_explain(bert, rows, tmp_path):
    run_batch(bert, rows, tmp_path, Job(label="negative", settings=Settings(threshold=0.02, retain=0.5)))
    scores, inputs, words = (table(tmp_path, name) for name in ("scores", "inputs", "words"))
    for row in rows:
        direct = flowcore.explain(bert, row.text, label="negative", threshold=0.02, retain=0.5)
        for method in direct.methods:
            found = scores[(scores.row == row.index) & (scores.method == method)]
            assert found.token.tolist() == direct.tokens
            # Evidence's reruns share their batches with other rows, which changes their rounding.
            np.testing.assert_allclose(found.score, direct.scores(method), 0, 1e-5 * (method == "evidence"))
        line = inputs.iloc[row.index]
        assert (line.prediction, line.probability) == direct.answer.candidates[0]
        assert (line.explained, line.value, line.text) == ("negative", direct.answer.value, row.text)
    merged = words[words.row == 2].set_index("word").evidence
    assert list(merged.index) == ["good", "films", "but", "the", "plot", "is", "bad"]
    evidence = flowcore.explain(bert, rows[2].text, label="negative", threshold=0.02).scores("evidence")
    assert merged["films"] == pytest.approx(evidence[2:4].sum(), abs=1e-5)


@pytest.mark.parametrize(("occlusion", "hide"), [(True, False), (False, True)])
def test_faithfulness_is_that_of_trust(bert, rows, tmp_path, occlusion, hide):
    job = Job(faithfulness=True, occlusion=occlusion, hide=hide, seed=4)
    found = run_batch(bert, rows[2:3], tmp_path, job).measures.set_index(["method", "measure"]).value
    checks = (
        flowcore.explain(bert, rows[2].text).trust(6, curves=False, occlusion=occlusion, hide=hide).checks
    )
    assert len(found) == len(checks) * (3 + occlusion)
    assert all(value == getattr(checks[method], measure) for (method, measure), value in found.items())


def test_prunings_are_measured_against_exact_flow_whatever_the_settings(bert, rows, tmp_path):
    job = Job(settings=Settings(retain=0.5), prunings=((0, 1), (0.05, 1)), timings=True)
    found = run_batch(bert, rows[:1], tmp_path, job).measures.set_index(["method", "measure"]).value
    untouched, thinned = found[pruned_name(0, 1)], found[pruned_name(0.05, 1)]
    assert untouched[["absolute_error", "edges_dropped"]].tolist() == [0, 0]
    assert untouched[["iou@3", "first_divergence", "unchanged_share"]].tolist() == [1, 1, 1]
    assert "iou@10" not in untouched  # there are only seven tokens
    exact, pruned = (flowcore.explain(bert, rows[0].text, threshold=value) for value in (0, 0.05))
    assert thinned["absolute_error"] == pytest.approx(
        abs(exact.scores("flow") - pruned.scores("flow")).mean()
    )
    assert 0 < thinned["edges_dropped"] < 1
    assert found["exact", "proved_share"] == exact.flows().proved.mean()
    assert {"speed_up", "break_even"} <= set(thinned.index) and "iou@3" in found["rollout"]
    assert "Infinity" not in (tmp_path / "summary.json").read_text()


def test_sources_that_cannot_reach_the_target_are_left_out(bert_folder, rows, tmp_path):
    model = flowcore.load_model(bert_folder)
    model.module.config.is_decoder = True
    summary = run_batch(model, rows[:1], tmp_path, Job(settings=Settings(target=3), prunings=((0, 0.5),)))
    assert summary.estimates["pruning", "exact", "sources"].mean == 4


def test_a_model_with_no_head_skips_faithfulness_and_says_so(save_bert, rows, tmp_path):
    folder = save_bert(tmp_path / "encoder", kind=transformers.BertModel)
    summary = run_batch(folder, rows[:2], tmp_path / "out", Job(faithfulness=True, prunings=((0, 0.5),)))
    assert summary.explained == 2 and set(summary.measures.group) == {"pruning"}
    assert "Faithfulness is skipped" in str(summary)


def test_bad_rows_are_reported_and_the_rest_go_on(bert, rows, tmp_path):
    long = [Row(10 + index, "long", "good " * 40) for index in range(6)]
    given = [*long, Row(20, "empty", " "), Row(21, "caf\udce9", problem="Unreadable."), *rows[:2]]
    summary = run_batch(bert, given, tmp_path)
    assert summary.explained == 2 and len(summary.problems) == 8
    assert "limit" in summary.problems[0].problem and "empty" in summary.problems[6].problem
    assert set(table(tmp_path, "scores").row) == {0, 1}


def test_pictures(vit_folder, pictures, tmp_path):
    summary = run_batch(vit_folder, read_dataset(pictures), tmp_path / "out")
    [(row, name, problem)] = summary.problems
    assert (row, name) == (1, "b.png") and "'b.png'" in problem
    scores = table(tmp_path / "out", "scores").query("row == 2 and method == 'evidence'").score
    np.testing.assert_array_equal(
        scores, flowcore.explain(vit_folder, image=pictures / "c.png").scores("evidence")
    )
    assert sum(summary.classes.values()) == 2 and not summary.words
    (pictures / "a.png").write_bytes((pictures / "c.png").read_bytes())
    with pytest.raises(InputError, match=r"changed at 'a\.png'"):
        run_batch(vit_folder, read_dataset(pictures), tmp_path / "out")


def test_a_wrong_label_stops_the_run_and_does_not_claim_the_folder(bert, rows, tmp_path):
    with pytest.raises(InputError, match="no class"):
        run_batch(bert, rows, tmp_path, Job(label="postive"))
    assert run_batch(bert, rows, tmp_path, Job(label="positive")).classes == {"positive": 6}


def test_a_word_seen_once_does_not_top_the_list(bert, rows, tmp_path):
    summary = run_batch(bert, rows[:1], tmp_path, Job(label="positive"))
    lines = [(0, "rare", 3.0), *((row, "usual", 1.0 + row / 10) for row in range(10)), (0, "against", -9.0)]
    words = pd.DataFrame(lines, columns=["row", "word", "evidence"]).assign(explained="positive")
    words.to_parquet(tmp_path / "words.parquet")
    summary = summarise(tmp_path, summary, Counter())
    usual, rare = json.loads(summary.to_json())["classes"][0]["words"]
    assert (usual["word"], usual["inputs"], usual["mean"]) == ("usual", 10, pytest.approx(1.45))
    assert rare == {"word": "rare", "inputs": 1, "mean": 3.0, "error": None}


def test_paired_comparisons():
    base = np.array([1.0, 2.0, 6.0])
    values = {"base": [*base, 50.0], "double": 2 * base, "shifted": base + 1}
    lines = [(row, "g", method, "m", v) for method, column in values.items() for row, v in enumerate(column)]
    measures = pd.DataFrame(lines, columns=["row", "group", "method", "measure", "value"])
    assert estimates(measures)["g", "shifted", "m"] == pytest.approx((4, np.sqrt(7 / 3)))
    shifted = compare(measures, "m", "shifted", "base")
    assert shifted.difference == (1, 0) and shifted.rows == 3
    assert shifted.ratio == pytest.approx((4 / 3, np.sqrt(7 / 3) / 9))
    assert compare(measures, "m", "double", "base").ratio == (2, 0)
    with pytest.raises(InputError, match="base, double, shifted"):
        compare(measures, "m", "other", "base")
