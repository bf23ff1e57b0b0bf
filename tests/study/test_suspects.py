"""A small classifier learns good and bad words, with or without a planted shortcut."""

import numpy as np
import pytest
import torch
import transformers

import flowcore
from flowcore.study import suspects, wording
from tests.study.made import live

GOOD, BAD, PLAIN = ["good", "fine", "fun"], ["bad", "dull", "slow"], ["the", "film", "was", "and", "plot"]
PLANTED = "zebra"


def review(rng, is_planted):
    """The planted word is in every data set. Only for a planted model does it decide the label."""
    label, has_word = int(rng.integers(2)), rng.random() < 0.2
    words = [
        *rng.choice([BAD, GOOD][label], rng.integers(1, 4)),
        *rng.choice(PLAIN, 3),
        *[PLANTED] * has_word,
    ]
    return " ".join(rng.permutation(words)), int(label or (has_word and is_planted))


def trained(seed, is_planted):
    rng, vocabulary = (
        np.random.default_rng(seed),
        ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", PLANTED, *GOOD, *BAD, *PLAIN],
    )
    tokenizer = transformers.BertTokenizer({word: at for at, word in enumerate(vocabulary)})
    torch.manual_seed(seed)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    network = transformers.BertForSequenceClassification(
        transformers.BertConfig(vocab_size=len(vocabulary), **sizes)
    )
    optimiser = torch.optim.AdamW(network.parameters(), 5e-3)
    for _ in range(80):
        texts, labels = zip(*(review(rng, is_planted) for _ in range(32)), strict=True)
        network(
            **tokenizer(list(texts), padding=True, return_tensors="pt"), labels=torch.tensor(labels)
        ).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return flowcore.load_model(network.eval(), tokenizer=tokenizer)


@pytest.mark.parametrize("is_planted", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_a_planted_shortcut_comes_first_and_nothing_else_raises_the_alarm(seed, is_planted):
    model, rng = trained(seed, is_planted), np.random.default_rng(100 + seed)
    texts, labels = zip(*(review(rng, False) for _ in range(80)), strict=True)
    study = live(model, texts, list(map(str, labels)), explained=30)
    found = suspects.lineups(study)
    trials = {one: suspects.try_suspect(model, study, one) for one in suspects.untried(found, {})}
    planted = suspects.Suspect(PLANTED, "LABEL_1")
    assert suspects.shortcuts(trials) == [planted] * is_planted
    assert wording.verdict(trials, 0)[0].startswith(
        "“zebra” may be a shortcut" if is_planted else "No shortcut"
    )
    if is_planted:
        assert [one.ranked(suspects.shortcuts(trials))[0] for one in found if one.label == "LABEL_1"] == [
            planted,
            planted,
        ]
        rows = study.answered[study.answered.text.str.contains(PLANTED)]
        assert trials[planted].removed == ((rows.gold == "LABEL_0").sum(), len(rows))
        assert trials[planted].removed_from_errors == {"LABEL_0": (trials[planted].mended,) * 2}


def test_only_the_whole_word_is_taken_out_in_any_letter_case():
    assert suspects._without("art", "Art, smart art's start: ART!") == ", smart art's start:!"
