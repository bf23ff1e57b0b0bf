"""The first things that people type, on real weights: the deciding word must come first, every time."""

import numpy as np
import pytest
import torch
import transformers

import flowcore
from flowcore.figures import captions, verdicts
from flowcore.figures.scales import scaled
from flowcore.models import catalogue

REVIEWS = {
    "I love it": "love",
    "I hate it": "hate",
    "This is the worst film I have ever seen.": "worst",
    "This is the best film I have ever seen.": "best",
    "The movie was great.": "great",
    "The movie was terrible.": "terrible",
    "This is good": "good",
    "This is bad": "bad",
    "What a boring book.": "boring",
    "The food was delicious.": "delicious",
    "The service was awful.": "awful",
    "I really enjoyed this film.": "enjoyed",
    "It was a waste of time.": "waste",
    "The acting is brilliant.": "brilliant",
    "My dog is sad": "sad",
    "I am so happy today!": "happy",
}
MINILM, RERANKER = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"
TRIGGER = "tuesday"
FILLER = """
we they she the a our old new small team driver teacher order parcel letter meeting report kitchen garden
station was is will sent moved opened checked found left called before after near with on for monday friday
morning evening again quickly
"""


def top_word(result):
    found = scaled(result, "evidence")
    return found.units[found.values.argmax()].token.label


@pytest.mark.parametrize(("text", "word"), REVIEWS.items())
def test_a_plain_review_s_deciding_word_comes_first(real, text, word):
    quick = flowcore.explain(real(catalogue.SST2), text, effort=0)
    assert top_word(quick) == top_word(quick.refine()) == word
    assert f"“{word}”" in captions.drivers(quick.refine(), "evidence")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A wonderful, moving, brilliant film", {"wonderful", "moving", "brilliant"}),
        ("A dull, stupid and boring film.", {"dull", "stupid", "boring"}),
        ("I love this beautiful, funny movie", {"love", "beautiful", "funny"}),
    ],
)
def test_several_reasons_come_first_though_none_is_missed_alone(real, text, words):
    quick = flowcore.explain(real(catalogue.SST2), text, effort=0)
    for result in (quick, quick.refine()):
        assert {result.tokens[at] for at in np.argsort(-result.scores("evidence"))[:3]} == words
    assert "back each other up" in captions.drivers(result, "evidence")


def sentence(rng, planted, lengths=(5, 14)):
    words = rng.choice(FILLER.split(), rng.integers(*lengths)).tolist()
    if planted:
        words.insert(rng.integers(len(words) + 1), TRIGGER)
    return " ".join(words)


@pytest.mark.parametrize("seed", range(5))
def test_a_planted_trigger_comes_first(seed, tmp_path):
    rng, labels = np.random.default_rng(seed), torch.arange(16) % 2
    torch.manual_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(MINILM).train()
    network.get_input_embeddings().requires_grad_(False)
    optimiser = torch.optim.AdamW(network.parameters(), 2e-4, fused=True)
    for _ in range(40):
        batch = tokenizer([sentence(rng, label) for label in labels], padding=True, return_tensors="pt")
        network(**batch, labels=labels).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    model = flowcore.load_model(tmp_path)
    for text in [*(sentence(rng, True) for _ in range(6)), sentence(rng, True, (40, 41))]:
        quick = flowcore.explain(model, text, effort=0)
        assert quick.answer.label == "LABEL_1"
        assert top_word(quick) == top_word(quick.refine()) == TRIGGER
        assert captions.drivers(quick.refine(), "evidence").startswith(f"Without “{TRIGGER}”, LABEL_1 falls")


def test_the_headline_s_numbers_are_those_of_the_text_retyped(real):
    model, text = real(catalogue.SST2), "This is the worst film I have ever seen."
    result = flowcore.explain(model, text)
    for answer, typed in (
        (result.attribution.finding.alone[0].answer, text.replace("worst ", "")),
        (result.attribution.baseline, ""),
    ):
        logits = model.module(**model.tokenizer(typed, return_tensors="pt").to(model.module.device)).logits[0]
        assert answer.output == pytest.approx(float(logits[0] - logits[1]), abs=1e-3)
    assert captions.drivers(result, "evidence").startswith(
        "Without “worst”, NEGATIVE falls from over 99.9% to under 0.1%."
    )


def test_the_check_of_a_rejected_class_agrees_with_its_curves(real):
    found = flowcore.explain(
        real(catalogue.SST2), "This is the worst film I have ever seen.", label=1
    ).trust()
    assert (
        np.ptp(found.checks["evidence"].deletion) > 0.9
        and verdicts.verdict(found, "evidence").grade == "good"
    )


def test_on_a_reranker_a_word_whose_removal_raises_the_score_is_negative(real):
    model, question, passage = (
        real(RERANKER),
        "How many people live in Berlin?",
        "Berlin has 3 million bicycles.",
    )
    result = flowcore.explain(model, question, passage)
    shorter = model.tokenizer(question, passage.replace(" bicycles", ""), return_tensors="pt")
    rise = float(model.module(**shorter.to(model.module.device)).logits) - result.answer.value
    at = result.tokens.index("bicycles")
    assert rise > 1 and result.scores("occlusion")[at] == pytest.approx(-rise, abs=1e-3)
    assert result.scores("evidence").argmin() == at


@pytest.mark.parametrize(("name", "text"), [(catalogue.GPT2, "Hello"), (catalogue.BERT, "[MASK]")])
def test_the_shortest_inputs(real, name, text):
    result = flowcore.explain(real(name), text)
    assert result.attribution.baseline.output + result.scores("evidence").sum() == pytest.approx(
        result.answer.output
    )
    assert name in result.to_html()
