"""What each attention edge carries while the input fades in. The caller holds the model's lock.

A token's gate multiplies the attention that other tokens give it, in every layer, before each row is scaled
to sum to 1 again. Opening the gates a little changes the output, and the chain rule divides that change
exactly among the edges. With s a score, a its weight, o a head's output and a dot for the change, the edge
from key k to query q carries, summed over heads,

    ∂y/∂s[q,k] · (change in log gate[k] + query[q] · k̇ey[k])  +  a[q,k] · (∂y/∂o[q] · v̇alue[k])

One backward pass gives ∂y/∂o, and one forward pass with tangents gives the rest.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.nn import functional

from flowcore.engine.network import as_array
from flowcore.models import kernels
from flowcore.models.gates import AttentionWatcher, widened
from flowcore.models.gradients import NO_BACKWARD
from flowcore.models.probe import Probe
from flowcore.models.reduction import Block, folded, origins

Softmax = Callable[[torch.Tensor], torch.Tensor]
NORMS = (functional.layer_norm, functional.rms_norm, functional.group_norm)


class Slopes(NamedTuple):
    """The output's gradients, at several settings of the gates."""

    log_gates: np.ndarray
    """[case, token]"""
    by_gate: np.ndarray
    """[case, token]: by the log of each gate."""
    by_mixed: Sequence[torch.Tensor]
    """For each layer, by its heads' output."""
    by_own_gate: np.ndarray
    """As `by_gate`, but with a copy's share still apart from that of the token whose gate it follows."""


def slopes(probe: Probe, blocks: Sequence[Block], log_gates: np.ndarray) -> Slopes | None:
    """None if the model attends in a way that cannot be followed, or gives no gradient."""
    log_gates = log_gates[:, origins(blocks, log_gates.shape[1])]
    gates = _on_device(probe, log_gates).requires_grad_()
    with torch.enable_grad():
        explained = _explained(probe, watcher := _Gated(blocks, gates))
        if not (watcher.saw_every_layer and all(one.requires_grad for one in (explained, *watcher.mixed))):
            return None
        try:
            wanted = [gates, *watcher.mixed]
            by_gate, *by_mixed = torch.autograd.grad(explained.sum(), wanted, materialize_grads=True)
        except NO_BACKWARD:
            return None
    by_own_gate = as_array(by_gate).astype(float)
    found = Slopes(log_gates, folded(blocks, by_own_gate), by_mixed, by_own_gate)
    return found if np.isfinite(found.by_gate).all() else None


def carry(
    probe: Probe, blocks: Sequence[Block], at: Slopes, opening: np.ndarray, edges: np.ndarray
) -> np.ndarray | None:
    """Add to `edges[layer, query, key]` as the log gates rise by `opening`. Gives the sums [layer, head]."""
    by_head, opening = [], opening[:, origins(blocks, opening.shape[1])]

    def add(layer: int, carried: np.ndarray) -> None:
        _, queries, keys, _ = blocks[layer]
        if queries == keys:  # what a token reads from itself stays in its lane
            np.einsum("hqq->hq", carried)[:] = 0
        edges[layer, queries, keys] += carried.sum(axis=0)
        by_head.append(carried.sum(axis=(1, 2), dtype=float))

    if blocks[0].is_copy:
        add(0, np.diag((at.by_own_gate * opening).sum(axis=0)[blocks[0].queries])[None])
    with torch.enable_grad(), forward_ad.dual_level():
        gates = forward_ad.make_dual(_on_device(probe, at.log_gates), _on_device(probe, opening))
        try:
            _explained(probe, _Carrying(blocks, gates, at.by_mixed, add))
        except NotImplementedError:  # one of the model's operations has no tangent
            return None
    return np.array([np.pad(heads, (0, max(map(len, by_head)) - len(heads))) for heads in by_head])


def _on_device(probe: Probe, values: np.ndarray) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32, device=probe.module.device)


