"""Attention rollout (Abnar & Zuidema, ACL 2020): the product of the layers' matrices."""

import numpy as np

from flowcore.engine.network import Network
from flowcore.errors import InputError


def rollout(net: Network) -> np.ndarray:
    """The product of the layers of `net`, as [target, source]. An unbounded residual edge counts as 1.

    >>> rollout(Network([[[1, 0], [0.5, 0.5]], [[0.5, 0.5], [0, 1]]]))
    array([[0.75, 0.25],
           [0.5 , 0.5 ]])
    """
    return rollout_from(net, np.eye(net.tokens))


def rollout_from(net: Network, weights: np.ndarray) -> np.ndarray:
    """`weights @ rollout(net)`, without forming the whole matrix."""
    if net.approximate:
        raise InputError("Rollout is not defined across FlowPrune's bridges: use the whole network.")
    for layer in net.capacity[::-1]:
        if np.isinf(layer.max()):
            layer = layer.copy()
            np.fill_diagonal(layer, np.nan_to_num(layer.diagonal(), posinf=1))
            if np.isinf(layer.max()):
                raise InputError("Rollout needs finite capacities between different tokens.")
        weights = weights @ layer
    return weights
