"""Backward passes through a probe. The caller holds the model's lock."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from flowcore.core import tokens
from flowcore.engine.network import as_array
from flowcore.models import kernels, lrp
from flowcore.models.probe import Pass, Probe, Visitor
from flowcore.models.reduction import Block, GradientReducer, folded, origins

# How torch, and a reversible layer outside training, say that there is no backward pass.
NO_BACKWARD = (NotImplementedError, AssertionError)


class GradientPass(NamedTuple):
    """A forward pass of one case, ready to be run backwards."""

    outputs: torch.Tensor
    attention: Sequence[torch.Tensor]
    embeddings: list[torch.Tensor]


class Gradients(NamedTuple):
    edges: GradientReducer
    by_token: np.ndarray
    """Embedding × gradient."""


def forward(probe: Probe, keep: np.ndarray, rules: bool) -> GradientPass:
    """`keep` is [token], and removes only what leaves its place. `rules` are AttnLRP's."""
    embeddings: list[torch.Tensor] = []

    def start(embedded: torch.Tensor) -> torch.Tensor:
        embeddings.append(embedded.detach().requires_grad_(probe.head is not None))
        return embeddings[-1].clone()  # some models add to their embeddings in place

    with ExitStack() as stack:
        stack.enter_context(visiting(probe, start))
        stack.enter_context(kernels.Kernels())
        if rules and probe.head:
            stack.enter_context(lrp.relevance_rules(probe.module))
        return GradientPass(*_run(probe, keep, attention=True), embeddings)


@torch.enable_grad()
def backward(probe: Probe, traced: GradientPass) -> Gradients | None:
    """Of the explained output; None where the model gives no usable gradient."""
    assert probe.head is not None
    explained, maps = probe.head.explained(traced.outputs), traced.attention
    blocks = probe.blocks(len(maps))
    attended = [(layer, weights) for layer, weights in enumerate(maps) if not blocks[layer].is_copy]
    if not (
        traced.embeddings
        and explained.requires_grad
        and all(weights.requires_grad for _, weights in attended)
    ):
        return None
    heads = max(weights.shape[1] for weights in maps)
    reducer = GradientReducer(blocks, heads, tokens.is_content(probe.tokens))

    def reduce(layer: int, weights: torch.Tensor, gradient: torch.Tensor) -> None:
        reducer.add(layer, as_array(weights[0]), as_array(gradient[0]))

    for layer, weights in attended:
        # Reducing in a hook lets each layer's gradient go as soon as the pass has left it.
        weights.register_hook(partial(reduce, layer, weights.detach()))
    try:
        slopes = torch.autograd.grad(explained, traced.embeddings, materialize_grads=True)
    except NO_BACKWARD:
        return None
    by_token = _by_token(probe, traced.embeddings, slopes)
    if blocks[0].is_copy:
        reducer.add(0, as_array(maps[0][0, :1]), by_token[blocks[0].queries])
    is_usable = 0 < reducer.sides.max() < np.inf and np.isfinite(by_token).all()
    return Gradients(reducer, folded(blocks, by_token)) if is_usable else None


def guides(probe: Probe, found: Gradients) -> np.ndarray:
    """[guide, token]: AttnLRP's relevance at the input, along the attention edges, and rolled out."""
    along_edges = found.edges.column_sums()
    at_input = along_edges if probe.embeds_pixels else found.by_token
    return np.array([at_input, along_edges, found.edges.rollout(probe.readout)])


@torch.enable_grad()
def along_the_path(probe: Probe, blocks: Sequence[Block], position: float) -> np.ndarray:
    """[token]: gradient × (embedding − blank), with the input `position` of the way from blank."""
    assert probe.head is not None
    is_content = tokens.is_content(probe.tokens)[origins(blocks, len(probe.tokens))]
    moves: list[torch.Tensor] = []
    points: list[torch.Tensor] = []

    def fade(embedded: torch.Tensor) -> torch.Tensor:
        start = probe.unembedded + sum(move.shape[1] for move in moves)
        own = is_content[start : start + embedded.shape[1]]
        moves.append(embedded.new_tensor(own)[:, None] * (embedded.detach() - probe.blank_embedding()))
        points.append((embedded.detach() - (1 - position) * moves[-1]).requires_grad_())
        return points[-1].clone()

    with visiting(probe, fade), kernels.Kernels():
        explained = probe.head.explained(_run(probe, np.ones(len(is_content), bool)).outputs)
    slopes = torch.autograd.grad(explained, points, materialize_grads=True)
    return folded(blocks, _by_token(probe, moves, slopes))


@contextmanager
def visiting(probe: Probe, visit: Visitor) -> Iterator[None]:
    with ExitStack() as hooks:
        for hook in probe.visit_embeddings(visit):
            hooks.enter_context(hook)
        yield


def _run(probe: Probe, keep: np.ndarray, attention: bool = False) -> Pass:
    with torch.set_grad_enabled(probe.head is not None):
        return probe.run(torch.as_tensor(keep[None], device=probe.module.device), attention)


def _by_token(probe: Probe, values: Sequence[torch.Tensor], slopes: Sequence[torch.Tensor]) -> np.ndarray:
    products = [as_array((value * slope).sum(dim=2)[0]) for value, slope in zip(values, slopes, strict=True)]
    found = np.concatenate(products, dtype=float)
    return np.pad(found, (len(probe.tokens) - len(found), 0))
