"""The main paths on real weights, against each model's own output."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

import flowcore
from flowcore.analysis import answers, heads
from flowcore.core.paths import ASSETS
from flowcore.core.ranking import rank_correlation, ranked
from flowcore.figures import verdicts
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.models import catalogue

REVIEW = "A thin plot, saved by wonderful acting and a moving ending."
TWO_OBJECTS = ASSETS / "photos" / "cat-and-coffee.jpg"


def own_chances(model, text):
    return (
        model.module(**model.tokenizer(text, return_tensors="pt").to(model.module.device))
        .logits[0]
        .softmax(-1)
    )


def test_sentiment_evidence_depends_on_the_answer_and_flow_does_not(real):
    positive = flowcore.explain(real(catalogue.SST2), REVIEW)
    negative = positive.ask("negative")
    assert positive.answer.label == "POSITIVE"
    assert positive.answer.value == pytest.approx(
        float(own_chances(real(catalogue.SST2), REVIEW)[1]), abs=1e-5
    )
    assert positive.tokens[positive.scores("evidence").argmax()] == "wonderful"
    assert negative.tokens[negative.scores("evidence").argmax()] == "thin"
    np.testing.assert_array_equal(positive.scores("flow"), negative.scores("flow"))
    assert negative.ask().answer.label == "POSITIVE"
    assert verdicts.verdict(positive.trust(), "evidence").grade == "good"


def test_removing_a_word_is_the_same_as_not_typing_it(real):
    result = flowcore.explain(real(catalogue.SST2), REVIEW)
    expected = own_chances(real(catalogue.SST2), REVIEW.replace("wonderful ", ""))[1]
    assert result.without([result.tokens.index("wonderful")]).value == pytest.approx(
        float(expected), abs=1e-4
    )


def test_rollout_and_the_gradient_baselines_match_their_definitions(real):
    model = real(catalogue.SST2)
    ids = model.tokenizer(REVIEW, return_tensors="pt").input_ids.to(model.module.device)
    output = model.module(
        inputs_embeds=model.module.get_input_embeddings()(ids).requires_grad_(), output_attentions=True
    )
    gradients = torch.autograd.grad(output.logits[0, 1] - output.logits[0, 0], output.attentions)
    products = [
        (weights * gradient)[0].detach().cpu()
        for weights, gradient in zip(output.attentions, gradients, strict=True)
    ]
    rollout = relevance = torch.eye(ids.shape[1])
    for weights, product in zip(output.attentions, products, strict=True):
        rollout = (weights[0].detach().cpu().mean(0) + torch.eye(len(rollout))) / 2 @ rollout
        relevance = relevance + product.clamp(min=0).mean(0) @ relevance
    result = flowcore.explain(model, REVIEW)
    np.testing.assert_allclose(result.scores("rollout"), rollout[0], atol=1e-5)
    np.testing.assert_allclose(result.scores("gradient-rollout"), relevance[0], rtol=2e-3)
    np.testing.assert_allclose(result.scores("column-sum"), sum(products).sum((0, 1)), atol=2e-3)
    np.testing.assert_allclose(
        flowcore.explain_attention(output.attentions).scores("flow"), result.scores("flow"), atol=1e-5
    )


def test_scores_change_when_the_weights_are_randomised(real):
    model = copy.deepcopy(real(catalogue.SST2))
    trained = flowcore.explain(model, REVIEW, label=1).scores("evidence")
    torch.manual_seed(0)
    for module in model.module.modules():
        if isinstance(module, torch.nn.Linear):
            module.reset_parameters()
    assert abs(rank_correlation(trained, flowcore.explain(model, REVIEW, label=1).scores("evidence"))) < 0.6


def test_simultaneous_requests_get_what_each_would_alone(real):
    def explain(count):
        return (
            flowcore.explain(real(catalogue.SST2), "very " * count + "good", label=count % 2)
            .scores("evidence")
            .tolist()
        )

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(explain, range(8))) == list(map(explain, range(8)))


def test_the_word_at_the_mask(real):
    model, text = real(catalogue.BERT), "The capital of France is [MASK]."
    result = flowcore.explain(model, text)
    assert result.answer.label == "paris" and result.tokens[result.targets[0]] == "[MASK]"
    assert result.answer.value == pytest.approx(float(own_chances(model, text)[6].max()), abs=1e-4)
    assert {result.tokens[at] for at in ranked(result.scores("evidence"))[:3]} == {"capital", "France", "."}
    # The full stop earns its place: without it, BERT fills the mask with punctuation.
    assert own_chances(model, text[:-1])[6, model.tokenizer.vocab["paris"]] < 1e-4
    unmasked = flowcore.explain(model, "The capital of France is Paris.")
    assert unmasked.methods == ("flow", "rollout", "attention") and "no [MASK]" in unmasked.record.no_evidence


def test_an_answer_span(real):
    context = "The bus leaves at noon from the square. The ferry leaves at dawn from the old harbour."
    result = flowcore.explain(real(catalogue.SQUAD), "When does the ferry leave?", context)
    assert result.answer.label == "dawn" and [result.tokens[at] for at in result.targets] == ["dawn"]
    assert result.ask("noon").answer.value < 0.1 and result.ask("dawn", "noon").answer.value > 0.9
    assert result.without(result.targets.tolist()).value < 1e-6
    found = scaled(result, "evidence")
    assert found.limits(False)[1] < found.values.max() / 2 and "off the scale" in view_of(result).legend(
        found
    )


def test_next_tokens_and_a_contrast(real):
    model, text = real(catalogue.GPT2), "The keys to the old wooden cabinet"
    chances = own_chances(model, text)[-1]
    are, is_ = (float(chances[model.tokenizer.encode(word)[0]]) for word in (" are", " is"))
    result = flowcore.explain(model, text, label="are", against="is")
    assert result.answer.value == pytest.approx(are / (are + is_), abs=1e-4)
    assert result.answer.candidates[0][1] == pytest.approx(float(chances.max()), abs=1e-4)
    assert {result.tokens[at] for at in ranked(result.scores("evidence"))[:2]} == {"keys", "to"}
    for gone in (" keys", " to"):
        chances = own_chances(model, text.replace(gone, ""))[-1]
        assert chances[model.tokenizer.encode(" are")[0]] < chances[model.tokenizer.encode(" is")[0]]


def test_a_chat_answer_is_the_model_s_own(real):
    model, text = real(catalogue.SMOLLM), "What is the capital of France?"
    prompt = model.tokenizer.apply_chat_template(
        [{"role": "user", "content": text}], add_generation_prompt=True, return_tensors="pt"
    )
    expected = model.module.generate(**prompt.to(model.module.device), max_new_tokens=6, do_sample=False)[
        0
    ].tolist()
    result = flowcore.explain(model, text, generate=6, step=5, effort=0)
    assert result.reruns.probe.encoded.ids == expected[:-1] and result.answer.label == " Paris"
    typed = "".join(
        token.text for token in result.record.tokens if (token.kind, token.part) == ("text", "Prompt")
    )
    assert typed == text
    found = answers.answer_map(result, "flow")
    earlier = result.ask(step=1).scores("flow")
    np.testing.assert_allclose(found.scores[1, : len(earlier)], earlier, atol=1e-4)


def test_a_translated_word_draws_on_its_source(real):
    result = flowcore.explain(real(catalogue.FLAN), "Translate to German: The house is small.", step=1)
    assert result.answer.label == "Haus"
    source = result.scores("evidence")[: result.tokens.index("</s>")]
    assert result.tokens[source.argmax()] == result.tokens[result.scores("occlusion").argmax()] == "house"


@pytest.mark.parametrize(("label", "on_the_right"), [("Egyptian cat", False), ("espresso", True)])
def test_each_class_finds_its_own_object(real, label, on_the_right):
    result = flowcore.explain(real(catalogue.VIT), image=TWO_OBJECTS, label=label)
    top = [result.record.tokens[at + 1] for at in ranked(result.scores("evidence")[1:])[:20]]
    assert sum((token.extent[0] >= 0.5) == on_the_right for token in top) > 12


def test_dinov2_says_what_it_cropped(real):
    result = flowcore.explain(real(catalogue.DINOV2), image=Image.new("RGB", (640, 480)))
    first, last = result.record.tokens[1].extent, result.record.tokens[-1].extent
    np.testing.assert_allclose(
        [*first[:2], *last[2:]], [58 / 341, 16 / 256, 282 / 341, 240 / 256], atol=0.003
    )
    assert "middle 66%" in result.record.notes[0]


def test_a_photo_and_a_question_reach_the_model_as_its_own_processor_sends_them(real):
    from transformers import AutoProcessor

    model, text = real(catalogue.SMOLVLM), "Which animal is in the picture? Answer in one word."
    processor = AutoProcessor.from_pretrained(catalogue.SMOLVLM)
    turn = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}]
    prompt = processor.apply_chat_template(turn, add_generation_prompt=True)
    inputs = processor(
        text=prompt, images=[Image.open(TWO_OBJECTS)], do_image_splitting=False, return_tensors="pt"
    )
    result = flowcore.explain(model, text, image=TWO_OBJECTS, generate=2, effort=0)
    assert result.reruns.probe.encoded.ids == inputs.input_ids[0].tolist()
    own = model.module(**inputs.to(model.module.device)).logits[0, -1].softmax(-1).max()
    assert result.answer.label.strip().lower() == "cat" and result.answer.value == pytest.approx(
        float(own), abs=1e-3
    )


def seasonal(period=24, length=512):
    return (
        50
        + 10 * np.sin(2 * np.pi * np.arange(length) / period)
        + np.random.default_rng(0).normal(0, 0.5, length)
    )


def test_the_forecast_is_the_pipeline_s_own_whatever_the_offset(real):
    from chronos import BaseChronosPipeline

    own, _ = BaseChronosPipeline.from_pretrained(catalogue.CHRONOS).predict_quantiles(
        torch.tensor(seasonal()), 64, [0.1, 0.5, 0.9]
    )
    for offset in (0, 1e9):
        forecast = flowcore.explain(real(catalogue.CHRONOS), series=seasonal() + offset).record.forecast
        np.testing.assert_allclose(forecast.bands - offset, own[0].T, atol=0.01)


@pytest.mark.parametrize("at", [162, 194, 226])
def test_a_planted_spike_that_changes_the_forecast_ranks_first(real, at):
    calm = 50 + np.random.default_rng(0).normal(0, 0.1, 256)
    spiked = calm + 100 * (np.arange(256) == at)
    before, result = (flowcore.explain(real(catalogue.CHRONOS), series=values) for values in (calm, spiked))
    assert abs(result.answer.value - before.answer.value) > 0.25 * calm.std()
    start, stop = result.record.tokens[result.shares("evidence").argmax()].extent
    assert start <= at < stop


@pytest.mark.parametrize("at", [168, 200, 232])
def test_a_smaller_spike_in_more_noise_ranks_first_at_the_step_it_moves_most(real, at):
    calm = 50 + np.random.default_rng(0).normal(0, 1, 256)
    spiked = calm + 30 * np.isin(np.arange(256), range(at, at + 4))
    before, result = (flowcore.explain(real(catalogue.CHRONOS), series=values) for values in (calm, spiked))
    moved = abs(result.record.forecast.bands - before.record.forecast.bands)[1]
    assert moved.max() > 0.25
    start, stop = result.record.tokens[
        result.ask(step=int(moved.argmax())).shares("evidence").argmax()
    ].extent
    assert start <= at < stop


def test_removing_a_span_is_the_same_as_flattening_it(real):
    values = seasonal()
    result = flowcore.explain(real(catalogue.CHRONOS), series=values)
    start, stop = result.record.tokens[3].extent
    flattened = np.concatenate([values[:start], np.full(stop - start, np.median(values)), values[stop:]])
    retyped = flowcore.explain(real(catalogue.CHRONOS), series=flattened, effort=0)
    assert result.without([3]).value == pytest.approx(retyped.answer.value, abs=1e-3)
    assert result.attribution.baseline.value == pytest.approx(np.median(values), abs=1e-3)


def test_some_heads_are_local_and_some_seasonal(real):
    summary = heads.summarise(flowcore.explain(real(catalogue.CHRONOS), series=seasonal()))
    assert {heads.PREVIOUS, heads.LOCAL, heads.SEASONAL} <= set(summary.behaviour[:4].ravel().tolist())


def test_a_long_series_says_how_much_was_read(real):
    result = flowcore.explain(real(catalogue.CHRONOS), series=seasonal(length=3000))
    assert result.record.notes == ("The model reads only the latest 2,048 of the 3,000 steps.",)
    assert result.record.tokens[0].label == "step 953 to step 968"


def test_pythia_loads_in_full_precision_and_predicts_as_itself(real):
    model, text = real(catalogue.PYTHIA), "The capital of France is"
    result = flowcore.explain(model, text)
    assert model.module.dtype == torch.float32 and "evidence" in result.methods
    assert result.answer.value == pytest.approx(float(own_chances(model, text)[-1].max()), abs=1e-3)


def test_an_answer_that_is_stopped_early_says_so_and_a_finished_one_does_not(real):
    asked = {"text": "Translate to German: The house is small.", "effort": 0}
    assert not flowcore.explain(real(catalogue.FLAN), **asked).record.notes
    [note] = flowcore.explain(real(catalogue.FLAN), **asked, generate=2).record.notes
    assert note == "The answer is unfinished: it was stopped after 2 tokens."
