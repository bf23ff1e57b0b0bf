"""The singular vectors of each head's query-key form, with the norm's gain and bias folded in.

A score is (W_Qᵀx_d + b_Q)ᵀ M (W_Kᵀx_s + b_K), where M holds the scale and the rotation between the two
positions. The form is as wide as the residual stream but only as deep as a head. So each W is factored
once as basis × core, and each offset costs only the SVD of a head-sized matrix.
"""

from dataclasses import dataclass

import numpy as np

from flowcore.circuits.architectures import Architecture, Norm, Projection
from flowcore.circuits.circuit import Side
from flowcore.circuits.running import to_numpy
from flowcore.core.cache import ByteCache


@dataclass(frozen=True)
class Factor:
    """A folded projection x ↦ x @ basis @ core + bias, whose basis has orthonormal columns."""

    basis: np.ndarray
    core: np.ndarray
    bias: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.basis.nbytes + self.core.nbytes + self.bias.nbytes

    def project(self, normalised: np.ndarray) -> np.ndarray:
        return normalised @ self.basis @ self.core + self.bias


@dataclass(frozen=True)
class Spectrum:
    """Singular values, falling, with their vectors as columns in the coordinates of a factor's basis."""

    values: np.ndarray
    vectors: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.vectors.nbytes


@dataclass(frozen=True)
class Rotation:
    """Rotary embeddings as [position, rotated channel] tables, with no columns if the model has none."""

    cos: np.ndarray
    sin: np.ndarray

    def apply(self, vectors: np.ndarray, positions: int | slice, transposed: bool = False) -> np.ndarray:
        cos, sin = self.cos[positions], self.sin[positions]
        width = cos.shape[-1]
        turned = np.concatenate([-vectors[..., width // 2 : width], vectors[..., : width // 2]], axis=-1)
        rotated = vectors.copy()
        rotated[..., :width] = vectors[..., :width] * cos + turned * (-sin if transposed else sin)
        return rotated


class Decompositions:
    """Everything about a model's heads that no prompt changes, computed when first needed."""

    def __init__(self, architecture: Architecture, cache_bytes: int) -> None:
        self.architecture = architecture
        self.cache = ByteCache(cache_bytes)
        tables = architecture.rotary_tables()
        self._rotary = tables is not None
        unrotated = np.empty((2, architecture.max_tokens, 0))
        self.rotation = Rotation(*(map(to_numpy, tables) if tables else unrotated))

    def scale(self, layer: int) -> float:
        return float(self.architecture.layers[layer].attention.scaling)

    def factor(self, layer: int, head: int, side: Side) -> Factor:
        """The head's query projection for the destination, or its key projection for the source."""
        parts = self.architecture.layers[layer]
        projection = parts.query if side == "destination" else parts.key
        own = head // (self.architecture.heads // projection.weight.shape[1])
        return self.cache.get((layer, own, side), lambda: _fold(parts.norm, projection, own))

    def spectrum(self, layer: int, head: int, side: Side, offset: int) -> Spectrum:
        """One side's form, for a destination that lies `offset` tokens after its source."""
        offset = offset if self._rotary else 0
        return self.cache.get((layer, head, side, offset), lambda: self._decompose(layer, head, side, offset))

    def _decompose(self, layer: int, head: int, side: Side, offset: int) -> Spectrum:
        other: Side = "source" if side == "destination" else "destination"
        near, far = self.factor(layer, head, side), self.factor(layer, head, other)
        near_position, far_position = (offset, 0) if side == "destination" else (0, offset)
        # The far side's bias is one more input, fixed at 1. The near side's is no direction of x.
        far_rows = self.rotation.apply(np.vstack([far.core, far.bias]), far_position)
        form = self.scale(layer) * self.rotation.apply(near.core, near_position) @ far_rows.T
        vectors, values, _ = np.linalg.svd(form, full_matrices=False)
        return Spectrum(values, vectors)

    def scores(self, layer: int, head: int, queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """[destination, source] before masking, from the normalised residuals that each side reads."""
        positions = slice(len(keys))
        query = self.rotation.apply(self.factor(layer, head, "destination").project(queries), positions)
        key = self.rotation.apply(self.factor(layer, head, "source").project(keys), positions)
        scores = self.scale(layer) * query @ key.T
        cap = self.architecture.layers[layer].score_cap
        return cap * np.tanh(scores / cap) if cap else scores


def _fold(norm: Norm, projection: Projection, head: int) -> Factor:
    # Float64 from here on: Pythia's late scores are small differences between very large numbers.
    weight = to_numpy(projection.weight[:, head]).astype(np.float64)
    bias = to_numpy(projection.bias[head]) + to_numpy(norm.bias) @ weight
    folded = to_numpy(norm.gain)[:, None] * weight
    if norm.centres:
        folded -= folded.mean(axis=0)
    basis, core = np.linalg.qr(folded)
    return Factor(basis, core, bias)