def _explained(probe: Probe, watcher: "_Gated") -> torch.Tensor:
    assert probe.head is not None
    whole = torch.ones(watcher.log_gates.shape, dtype=torch.bool, device=probe.module.device)
    with kernels.Kernels(), watcher:
        outputs = probe.run(whole).outputs
    return probe.head.explained(outputs)


class _Gated(AttentionWatcher):
    def __init__(self, blocks: Sequence[Block], log_gates: torch.Tensor) -> None:
        super().__init__(blocks)
        self.log_gates, self.mixed = log_gates, list[torch.Tensor]()
        self._is_other = 1 - torch.eye(log_gates.shape[1], device=log_gates.device)

    def bias(self) -> torch.Tensor:
        """[case, 1, query, key]. A token always sees itself."""
        _, queries, keys, _ = self.blocks[self.layer]
        return self.log_gates[:, None, None, keys] * self._is_other[queries, keys]

    def weigh(self, scores: torch.Tensor, softmax: Softmax) -> torch.Tensor:
        return softmax(scores + widened(self.bias(), scores).to(scores.dtype))

    def mix(self, product: torch.Tensor, values: torch.Tensor) -> None:
        self.mixed.append(product)


class _Carrying(_Gated):
    def __init__(
        self,
        blocks: Sequence[Block],
        log_gates: torch.Tensor,
        by_mixed: Sequence[torch.Tensor],
        add: Callable[[int, np.ndarray], None],
    ) -> None:
        super().__init__(blocks, log_gates)
        self.by_mixed, self.add = by_mixed, add
        self._compared: tuple[torch.Tensor, torch.Tensor] | None = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        found = super().__torch_function__(func, types, args, kwargs)
        if func in NORMS:
            # On CUDA, a norm in half precision has a float32 tangent, which the next layer would refuse.
            value, change = forward_ad.unpack_dual(found)
            if change is not None and change.dtype != value.dtype:
                return forward_ad.make_dual(value, change.to(value.dtype))
        return found

    def compare(self, product: torch.Tensor, queries: torch.Tensor, keys: torch.Tensor) -> torch.Tensor:
        if (key_change := forward_ad.unpack_dual(keys).tangent) is None:
            return product
        # Models scale and cap the product in their own ways, so autograd follows it as far as the softmax.
        value, change = forward_ad.unpack_dual(product)
        start = value.detach().requires_grad_()
        self._compared = start, _value(queries) @ key_change
        return forward_ad.make_dual(start.clone(), change)

    def weigh(self, scores: torch.Tensor, softmax: Softmax) -> torch.Tensor:
        self._scores = scores
        with torch.no_grad():
            self._weights = super().weigh(scores, softmax)
        return self._weights

    def mix(self, product: torch.Tensor, values: torch.Tensor) -> None:
        with_sink, keys = _value(self._weights).float(), self.blocks[self.layer].shape[1]
        weights, by_mixed = with_sink[..., :keys], self.by_mixed[self.layer - self.blocks[0].is_copy]
        value, value_change = forward_ad.unpack_dual(values)
        by_weight = (by_mixed @ value.mT).view_as(weights) * weights
        by_score = widened(by_weight, with_sink) - with_sink * by_weight.sum(dim=3, keepdim=True)
        carried = by_score[..., :keys] * forward_ad.unpack_dual(self.bias()).tangent
        if value_change is not None:
            carried += weights * (by_mixed @ value_change.mT).view_as(weights)
        if self._compared:
            (start, change), self._compared = self._compared, None
            [by_product] = torch.autograd.grad(self._scores, start, by_score.to(self._scores.dtype))
            carried += (_value(by_product) * change).view_as(weights)
        self.add(self.layer, as_array(carried.sum(dim=0)))


def _value(dual: torch.Tensor) -> torch.Tensor:
    return forward_ad.unpack_dual(dual).primal
