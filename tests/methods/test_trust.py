from dataclasses import replace

import numpy as np
import pytest

import flowcore
from flowcore.analysis import trust
from flowcore.figures import verdicts
from flowcore.methods.builtin import baselines
from flowcore.methods.registry import METHODS
from tests.methods.formulas import explained

WEIGHTS = np.arange(10.0)
TEN = "a b c d e f g h i j"


def test_the_trust_measures_on_a_model_that_adds():
    result = explained(TEN, lambda kept: kept @ WEIGHTS, is_probability=False)
    scores = [(METHODS["flow"], np.ones(10)), (METHODS["rollout"], -WEIGHTS)]
    found = trust.check(result, scores, trust.SCORED, seed=0)
    best, worst = found.checks["occlusion"], found.checks["rollout"]
    assert best.deletion == (36, 28, 10) and best.insertion == (9, 17, 35)
    assert (best.comprehensiveness, best.sufficiency) == pytest.approx(
        ((9 + 17 + 35) / 3, (36 + 28 + 10) / 3)
    )
    assert worst.correlation == pytest.approx(-1) and found.checks["flow"].correlation == 0
    assert [verdicts.verdict(found, method).grade for method in ("occlusion", "rollout")] == ["good", "poor"]
    seeded = [trust.check(result, scores, trust.SCORED, seed).checks["flow"] for seed in (0, 1)]
    assert found.checks["flow"] == seeded[0] != seeded[1]


@pytest.mark.parametrize(("sign", "verb"), [(1, "cuts the answer's"), (-1, "raises its")])
def test_the_verdict_quotes_its_table_also_for_a_rejected_answer(sign, verb):
    found = explained(TEN, lambda kept: sign * (16 * kept[3] - 8)).trust()
    verdict, rows = verdicts.verdict(found, "evidence"), {row[0]: row[1] for row in verdicts.table(found)[1]}
    assert verdict.grade == "good" and rows["Evidence"] == "100"
    assert f"{verb} probability by 100 percentage points, against {rows['Random']} at random" in verdict.brief


def test_barely_moves_is_said_only_of_flat_curves():
    flat, late = (explained(TEN, rule).trust() for rule in (lambda kept: 8, lambda kept: 16 * kept.any() - 8))
    assert "barely moves" in verdicts.verdict(flat, "evidence").brief
    assert "within half of the input" in verdicts.verdict(late, "evidence").brief


@pytest.mark.parametrize("is_probability", [True, False])
def test_no_zero_has_a_sign(is_probability):
    found = explained(TEN, lambda kept: 8, is_probability).trust()
    tiny = -1e-9 if is_probability else -0.0
    checks = {name: trust.Check(*check[:2], tiny, tiny, tiny, -1e-9) for name, check in found.checks.items()}
    found = replace(found, checks=checks)
    assert "-0" not in f"{verdicts.table(found)}{verdicts.verdict(found, 'evidence')}"


def test_a_long_text_is_checked_by_sentences():
    text = " ".join(f"w{index}" + " ." * (index % 20 == 19) for index in range(960))
    result = explained(text, lambda kept: 8 * kept[500] - 4, cost=1e11)
    for_evidence, found = result.attribution.reruns, result.trust()
    assert found.by_sentence and verdicts.verdict(found, "evidence").grade == "good"
    assert len(result.reruns.cases) - for_evidence < 250


def test_evidence_the_check_and_what_if_share_their_reruns(tiny):
    model, cases = tiny("bert-classifier"), []
    with model.module.register_forward_hook(lambda _module, _inputs, output: cases.append(len(output[0]))):
        result = flowcore.explain(model, "a b c d")
        cases.clear()
        result.scores("occlusion"), result.without([1])
        assert not cases
        result.trust(curves=False)
        gradient_passes = 1 + baselines.INTEGRATION_STEPS
        assert sum(cases) <= gradient_passes + 2**4 - 4
