"""The widest paths through a small layered network, one after another."""

from typing import NamedTuple

import numpy as np


class Path(NamedTuple):
    tokens: tuple[int, ...]
    """Where it is in each row, from the input to the last."""
    amount: float


def widest_paths(capacity: np.ndarray, supply: np.ndarray, demand: np.ndarray, most: int) -> list[Path]:
    """Each path takes its amount out of `capacity[layer, query, key]`, `supply[token]` and `demand[token]`.

    Of a source's paths, the widest comes first even if the supply would fit a narrower one.
    """
    capacity, supply, demand = (np.array(given, float) for given in (capacity, supply, demand))
    layers, found = np.arange(len(capacity)), list[Path]()
    while len(found) < most:
        onward = [demand]
        for layer in capacity[::-1]:
            onward.insert(0, np.minimum(layer, onward[0][:, None]).max(axis=0))
        tokens = [int(np.minimum(supply, onward[0]).argmax())]
        width = onward[0][tokens[0]]
        if not 0 < (amount := float(min(supply[tokens[0]], width))) < np.inf:
            break
        for layer, ahead in zip(capacity, onward[1:], strict=True):
            widths = np.minimum(layer[:, tokens[-1]], ahead)
            # Staying on one token draws as a straight band.
            tokens.append(tokens[-1] if widths[tokens[-1]] >= widths.max() else int(widths.argmax()))
        capacity[layers, tokens[1:], tokens[:-1]] -= amount
        supply[tokens[0]] -= amount
        demand[tokens[-1]] -= amount
        found.append(Path(tuple(tokens), amount))
    return found
