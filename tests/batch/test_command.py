import json
import subprocess
import sys

import pandas as pd
import pytest
import transformers

from flowcore.batch import DEFAULT_PRUNINGS, pruned_name
from flowcore.cli import main

PAIRS = "sentence1,sentence2\nthe film was good,a fine film\nthe plot is dull,not a good plot\n"


@pytest.fixture
def batch(bert_folder, tmp_path, capsys):
    def run(name, text, *options, model=bert_folder):
        (tmp_path / name).write_text(text)
        capsys.readouterr()
        code = main(["batch", str(model), str(tmp_path / name), "--out", str(tmp_path / "out"), *options])
        return code, *capsys.readouterr()

    return run


def test_evaluate_prints_and_writes_the_summary(batch, tmp_path):
    code, out, err = batch("pairs.csv", PAIRS + "good,bad\n", "--evaluate", "--limit", "2")
    assert code == 0 and "2/2" in err
    assert out == (tmp_path / "out/summary.txt").read_text()
    assert all(part in out for part in ("Words that most drive", "comprehensiveness", "iou@3", "±"))
    measures = json.loads((tmp_path / "out/summary.json").read_text())["measures"]
    assert {"evidence", pruned_name(*DEFAULT_PRUNINGS[0])} <= {line["method"] for line in measures}
    assert set(pd.read_parquet(tmp_path / "out/scores.parquet").part) == {"Text", "Second text"}


def test_text_stays_text(batch, tmp_path):
    text = "=good\x1b[2J\x9b film"
    code, out, _ = batch("input.jsonl", json.dumps({"text": text}) + "\n{\x1b[2J\n", "--label", "positive")
    other = batch("input.jsonl", json.dumps({"text": text}), "--label", "\x1b[2J")
    assert (code, other[0]) == (0, 1)
    assert not set(out + other[2]) & set("\x1b\x9b")
    assert pd.read_parquet(tmp_path / "out/inputs.parquet").text[0] == text


def test_a_pair_for_a_model_of_one_text_has_a_way_out(batch, save_bert, tmp_path):
    folder = save_bert(tmp_path / "decoder")
    config = transformers.GPT2Config(
        vocab_size=21, n_embd=8, n_layer=2, n_head=2, bos_token_id=2, eos_token_id=3
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    code, _, err = batch("pairs.csv", PAIRS, model=folder)
    assert code == 1 and "--column" in err and not (tmp_path / "out").exists()
    assert batch("pairs.csv", PAIRS, "--column", "sentence2", model=folder)[0] == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--limit", "0"], "limit"),
        (["--retain", "2"], "retain rate"),
        (["--pruning", "nan", "1"], "threshold"),
        (["--column", "missing"], "--column"),
        (["--generate", "3"], "writes no text"),
        (["--prompt", "why?"], "pictures"),
    ],
)
def test_bad_options_are_one_line(batch, options, said):
    code, out, err = batch("pairs.csv", PAIRS, *options)
    *read, problem = err.splitlines()
    assert (
        (code, out) == (1, "") and said in problem and [line[:11] for line in read] in ([], ["Read 2 rows"])
    )


def test_a_run_that_explains_nothing_fails(batch):
    code, _, err = batch("long.txt", "good " * 40)
    assert code == 1 and "No row could be explained" in err


def test_importing_the_command_is_light():
    heavy = {"torch", "pandas", "pyarrow", "dask"}
    check = f"import sys, flowcore.cli; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
