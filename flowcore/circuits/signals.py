"""The few directions that make a head prefer one key, and the components that wrote along them.

Softmax ignores a constant added to every score, so what is explained is the *relative attention*: the
source's score minus the mean score of the other keys. It is positive whenever the source gets more than
an even share. It is linear in the destination's residual, and also in the keys' residuals, so each side
splits it into one term per singular vector.
"""

from dataclasses import dataclass

import numpy as np

from flowcore.circuits.circuit import Component, Side
from flowcore.circuits.decomposition import Decompositions, Spectrum
from flowcore.circuits.recording import Recording, Weights

# Without it, rounding could leave a prefix just short of a total that it equals.
_TOLERANCE = 5e-6


@dataclass(frozen=True)
class Signal:
    """One side of one head's attention from a destination to a source."""

    layer: int
    position: int
    basis: np.ndarray
    spectrum: Spectrum
    first: int
    gradient: np.ndarray
    """[position from `first` on, vector]: how the relative attention grows along each singular vector."""
    terms: np.ndarray
    selected: np.ndarray

    def directions(self, vectors: np.ndarray) -> np.ndarray:
        """[channel, vector]: some of the singular vectors, in the residual stream."""
        return self.basis @ self.spectrum.vectors[:, vectors]

    def project(self, residual: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        chosen = self.spectrum.vectors[:, vectors]
        return self.basis @ (chosen @ (residual @ self.basis @ chosen))

    def writers(self, recording: Recording) -> Weights:
        """Weights that sum to the selected terms."""
        readout = self.gradient[:, self.selected] @ self.directions(self.selected).T
        return recording.attribute(self.layer, readout, self.first, self.position)


class HeadScores:
    """How one head reads one prompt."""

    def __init__(self, decompositions: Decompositions, recording: Recording, layer: int, head: int) -> None:
        self._decompositions, self._layer, self._head = decompositions, layer, head
        self._scale, self._rotation = decompositions.scale(layer), decompositions.rotation
        self._query = query = decompositions.factor(layer, head, "destination")
        self._key = key = decompositions.factor(layer, head, "source")
        normalised = recording.normalised(layer)
        everywhere = slice(len(normalised))
        self._query_inputs, self._key_inputs = normalised @ query.basis, normalised @ key.basis
        self._queries = self._rotation.apply(self._query_inputs @ query.core + query.bias, everywhere)
        self._keys = self._rotation.apply(self._key_inputs @ key.core + key.bias, everywhere)

    @classmethod
    def of(cls, decompositions: Decompositions, recording: Recording, head: Component) -> "HeadScores":
        assert head.head is not None
        return cls(decompositions, recording, head.layer, head.head)

    def relative_attention(self, destination: int, source: int) -> float:
        scores = self._scale * self._keys[: destination + 1] @ self._queries[destination]
        return float(contrast(destination, source) @ scores)

    def signal(self, side: Side, destination: int, source: int) -> Signal:
        visible = slice(destination + 1)
        weights = self._scale * contrast(destination, source)
        if side == "destination":
            factor, first, position = self._query, destination, destination
            inputs = self._query_inputs[destination, None]
            pull = self._rotation.apply(weights[None] @ self._keys[visible], destination, transposed=True)
        else:
            factor, first, position = self._key, 0, source
            inputs = self._key_inputs[visible]
            pull = self._rotation.apply(
                np.outer(weights, self._queries[destination]), visible, transposed=True
            )
        spectrum = self._decompositions.spectrum(self._layer, self._head, side, destination - source)
        gradient = pull @ factor.core.T @ spectrum.vectors
        terms = (inputs @ spectrum.vectors * gradient).sum(axis=0)
        return Signal(self._layer, position, factor.basis, spectrum, first, gradient, terms, select(terms))


def contrast(destination: int, source: int) -> np.ndarray:
    """The weights that turn a row of scores into the source's relative attention."""
    weights = np.full(destination + 1, -1 / destination)
    weights[source] = 1.0
    return weights


def select(terms: np.ndarray) -> np.ndarray:
    """The fewest terms that reach the total. Negative terms cancel most of the others, so they are few."""
    return leading(terms, 1 - _TOLERANCE)


def leading(values: np.ndarray, share: float) -> np.ndarray:
    """Indices of the fewest, largest values that exceed `share` of the total; none unless it is positive."""
    total = values.sum()
    if total <= 0:
        return np.empty(0, dtype=np.intp)
    positive = np.flatnonzero(values > 0)
    order = positive[np.argsort(-values[positive], kind="stable")]
    return order[: np.searchsorted(np.cumsum(values[order]), share * total, side="right") + 1]
