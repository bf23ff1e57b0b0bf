"""A record's attention as a network, under the settings."""

from typing import Any

import numpy as np

from flowcore.engine.network import Heads, Network
from flowcore.engine.prune import prune
from flowcore.errors import InputError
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
    require_flow(record)
    weights = head_weights(record, settings.heads) if weights is None else weights
    options: dict[str, Any] = {
        "residual": settings.residual,
        "layers": settings.layers,
        "idle": record.attention.idle,
        "has_sink": record.attention.has_sink,
    }
    net = Network.from_attention(weights[:, None], **options)
    if not (record.attention.copies and net.spans[0][0] == 0):
        return net
    capacity, is_copy = net.capacity.copy(), record.attention.mean[0].any(axis=1)
    # A copy has no content of its own to keep.
    capacity[0, is_copy] = record.attention.mean[0, is_copy]
    return Network(capacity, net.spans, copy=False)


def require_flow(record: Record) -> None:
    if record.no_flow:
        raise InputError(f"{record.no_flow} Read its evidence instead.")


def gathering(record: Record, settings: Settings) -> np.ndarray:
    """[token]: how much flow the target can take from each. Inputs that are encoded apart have 1 each."""
    return target_weights(record, settings) * (1 + (record.apart and settings.target is None))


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
