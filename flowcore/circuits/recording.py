"""One forward pass, with the residual stream split into what each component wrote.

Where the model uses LayerNorm every vector here is centred, because no reader sees the mean.
"""

from dataclasses import dataclass

import numpy as np

from flowcore.circuits.circuit import Component


@dataclass(frozen=True)
class Weights:
    """One number for each write below a reader, in a flat array that can be sorted."""

    values: np.ndarray
    position: int
    head_shape: tuple[int, int, int]
    """Heads come first, as [layer, head, source]; then MLPs, biases and the embedding."""

    def component(self, index: int) -> Component:
        layers, position = self.head_shape[0], self.position
        rest = int(index) - int(np.prod(self.head_shape))
        if rest < 0:
            layer, head, source = map(int, np.unravel_index(index, self.head_shape))
            return Component("head", layer, head, position, source)
        if rest < 2 * layers:
            return Component("mlp" if rest < layers else "bias", rest % layers, None, position, position)
        return Component("embedding", -1, None, position, position)


@dataclass(frozen=True)
class Recording:
    residual: np.ndarray
    """[layer, position, channel], entering each layer and last the final norm."""
    spread: np.ndarray
    """[layer, position]: the σ by which that layer's norm divides."""
    attention: np.ndarray
    """[layer, head, destination, source]"""
    messages: np.ndarray
    """[layer, head, source, channel]: what a head would write if it attended to that token alone."""
    write_scale: np.ndarray
    """[layer, destination]: 1, unless a norm follows the attention."""
    mlp: np.ndarray
    """[layer, position, channel]"""
    bias: np.ndarray
    """[layer, position, channel]: the part of the attention's write that no token decides."""

    def normalised(self, layer: int) -> np.ndarray:
        """[position, channel]: what a layer reads, before its norm's gain and bias."""
        return self.residual[layer].astype(np.float64) / self.spread[layer, :, None]

    def write(self, component: Component) -> np.ndarray:
        layer, position = component.layer, component.destination
        if component.kind == "head":
            share = self.attention[layer, component.head, position, component.source]
            return (
                share
                * self.write_scale[layer, position]
                * self.messages[layer, component.head, component.source]
            )
        if component.kind == "embedding":
            return self.residual[0, position]
        return (self.mlp if component.kind == "mlp" else self.bias)[layer, position]

    def attribute(self, layer: int, readout: np.ndarray, first: int, position: int) -> Weights:
        """Share out Σ_j readout[j] · x[first + j] among the writes below `layer`.

        x is the normalised residual with σ held fixed, which makes the sum linear in the writes.
        The writers are named as if at `position`.
        """
        end = first + len(readout)
        rows = slice(first, end)
        directions = (readout / self.spread[layer, rows, None]).astype(np.float32)
        along = self.messages[:layer, :, :end] @ directions.T
        mixing = self.attention[:layer, :, rows, :end] * self.write_scale[:layer, None, rows, None]
        heads = np.einsum("lhtj,lhjt->lht", along, mixing)
        others = [
            np.einsum("ljc,jc->l", writes[:, rows], directions)
            for writes in (self.mlp[:layer], self.bias[:layer], self.residual[:1])
        ]
        return Weights(np.concatenate([heads.ravel(), *others], dtype=np.float64), position, heads.shape)
