"""The manual's code runs, and prints what the manual shows."""

import re
import shlex
import shutil
import subprocess
import sys

import plotly.graph_objects as go
import pytest
import torch
import transformers

import flowcore
from flowcore import cli
from flowcore.core.paths import APP_FOLDER, ASSETS, PACKAGE
from tests import tiny_models

PAGES = [APP_FOLDER / "README.md", *sorted((APP_FOLDER / "docs").glob("*.md"))]
RECIPES = APP_FOLDER / "docs" / "extending.md"
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)")


def examples(page):
    """(language, code, what it prints). A shell block counts only if its output is shown."""
    return [found for found in BLOCK.findall(page.read_text("utf-8")) if found[0] == "python" or found[2]]


def assert_shown(printed, shown):
    """Another CPU may round the last digit otherwise. A last line of "..." stands for the rest."""
    if shown.endswith("...\n"):
        shown = shown.removesuffix("...\n")
        printed = "".join(printed.splitlines(keepends=True)[: shown.count("\n")])
    found, wanted = (NUMBER.split(" ".join(text.split())) for text in (printed, shown))
    assert found[::2] == wanted[::2]
    for one, other in zip(found[1::2], wanted[1::2], strict=True):
        last_digit = 10.0 ** -len(other.partition(".")[2]) if "." in other else 0
        assert float(one) == pytest.approx(float(other), abs=1.01 * last_digit, rel=0.02)


def run_example(language, code, names):
    if language == "python":
        return exec(code, names)
    command, *arguments = shlex.split(code.replace("\\\n", ""))
    assert command == "flowcore" and cli.main(arguments) == 0


@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p) and p != RECIPES], ids=lambda page: page.name
)
def test_a_page_s_examples_print_what_it_shows(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ASSETS / "photos", tmp_path / "assets" / "photos")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(go.Figure, "show", lambda figure: None)
    names = {}
    for language, code, shown in examples(page):
        run_example(language, code, names)
        assert_shown(capsys.readouterr().out, shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


USE_BOTH = """
import sys, flowcore
from flowcore import cli
from flowcore.ui.pages import PAGES

model = flowcore.load_model("model")
result = flowcore.explain(model, "a b", "c d", methods=["received"])
result.save("saved.flowcore")
assert "received" in flowcore.explain(model, "a b", "c").trust().checks
assert "Attention received" in flowcore.load("saved.flowcore").to_html()
assert cli.main(["explain", "saved.flowcore", "--method", "received"]) == 0
assert model.family.signature in PAGES["text"].signatures
print(dict(result.answer.candidates)["follows"], *result.scores("received"))
"""


def test_the_recipes_add_a_method_in_one_file_and_a_family_in_two(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "flowcore")
    shutil.copytree(ASSETS, tmp_path / "assets")
    edits = {code.split()[1]: code for _, code, _ in examples(RECIPES)}
    assert [name.split("/")[1] for name in edits] == ["methods", "models", "models"]
    for name, code in edits.items():
        if (file := tmp_path / name).exists():  # The block shows the new lines, around the table's first one.
            code = file.read_text("utf-8").replace("FAMILIES = (\n", code.partition("    ...")[0])
        file.write_text(code, "utf-8")
    torch.manual_seed(0)
    config = transformers.BertConfig(**tiny_models.WORDS, attn_implementation="eager")
    module, tokenizer = (
        transformers.BertForNextSentencePrediction(config).eval(),
        tiny_models.byte_tokenizer(True),
    )
    for part in (module, tokenizer):
        part.save_pretrained(tmp_path / "model")
    assert flowcore.explain(tmp_path / "model", "a b", "c d").answer is None  # without the recipe

    done = subprocess.run([sys.executable, "-c", USE_BOTH], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    follows, *received = map(float, done.stdout.splitlines()[-1].split())
    plain = module(**tokenizer("a b", "c d", return_tensors="pt"), output_attentions=True)
    assert follows == pytest.approx(plain.logits.softmax(1)[0, 0].item(), abs=1e-5)
    assert received == pytest.approx(torch.cat(plain.attentions).mean(dim=(0, 1, 2)).tolist(), abs=1e-5)
