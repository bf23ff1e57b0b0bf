import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import networkx
import numpy as np
import pytest

import flowcore
from flowcore import cli
from flowcore.models import catalogue
from flowcore.ui import hosting
from flowcore.ui.pages import PAGES
from tests.tiny_models import PHOTO

ROOT = Path(__file__).parents[1]


def run(capsys, *arguments):
    code = cli.main([str(argument) for argument in arguments])
    return code, *capsys.readouterr()


def test_json_has_one_score_per_token_for_each_method(capsys, tiny, tiny_folder):
    expected = flowcore.explain(tiny("bert-classifier"), "a", "b c", label=2, layers=(1, 3))
    options = ["--text", "a", "--text-pair", "b c", "--label", "2", "--layers", 1, 3, "--json"]
    code, out, _ = run(capsys, "explain", tiny_folder("bert-classifier"), *options)
    found = json.loads(out)
    assert code == 0 and found["tokens"] == expected.tokens and not found["approximate"]
    assert found["scores"] == {
        method: expected.scores(method).tolist() for method in ("evidence", "flow", "rollout", "attention")
    }


def test_labels_precision_and_a_shortened_text_are_options(capsys, tiny, tiny_folder):
    expected = flowcore.explain(tiny("bert-zero-shot"), "a cat", labels=["b", "c d"], effort=0).answer
    for labels in (["b, c d"], ["b", "c d"]):
        _, out, _ = run(
            capsys, "explain", tiny_folder("bert-zero-shot"), "--text=a cat", "--labels", *labels, "--json"
        )
        assert json.loads(out)["answer"]["value"] == expected.value
    long = ["explain", tiny_folder("roberta-mask"), "--text", "a [MASK] " + "b" * 60, "--effort=0"]
    code, _, error = run(capsys, *long)
    assert code == 1 and "--truncate" in error
    _, out, _ = run(capsys, *long, "--truncate", "--dtype=bfloat16")
    assert "(shortened text)" in out and out.endswith("Run in bfloat16.\n")


def test_files_are_written_and_reopen(capsys, tiny_folder, tmp_path):
    PHOTO.save(tmp_path / "photo.png")
    files = ["--save", tmp_path / "a.flowcore", "--html", tmp_path / "a.html", "--csv", tmp_path / "a.csv"]
    _, first, _ = run(
        capsys, "explain", tiny_folder("vit"), "--image", tmp_path / "photo.png", "--trust", *files
    )
    assert run(capsys, "explain", shutil.copy(tmp_path / "a.flowcore", tmp_path / "a.npz"))[1] == first
    assert run(capsys, "explain", tmp_path / "a.flowcore")[1] == first and "patch 4,4" in first
    assert (
        "Comprehensiveness" in (tmp_path / "a.html").read_text()
        and len((tmp_path / "a.csv").read_text().splitlines()) == 18
    )


def test_a_csv_as_people_save_it_gives_the_clean_result(capsys, tiny_folder, tmp_path):
    days = [(day, round(10 + np.sin(day), 2)) for day in range(1, 29)]
    (tmp_path / "clean.csv").write_text(
        "date,sales\n" + "".join(f"2024-02-{day:02},{value}\n" for day, value in days)
    )
    rows = "".join(f"{day}.02.2024;{str(value).replace('.', ',')};{day}\n\n" for day, value in days[::-1])
    (tmp_path / "saved.csv").write_text("Sales report\nDate;Sales;Staff\n" + rows)
    command = ["explain", tiny_folder("chronos"), "--json", "--series"]
    code, _, error = run(capsys, *command, tmp_path / "saved.csv")
    assert code == 1 and "--column" in error
    saved, clean = (
        json.loads(run(capsys, *command, *more)[1])
        for more in ([tmp_path / "saved.csv", "--column", "sales"], [tmp_path / "clean.csv"])
    )
    assert (saved["scores"], saved["tokens"]) == (clean["scores"], clean["tokens"]) and clean["answer"][
        "label"
    ] == "2024-02-29"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--text", " "], "is empty"),
        ([], "nothing to explain"),
        (["--image", "missing.png"], "no file"),
        (["--text", "a", "--retain", "2"], "retain rate"),
    ],
)
def test_an_error_is_one_line_on_stderr(capsys, tiny_folder, arguments, reason):
    folder = tiny_folder("gpt2")
    capsys.readouterr()
    code, out, error = run(capsys, "explain", folder, *arguments)
    assert (code, out, error.count("\n")) == (1, "", 1) and reason in error


def test_a_fault_in_the_code_is_one_line_that_says_where(capsys, monkeypatch):
    monkeypatch.setattr("flowcore.api.load", lambda path: {}["missing"])
    code, _, error = run(capsys, "explain", "a.flowcore")
    assert (code, error.count("\n")) == (1, 1) and "KeyError: 'missing', in test_command.py at line" in error


def test_trace(capsys, tmp_path):
    prompt = "Then, Simon and Andrew were working at the restaurant. Simon decided to give a basketball to"
    files = ["--graphml", tmp_path / "a.graphml", "--html", tmp_path / "a.html"]
    found = json.loads(
        run(
            capsys,
            "trace",
            catalogue.GPT2,
            "--text",
            prompt,
            "--good",
            " Andrew",
            "--bad",
            " Simon",
            "--json",
            *files,
        )[1]
    )
    assert (len(found["nodes"]), len(found["edges"])) == (229, 683)
    assert networkx.read_graphml(tmp_path / "a.graphml").number_of_edges() == 683
    assert "Strongest 25 edges" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "address", "is_closed"),
    [
        ([], "127.0.0.1", False),
        (["--host"], "0.0.0.0", False),
        (["--public-name", "flow.example.org"], "127.0.0.1", True),
    ],
)
def test_what_the_server_is_started_with(monkeypatch, tiny_folder, arguments, address, is_closed):
    started = []
    monkeypatch.setattr("streamlit.web.cli.main", lambda flags, **_: started.extend(flags))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    cli.main([*arguments, "--model", str(tiny_folder("vit"))])
    assert f"--server.address={address}" in started and (hosting.CLOSED_VARIABLE in os.environ) == is_closed
    assert hosting.is_loopback(address) == (address == "127.0.0.1")
    assert (
        hosting.listed_models()[f"{tiny_folder('vit').name} (local)"].signature in PAGES["image"].signatures
    )


def test_a_wheel_works_from_any_folder(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert sorted(path.name.split("-")[0] for path in (tmp_path / "site").iterdir()) == [
        "flowcore",
        "flowcore",
    ]
    app = tmp_path / "site" / "flowcore" / "_app"
    assert all(
        (app / name).is_file()
        for name in ("app.py", "pages/text.py", ".streamlit/config.toml", "assets/photos/cat.jpg")
    )
    shutil.copy(app / "assets" / "review.flowcore", tmp_path)
    command = [sys.executable, "-m", "flowcore", "explain", "review.flowcore", "--html", "report.html"]
    done = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert "wonderful" in done.stdout and (tmp_path / "report.html").stat().st_size > 10**6
