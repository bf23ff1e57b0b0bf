import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from flowcore.circuits import TASKS
from flowcore.circuits.encoding import encode, labels, tokenize_prompt
from flowcore.errors import InputError


@pytest.fixture(scope="module")
def sentencepiece():
    """Like Llama's: it adds a start token, and a space before text that stands alone."""
    pieces = ["<s>", "▁", "a", "1", "2"]
    backend = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, []))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>")


def test_only_a_leading_start_token_is_special(gpt2_tokenizer):
    ids = encode(gpt2_tokenizer, "<|endoftext|> a <|endoftext|>", 64).ids
    assert ids[0] == 50256
    assert 50256 not in ids[1:]
    assert 50256 not in encode(gpt2_tokenizer, "a", 64).ids


@pytest.mark.parametrize("text", ["a", "<s>a", "<|endoftext|>a"])
def test_a_model_that_expects_a_start_token_gets_one(sentencepiece, text):
    assert encode(sentencepiece, text, 64).ids == [0, 1, 2]


def test_an_answer_is_tokenised_in_its_place(sentencepiece):
    assert tokenize_prompt(sentencepiece, "a", "1", "2", 64).good_ids == (3,)


def test_every_token_has_a_visible_label(byte_tokenizer):
    assert labels(encode(byte_tokenizer, "a \n\x00é", 64)) == ("a", "␣", "↵", "U+0000", "é (1/2)", "é (2/2)")


@pytest.mark.parametrize(
    ("text", "good", "bad", "message"),
    [
        (" \n", " a", " b", "prompt is empty"),
        ("<|endoftext|>", " a", " b", "prompt is empty"),
        (" word" * 65, " a", " b", "65 tokens and tracing takes 64"),
        ("a" * 200_000, " a", " b", "100,000 characters"),
        ("bad \udcff byte", " a", " b", "not UTF-8"),
        ("Hello", "", " b", "good answer is empty"),
        ("Hello", " a", [], "bad answer is empty"),
        ("Hello", " a", [" b", " a"], "both the good and the bad"),
        ("Hello", " Mary Jane", " b", "2 tokens"),
        ("Hello", "necklace", " b", "try ' necklace'"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_unusable_questions_are_refused(gpt2_tokenizer, text, good, bad, message):
    with pytest.raises(InputError, match=message):
        tokenize_prompt(gpt2_tokenizer, text, good, bad, 64)


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_generated_prompts_can_be_asked_and_follow_the_seed(gpt2_tokenizer, task):
    prompts = task.prompts(40)
    assert prompts == task.prompts(40) != task.prompts(40, seed=1)
    for prompt in [task.example, *prompts]:
        tokenize_prompt(gpt2_tokenizer, prompt.text, prompt.good, prompt.bad, 64)
        ends = set(
            np.cumsum([len(token.text) for token in encode(gpt2_tokenizer, prompt.text, 64).tokens]) - 1
        )
        assert {character for _, character in prompt.roles} <= ends
