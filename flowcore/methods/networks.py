"""A record's attention as a network, under the settings."""

from typing import Any

import numpy as np

from flowcore.engine.network import Heads, Network
from flowcore.engine.prune import prune
from flowcore.methods.settings import Settings
from flowcore.record import Record


def target_weights(record: Record, settings: Settings) -> np.ndarray:
    if settings.target is None:
        return record.readout
    weights = np.zeros(len(record.tokens))
    weights[np.ravel(settings.target)] = 1
    return weights / weights.sum()


def head_weights(record: Record, heads: Heads) -> np.ndarray:
    """[layer, query, key]"""
    if heads in ("mean", "max"):
        return record.attention.mean if heads == "mean" else record.attention.peak
    return record.attention.every_head[:, int(heads)]


def attention_network(record: Record, settings: Settings, weights: np.ndarray | None = None) -> Network:
    """Before any pruning."""
    weights = head_weights(record, settings.heads) if weights is None else weights
    options: dict[str, Any] = {
        "residual": settings.residual,
        "layers": settings.layers,
        "idle": record.attention.idle,
    }
    return Network.from_attention(weights[:, None], **options)


def flow_network(record: Record, settings: Settings, weights: np.ndarray | None = None) -> Network:
    return prune(attention_network(record, settings, weights), settings.threshold, settings.retain)


def pooled(net: Network, widths: np.ndarray, closed: int | None = None) -> tuple[Network, int]:
    """The network and its one target. An output that reads several tokens adds a layer that gathers them."""
    target = int(widths.argmax())
    if np.count_nonzero(widths) == 1:
        return net, target
    gather = np.zeros((1, net.tokens, net.tokens))
    gather[0, target] = widths
    if closed is not None:
        gather[0, target, closed] = 0
    end = net.spans[-1][1]
    return Network(np.concatenate([net.capacity, gather]), (*net.spans, (end, end + 1)), copy=False), target
