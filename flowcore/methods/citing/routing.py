"""Routes for the sentences' evidence. Each score is measured, and the AttnLRP pass says which way it goes."""

import numpy as np

from flowcore.methods.handovers import Handovers
from flowcore.record import AGAINST, FOR, Relevance


def routed(relevance: Relevance, scores: np.ndarray) -> Handovers:
    """A node hands on what it holds in proportion to the edges that it has left, until all is in the last."""
    signed = (relevance.sides[FOR] - relevance.sides[AGAINST]) * (1 - np.eye(len(scores), dtype=np.float32))
    edges, untraced = np.zeros_like(signed), np.zeros(len(scores))
    is_last = np.arange(len(scores)) == len(scores) - 1
    for sign in (1, -1):
        ways, left = np.maximum(sign * signed, 0), np.zeros((len(signed) + 1, len(scores)))
        for layer in reversed(range(len(ways))):
            ways[layer, ~is_last & (left[layer + 1] == 0)] = 0  # dead ends
            left[layer] = left[layer + 1] + ways[layer].sum(axis=0, dtype=float)
        held = np.maximum(sign * scores, 0) * (left[0] > 0)
        untraced += sign * (np.maximum(sign * scores, 0) - held)
        for layer, own in enumerate(ways):
            carried = own * (held / np.where(left[layer] > 0, left[layer], 1))
            held = held + carried.sum(axis=1) - carried.sum(axis=0)
            edges[layer] += sign * carried
    heads = abs(relevance.by_head) / abs(relevance.by_head).sum(axis=1, keepdims=True).clip(min=1e-30)
    by_head = heads * edges.sum(axis=(1, 2), dtype=float)[:, None]
    return Handovers(edges, by_head, is_last * (scores - untraced).sum(), untraced)
