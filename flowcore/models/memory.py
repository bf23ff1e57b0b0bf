"""Which device to use, and whether work fits in its memory."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch

from flowcore.core.machine import total_memory
from flowcore.errors import OUT_OF_MEMORY, ModelError

# How the CPU and MPS allocators, CUDA and mmap word their plain RuntimeErrors.
FAILED_ALLOCATION = re.compile("DefaultCPUAllocator|out of memory|Cannot allocate memory")
# Bytes of activations that a pass over documents holds. Past this, it checkpoints every layer.
KEPT_FOR_BACKWARD = 3 * 2**29


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reusable
    return min(psutil.virtual_memory().available, total_memory() - psutil.Process().memory_info().rss)


def require(needed: int, device: torch.device, subject: str, way_out: str) -> None:
    if needed > (free := free_bytes(device)):
        raise ModelError(
            f"{subject} needs about {needed / 2**30:.1f} GB of memory and {free / 2**30:.1f} GB is free; "
            f"{way_out}."
        )


def pass_bytes(module: Any, tokens: int) -> int:
    """What a forward pass holds for its backward pass: every layer's attention, and its activations."""
    return _count(module, "num_hidden_layers") * layer_bytes(module, tokens, fused=False)


def layer_bytes(module: Any, tokens: int, fused: bool) -> int:
    size, width = module.dtype.itemsize, _count(module, "hidden_size")
    inner = _count(module, "intermediate_size", "d_ff", "encoder_ffn_dim", otherwise=4 * width)
    if experts := _count(module, "num_experts_per_tok", otherwise=0):
        inner = experts * _count(module, "moe_intermediate_size", otherwise=inner)
    attention = _count(module, "num_attention_heads") * tokens * (size + 4) * (not fused)
    return tokens * (attention + (4 * inner + 8 * width) * size)


def checkpointable(module: Any) -> list[Any]:
    from transformers.modeling_layers import GradientCheckpointingLayer

    return [layer for layer in module.modules() if isinstance(layer, GradientCheckpointingLayer)]


def require_room_to_cite(module: Any, tokens: int, answer_tokens: int, fused: bool) -> None:
    layers, width = _count(module, "num_hidden_layers"), _count(module, "hidden_size")
    heads, one = _count(module, "num_attention_heads"), layer_bytes(module, tokens, fused)
    # Each layer's input, and its keys and values for the prompt and for one rerun.
    shared = _count(module, "num_key_value_heads", otherwise=heads) / heads
    held = int(layers * tokens * width * (1 + 4 * shared) * module.dtype.itemsize)
    kept = one if checkpointable(module) and layers * one > KEPT_FOR_BACKWARD else layers * one
    # A layer that sees only a window of tokens is given a mask over all pairs of them.
    mask = 5 * tokens**2 * (0 < _count(module, "sliding_window", otherwise=0) < tokens)
    logits = 4 * 4 * answer_tokens * _count(module, "vocab_size")
    subject = f"Reading {tokens:,} tokens"
    require(held + kept + 2 * one + mask + logits, module.device, subject, "use fewer or shorter documents")


def _count(module: Any, *names: str, otherwise: int = 1) -> int:
    found = (getattr(module.config.get_text_config(), name, None) for name in names)
    return next((value for value in found if isinstance(value, int)), otherwise)


def require_room_to_explain(module: Any, tokens: int) -> None:
    subject, way_out = f"Attention over {tokens:,} tokens", "shorten the input"
    require(pass_bytes(module, tokens), module.device, subject, way_out)
    # Four single-precision arrays in the record, and four double-precision ones while solving.
    edges = getattr(module.config.get_text_config(), "num_hidden_layers", 1) * tokens**2
    require(edges * (4 * 4 + 4 * 8), torch.device("cpu"), subject, way_out)


@contextmanager
def out_of_memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or FAILED_ALLOCATION.search(str(error)):
            raise ModelError(OUT_OF_MEMORY) from None
        raise
