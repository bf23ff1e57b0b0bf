"""Where each supported family of transformers models keeps the parts that tracing reads.

Projections are views of the model's own weights, as input × output with the heads side by side.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from flowcore.errors import ModelError

# A trace keeps one vector for each head and token, and the graph grows faster than the prompt.
MAX_TOKENS = 64


@dataclass(frozen=True)
class Norm:
    module: Any
    gain_offset: float = 0.0

    @property
    def centres(self) -> bool:
        return isinstance(self.module, nn.LayerNorm)

    @property
    def gain(self) -> Tensor:
        return self.module.weight.float() + self.gain_offset

    @property
    def bias(self) -> Tensor:
        bias = getattr(self.module, "bias", None)
        return torch.zeros_like(self.gain) if bias is None else bias.float()

    def centre(self, vectors: Tensor) -> Tensor:
        return vectors - vectors.mean(-1, keepdim=True) if self.centres else vectors

    def spread(self, vectors: Tensor) -> Tensor:
        """σ, what the norm divides each vector by."""
        epsilon = self.module.eps if hasattr(self.module, "eps") else self.module.variance_epsilon
        return (self.centre(vectors).square().mean(-1) + epsilon).sqrt()


@dataclass(frozen=True)
class Projection:
    weight: Tensor
    """[residual, head, channel]"""
    bias: Tensor
    """[head, channel]"""


@dataclass(frozen=True)
class Layer:
    block: nn.Module
    norm: Norm
    attention: Any
    query: Projection
    key: Projection
    value: Projection
    output: nn.Module
    output_norm: Norm | None
    """Gemma-2 normalises what the heads write before adding it to the residual stream."""
    mlp_write: nn.Module

    @property
    def attention_write(self) -> nn.Module:
        return self.output_norm.module if self.output_norm else self.output

    @property
    def score_cap(self) -> float | None:
        return getattr(self.attention, "attn_logit_softcapping", None)


def affine(module: Any) -> tuple[Tensor, Tensor]:
    """A linear module's weight as input × output, and its bias."""
    plain = type(module) is nn.Linear or type(module).__name__ == "Conv1D"
    if not plain or not module.weight.is_floating_point() or module.weight.is_meta:
        raise ModelError(
            "Circuits cannot read quantised, adapted or offloaded weights; load the plain model."
        )
    weight = module.weight.detach().T if isinstance(module, nn.Linear) else module.weight.detach()
    return weight, weight.new_zeros(weight.shape[1]) if module.bias is None else module.bias.detach()


def _fused(module: nn.Module, shape: tuple[int, ...], axis: int) -> list[Projection]:
    """Split one matrix into query, key and value, which lie along `axis` of its output's `shape`."""
    weight, bias = affine(module)
    weights, biases = weight.unflatten(1, shape).unbind(axis + 1), bias.unflatten(0, shape).unbind(axis)
    return [Projection(*pair) for pair in zip(weights, biases, strict=True)]


def _gpt2(body: Any) -> tuple[list[Layer], Norm]:
    layers = []
    for block in body.h:
        attention = block.attn
        query, key, value = _fused(attention.c_attn, (3, -1, attention.head_dim), axis=0)
        layers.append(
            Layer(block, Norm(block.ln_1), attention, query, key, value, attention.c_proj, None, block.mlp)
        )
    return layers, Norm(body.ln_f)


def _neox(body: Any) -> tuple[list[Layer], Norm]:
    layers = []
    for block in body.layers:
        attention, norm = block.attention, Norm(block.input_layernorm)
        query, key, value = _fused(attention.query_key_value, (-1, 3, attention.head_size), axis=1)
        layers.append(Layer(block, norm, attention, query, key, value, attention.dense, None, block.mlp))
    return layers, Norm(body.final_layer_norm)


def _llama(body: Any, gain_offset: float = 0.0, normed_writes: bool = False) -> tuple[list[Layer], Norm]:
    layers = []
    for block in body.layers:
        attention, norm = block.self_attn, Norm(block.input_layernorm, gain_offset)
        shape = (-1, attention.head_dim)
        query, key, value = (
            Projection(weight.unflatten(1, shape), bias.unflatten(0, shape))
            for weight, bias in map(affine, (attention.q_proj, attention.k_proj, attention.v_proj))
        )
        output_norm = Norm(block.post_attention_layernorm, gain_offset) if normed_writes else None
        mlp_write = block.post_feedforward_layernorm if normed_writes else block.mlp
        layers.append(
            Layer(block, norm, attention, query, key, value, attention.o_proj, output_norm, mlp_write)
        )
    return layers, Norm(body.norm, gain_offset)


# A list of what is known to be exact. Look-alikes differ in ways that would go unnoticed: Qwen3 and
# Gemma-3 normalise queries and keys, Granite scales its writes, and Cohere interleaves its rotations.
MODEL_TYPES: dict[str, Callable[[Any], tuple[list[Layer], Norm]]] = {
    "gpt2": _gpt2,
    "gpt_neox": _neox,
    "llama": _llama,
    "mistral": _llama,
    "qwen2": _llama,
    "gemma": lambda body: _llama(body, gain_offset=1.0),
    "gemma2": lambda body: _llama(body, gain_offset=1.0, normed_writes=True),
}


def _public_name(source: str) -> str:
    """A circuit's exports name its model, and must not show where on the machine that lies."""
    if cached := re.search(r"models--([^/\\]+)", source):
        return cached[1].replace("--", "/")
    return Path(source).name if Path(source).exists() else source


class Architecture:
    """One loaded model, seen the same way whatever its family."""

    def __init__(self, model: Any) -> None:
        config = model.config
        self.family: str = config.model_type
        if self.family not in MODEL_TYPES:
            raise ModelError(
                f"Circuits cannot decompose the attention of {self.family} models exactly; "
                "choose a GPT-2, Pythia, Llama, Mistral, Qwen2, Gemma or Gemma-2 model."
            )
        if model.get_output_embeddings() is None:
            raise ModelError("This model does not predict a next token; load it as a causal language model.")
        if getattr(config, "use_bidirectional_attention", False) or not getattr(config, "is_causal", True):
            raise ModelError("This model attends in both directions; choose a causal language model.")
        if any(hasattr(part, "base_layer") for part in model.modules()):
            raise ModelError(
                "Circuits read a model's weights, and would miss its adapter; merge that into them first."
            )
        if config._attn_implementation != "eager" or model.training:
            raise ModelError("Circuits need attn_implementation='eager' and eval mode; load the model so.")
        self.name: str = _public_name(config.name_or_path) or self.family
        self.body = model.base_model
        self.layers, self.final_norm = MODEL_TYPES[self.family](self.body)
        self.unembedding = affine(model.get_output_embeddings())[0].T
        self.logit_cap: float | None = getattr(config, "final_logit_softcapping", None)
        self.device = self.body.get_input_embeddings().weight.device
        self.heads = self.layers[0].query.weight.shape[1]
        # Relative attention compares all earlier keys, so a sliding window must never hide one.
        window = getattr(config, "sliding_window", None) or MAX_TOKENS
        self.max_tokens: int = min(MAX_TOKENS, config.max_position_embeddings, window)

    def rotary_tables(self) -> tuple[Tensor, Tensor] | None:
        """The cosines and sines as [position, rotated channel], if the model has rotary embeddings."""
        rotary = getattr(self.body, "rotary_emb", None)
        if rotary is None:
            return None
        positions = torch.arange(self.max_tokens, device=self.device)[None]
        cos, sin = rotary(positions.float(), positions)
        return cos[0], sin[0]
