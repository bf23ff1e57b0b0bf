"""Reduce a model's attention, and its gradient, over heads, one layer at a time.

An edge's evidence is A ⊙ (G − c·Ḡ) / (1 − c·A), where G = ∂y/∂A and Ḡ is the row's mean of G under A.
With c = 0 that is A ⊙ ∂y/∂A. With c = 1 it is the first-order change in y when the head loses that key
and the other keys take up its attention. docs/methods.md says how the rules were chosen.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowcore.record import Attention, Evidence

HEAD_BYTES = 160 * 2**20


class EvidenceRule(NamedTuple):
    against_weight: float
    """A score is the flow for, minus this much of the flow against."""
    uptake: float
    """The c above."""
    exit_width: float
    """Widens the edges into the readout, which must also carry what other tokens relay."""
    faint: float = 1.0
    faint_weight: float = 0.0
    """A sure model's gradient is nearly flat, so this much evidence is added from a copy faded to `faint`."""


TEXT_RULE = EvidenceRule(against_weight=1.0, uptake=0.75, exit_width=1.5, faint=0.6, faint_weight=0.3)
# Losing any word that matters tends to cost the likeliest of many next tokens, whichever way it pushed.
GENERATION_RULE = EvidenceRule(against_weight=0.85, uptake=0.9, exit_width=1.5)
# Between patches, evidence is much the same for any class; what the readout takes in tells classes apart.
IMAGE_RULE = EvidenceRule(against_weight=0.5, uptake=0.0, exit_width=10.0, faint=0.3, faint_weight=1.0)
# A forecast is driven by what pushes it either way.
SERIES_RULE = EvidenceRule(against_weight=-1.0, uptake=0.75, exit_width=1.0)


class Place(NamedTuple):
    """Where one attention block lies in the network of all tokens."""

    name: str
    queries: slice
    keys: slice


def plain_places(layers: int, tokens: int) -> list[Place]:
    return [Place(f"Layer {layer + 1}", slice(0, tokens), slice(0, tokens)) for layer in range(layers)]


def encoder_decoder_places(
    encoder_layers: int, decoder_layers: int, sources: int, outputs: int
) -> list[Place]:
    source, output = slice(0, sources), slice(sources, sources + outputs)
    places = [Place(f"Encoder {layer + 1}", source, source) for layer in range(encoder_layers)]
    for layer in range(1, decoder_layers + 1):
        places += [Place(f"Self {layer}", output, output), Place(f"Cross {layer}", output, source)]
    return places


class AttentionReducer:
    def __init__(self, places: Sequence[Place], heads: int, tokens: int) -> None:
        self.places = places
        self.mean, self.peak = (np.zeros((len(places), tokens, tokens), np.float32) for _ in range(2))
        fits = self.mean.nbytes * heads <= HEAD_BYTES
        self.heads = np.zeros((len(places), heads, tokens, tokens), np.float32) if fits else None
        self.idle = np.ones((len(places), tokens), bool)

    def add(self, layer: int, weights: np.ndarray) -> None:
        """`weights` is [head, query, key]."""
        _, queries, keys = self.places[layer]
        self.mean[layer, queries, keys] = weights.mean(axis=0)
        self.peak[layer, queries, keys] = weights.max(axis=0)
        self.idle[layer, queries] = False
        if self.heads is not None:
            self.heads[layer, : len(weights), queries, keys] = weights

    def result(self) -> Attention:
        names = tuple(place.name for place in self.places)
        return Attention(self.mean, self.peak, self.heads, self.idle if self.idle.any() else None, names)


class EvidenceReducer:
    def __init__(
        self, places: Sequence[Place], heads: int, is_content: np.ndarray, rule: EvidenceRule
    ) -> None:
        self.places, self.is_content, self.rule = places, is_content, rule
        shape = (len(places), len(is_content), len(is_content))
        self.sides = np.zeros((2, *shape), np.float32)
        self.relevance = np.zeros(shape, np.float32)
        self.by_head = np.zeros((len(places), heads))
        self.column_sums = np.zeros(len(is_content))

    def add(self, layer: int, weights: np.ndarray, gradient: np.ndarray) -> None:
        """Both are [point, head, query, key]: the input itself, and then any faint copy of it."""
        _, queries, keys = self.places[layer]
        evidence = weights * gradient
        self.column_sums[keys] += evidence[0].sum(axis=(0, 1))
        self.relevance[layer, queries, keys] = np.maximum(evidence[0], 0).mean(axis=0)
        if self.rule.uptake:
            taken_up = self.rule.uptake * weights
            evidence = (evidence - taken_up * evidence.sum(axis=3, keepdims=True)) / (1 - taken_up)
        evidence = evidence.sum(axis=0)
        supporting, opposing = np.maximum(evidence, 0), np.maximum(-evidence, 0)
        self.sides[:, layer, queries, keys] = supporting.sum(axis=0), opposing.sum(axis=0)
        carried = supporting.sum(axis=1) - self.rule.against_weight * opposing.sum(axis=1)
        self.by_head[layer, : len(evidence)] = carried @ self.is_content[keys]

    def result(self, readout: np.ndarray) -> Evidence:
        gradient_rollout = readout
        for layer in self.relevance[::-1]:
            gradient_rollout = gradient_rollout + gradient_rollout @ layer
        self.sides[:, :, readout > 0] *= self.rule.exit_width
        return Evidence(
            self.sides, self.rule.against_weight, self.by_head, gradient_rollout, self.column_sums
        )
