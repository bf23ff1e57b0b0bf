"""A user's own method, everywhere that a built-in one goes; and the baselines, against other code."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch

import flowcore
from flowcore import InputError
from flowcore.batch import Job, run_batch
from flowcore.inputs.datasets import Row
from flowcore.models import gradients
from flowcore.sharing import storage, tables


@dataclass
class Position(flowcore.Method):
    name, title, signed = "position", "<b>Position</b>", True
    start: int = -2

    def scores(self, run):
        return list(range(self.start, self.start + len(run.tokens)))


def test_it_reaches_the_check_figures_reports_and_files(tiny):
    result = flowcore.explain(tiny("bert-classifier"), "a b c", methods=[Position(), "attnlrp"])
    assert result.methods[4:] == ("position", "attnlrp") and "position" in result.trust().checks
    assert "&lt;b&gt;Position&lt;/b&gt;" in [trace.name for trace in result.figure("trust").data]
    assert sorted(result.figure("scores", "position").data[0].x) == [-1, 1, 5]
    for shown in (result, flowcore.load(storage.to_bytes(result))):
        assert tables.to_json(shown)["scores"]["position"] == list(range(-2, 5))
        for html in (shown.to_html(), shown._repr_html_()):
            assert "&lt;b&gt;Position" in html and "<b>Position" not in html


def test_it_can_be_passed_where_a_name_goes(tiny):
    result = flowcore.explain(tiny("gpt2"), "a b")
    assert result.scores(Position()).tolist() == [-2, -1, 0] != result.scores(Position(start=1)).tolist()
    assert result.figure("scores", Position()).data[0].x.tolist() == [-2, -1]
    assert (
        "position" not in result.trust().checks and "position" in result.including(Position()).trust().checks
    )


def test_it_reaches_a_batch_which_notices_when_it_changes(tiny, tmp_path):
    model, rows = tiny("bert-classifier"), [Row(0, "one", "a b c")]
    summary = run_batch(model, rows, tmp_path, Job(methods=[Position()], faithfulness=True))
    assert pd.read_parquet(tmp_path / "scores.parquet").query("method == 'position'").score.tolist()[0] == -2
    assert ("faithfulness", "position", "comprehensiveness") in summary.estimates
    assert run_batch(model, rows, tmp_path, Job(methods=[Position()], faithfulness=True)).resumed == 1
    with pytest.raises(InputError, match="made with methods"):
        run_batch(model, rows, tmp_path, Job(methods=[Position(start=0)], faithfulness=True))


def method(name, values):
    return type("Mine", (flowcore.Method,), {"name": name, "scores": lambda self, run: values})()


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ([method("short", [1.0])], "must give 3 finite numbers"),
        ([method("holes", [1, np.nan, 1])], "must give 3 finite numbers"),
        ([method("flow", [1, 1, 1])], "already a method called"),
        ([method("twice", [1, 1, 1]), method("twice", [2, 2, 2])], "already a method called"),
        ([method("=A1", [1, 1, 1])], "short `name`"),
        ([Position], "an instance"),
        (["shap"], "choose from evidence, flow"),
    ],
)
def test_a_faulty_one_is_refused_with_the_reason(given, reason, tiny):
    with pytest.raises(InputError, match=reason):
        tables.to_json(flowcore.explain(tiny("gpt2"), "a b", methods=given))


def test_integrated_gradients_are_captum_s(tiny):
    from captum.attr import IntegratedGradients

    module = tiny("bert-regression").module
    result = flowcore.explain(tiny("bert-regression"), "a fine cat", effort=0)
    embedded = module.get_input_embeddings()(torch.tensor([result.reruns.probe.encoded.ids]))
    blank = embedded.clone()
    blank[:, 1:-1] = 0
    peer = IntegratedGradients(lambda points: module(inputs_embeds=points).logits[:, 0])
    expected = peer.attribute(embedded, blank, n_steps=16).sum(dim=2)[0].detach()
    np.testing.assert_allclose(result.scores("integrated-gradients"), expected, atol=1e-4)


def test_attnlrp_conserves_relevance_where_nothing_absorbs_it(tiny_folder):
    """Llama has no biases, so without attention its norms and gated layers must pass all of it on."""
    model = flowcore.load_model(tiny_folder("llama"))
    for layer in model.module.model.layers:
        layer.self_attn.o_proj.weight.zero_()
    result = flowcore.explain(model, "a cat", label=40, against=41, effort=0)
    found = gradients.forward(result.reruns.probe, np.ones(5, bool), rules=True)
    [slope] = torch.autograd.grad(found.outputs[0, 40] - found.outputs[0, 41], found.embeddings)
    assert float((slope * found.embeddings[0].detach()).sum()) == pytest.approx(
        result.answer.output, abs=1e-4
    )
