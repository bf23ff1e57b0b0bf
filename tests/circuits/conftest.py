"""Tiny models of each family with a byte-level tokenizer, and GPT-2 small."""

import functools
from types import SimpleNamespace

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from flowcore.circuits import TASKS, Tracer

SIZES = {
    "vocab_size": 257,
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "max_position_embeddings": 128,
    "bos_token_id": 256,
    "eos_token_id": 256,
}
GROUPED = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 12}
FAMILIES = {
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gpt_neox": {"intermediate_size": 48, "rotary_pct": 0.5},
    "llama": GROUPED | {"attention_bias": True, "mlp_bias": True},
    # Caps low enough to bend these models' scores and logits.
    "gemma2": GROUPED
    | {"attention_bias": True, "query_pre_attn_scalar": 20}
    | {"attn_logit_softcapping": 6.0, "final_logit_softcapping": 8.0},
    "gemma": GROUPED,
    "mistral": GROUPED,
    "qwen2": GROUPED,
}


def _build(family, **settings):
    config = AutoConfig.for_model(family, **SIZES | FAMILIES.get(family, GROUPED) | settings)
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    # Fresh models have unit gains and zero biases, which would hide any mistake in folding them.
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            noise = torch.randn(parameter.shape, generator=generator)
            gain = parameter.ndim == 1 and name.endswith("weight")
            # Quiet MLPs, so that traces pass through heads.
            size = 0.15 if ".mlp." in name else 0.25
            parameter.copy_(parameter + 0.3 * noise if gain else size * noise)
    return model


@pytest.fixture(scope="session")
def build():
    return _build


@pytest.fixture(scope="session")
def byte_tokenizer():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>")


@pytest.fixture(scope="session")
def traced(byte_tokenizer):
    """A family's model, traced for the letter it likes most against the one it likes least."""

    @functools.cache
    def trace(family):
        model, text = _build(family), "a quick fox"
        ids = torch.tensor([byte_tokenizer(text)["input_ids"]])
        with torch.no_grad():
            output = model(ids, output_attentions=True)
        logits = output.logits[0, -1]
        letters = sorted("bdeghjlmnprst", key=lambda letter: logits[byte_tokenizer.vocab[letter]])
        tracer = Tracer(model, byte_tokenizer)
        circuit = tracer.trace(text, letters[-1], letters[0])
        return SimpleNamespace(model=model, ids=ids, output=output, tracer=tracer, circuit=circuit)

    return trace


@pytest.fixture(scope="session", params=list(FAMILIES))
def tiny(request, traced):
    return traced(request.param)


@pytest.fixture(scope="session")
def gpt2_tokenizer():
    return AutoTokenizer.from_pretrained("openai-community/gpt2")


@pytest.fixture(scope="package")
def gpt2(gpt2_tokenizer):
    model = AutoModelForCausalLM.from_pretrained("openai-community/gpt2", attn_implementation="eager")
    return Tracer(model.eval(), gpt2_tokenizer)


@pytest.fixture(scope="package")
def ioi(gpt2):
    example = TASKS["ioi"].example
    return gpt2.trace(example.text, example.good, example.bad)
