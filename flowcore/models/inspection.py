"""Find out, by running a model, whether its adapter's assumptions hold. The caller holds its lock."""

import copy
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from flowcore.errors import ModelError
from flowcore.models import gradients
from flowcore.models.gates import SOFTMAXES
from flowcore.models.probe import Probe
from flowcore.models.reduction import Block

# Of the largest output. Half precision rounds each sum to two or three digits.
TOLERANCE = {4: 2e-3, 2: 0.1}
# With fewer tokens, mixing between them might not show.
FEWEST_TO_SETTLE = 4
MISSED = "Attention flow, rollout and routes would miss that."


def checked_blocks(probe: Probe, traced: gradients.GradientPass) -> list[Block]:
    name, maps = probe.model.name, [weights for weights in traced.attention or () if weights is not None]
    if not maps:
        raise ModelError(
            f"{name} returns no attention weights, so there is no flow to trace; choose another model."
        )
    blocks = probe.blocks(len(maps))
    has_more = sum(embedded.shape[1] for embedded in traced.embeddings) > len(probe.tokens)
    if has_more or [getattr(weights, "shape", ())[2:] for weights in maps] != [
        block.shape for block in blocks
    ]:
        raise ModelError(
            f"{name} does not attend over the input's own tokens in each layer: it pools, pads or adds "
            "tokens, or attends in windows. Flow needs one map over all of them; choose another model."
        )
    return blocks


def why_no_flow(probe: Probe, blocks: Sequence[Block], outputs: torch.Tensor) -> str:
    """Empty if attention is the only way between tokens. The checks run once for each model."""
    if (known := probe.model.inspected.get(type(probe))) is not None:
        return known
    _require_plain_answer(probe, outputs)
    layers = getattr(probe.module.config.get_text_config(), "num_hidden_layers", 0) or 0
    switch, reason = _WithoutAttention(blocks), ""
    mixes = _mixes_elsewhere(probe, blocks, switch)
    if mixes and switch.count < sum(not block.is_copy for block in blocks):
        reason = "This model's attention maps do not show all that passes between its tokens. " + MISSED
    elif mixes or (mixes is None and len(blocks) < layers):
        how = (
            f"This model attends in only {len(blocks)} of its {layers} layers, and the others also move"
            if len(blocks) < layers
            else "Besides attention, this model has a convolution or a recurrence that moves"
        )
        reason = f"{how} information between tokens. {MISSED}"
    if reason or blocks[-1].shape[1] >= FEWEST_TO_SETTLE:
        probe.model.inspected[type(probe)] = reason
    return reason


def read_states(probe: Probe) -> np.ndarray:
    """[token]: those whose last states the head reads, where the gradients of attention cannot tell."""
    assert probe.head is not None
    states: list[torch.Tensor] = []

    def start(_module: Any, _inputs: Any, output: Any) -> None:
        if getattr(output, "last_hidden_state", None) is not None:
            states.append(output.last_hidden_state.detach().requires_grad_())
            output.last_hidden_state = states[-1].clone()

    with probe.module.base_model.register_forward_hook(start), torch.enable_grad():
        explained = probe.head.explained(probe.run(probe.keep_all()).outputs)
    if len(states) != 1 or not explained.requires_grad:
        return np.zeros(len(probe.tokens), bool)
    is_read = torch.autograd.grad(explained, states)[0][0].any(dim=1).cpu().numpy()
    return np.pad(is_read, (len(probe.tokens) - len(is_read), 0))


def _require_plain_answer(probe: Probe, outputs: torch.Tensor) -> None:
    plain = copy.copy(probe)
    plain.is_plain = True
    with torch.no_grad():
        expected, found = (
            one.float().nan_to_num(0, 0, 0) for one in (plain.run(probe.keep_all()).outputs[0], outputs)
        )
    if (found - expected).abs().max() > TOLERANCE[min(4, probe.module.dtype.itemsize)] * max(
        1.0, float(expected.abs().max())
    ):
        raise ModelError(
            f"{probe.model.name} gives another answer in a plain pass than in the one to be explained, "
            "as a model does that shuffles or samples its input; choose another model."
        )


def _mixes_elsewhere(probe: Probe, blocks: Sequence[Block], switch: "_WithoutAttention") -> bool | None:
    """With attention switched off, whether one token's last state depends on another. None if unknown."""
    watched = {block.shape[0]: 2 * block.shape[0] // 3 for block in blocks if not block.is_copy}
    embedded: list[torch.Tensor] = []
    last: dict[int, torch.Tensor] = {}

    def start(embeddings: torch.Tensor) -> torch.Tensor:
        embedded.append(embeddings.detach().requires_grad_())
        return embedded[-1].clone()

    def keep(module: Any, _inputs: Any, output: Any) -> torch.Tensor | None:
        states = output[0] if isinstance(output, tuple) and output else output
        if not (torch.is_tensor(states) and states.ndim == 3 and len(states) == 1 and states.requires_grad):
            return None
        last[states.shape[1]] = states
        # A token's lane begins where its embedding is complete. MobileBERT's includes its neighbours.
        if (
            states is output
            and type(module).__name__.endswith("Embeddings")
            and embedded[-1].shape[1] == states.shape[1]
        ):
            return states.detach() + embedded[-1][..., :1]
        return None

    with ExitStack() as stack, torch.enable_grad():
        stack.enter_context(gradients.visiting(probe, start))
        for module in probe.module.modules():
            stack.enter_context(module.register_forward_hook(keep))
        with switch:
            probe.run(probe.keep_all())
        if not (
            embedded and (rows := [last[count][0, at] for count, at in watched.items() if count in last])
        ):
            return None
        try:
            # Uneven weights, since a norm's output has a constant sum.
            total: Any = sum(row.float() @ torch.arange(len(row), device=row.device).sin() for row in rows)
            slopes = torch.autograd.grad(total, embedded, materialize_grads=True)
        except gradients.NO_BACKWARD:
            return None
    sizes = torch.cat([slope[0].abs().amax(dim=1) for slope in slopes]).nan_to_num(0)
    reached = probe.unembedded + np.flatnonzero(sizes.float().cpu().numpy())
    own = {block.queries.start + watched[block.shape[0]] for block in blocks if not block.is_copy}
    return not own.issuperset(reached.tolist())


class _WithoutAttention(TorchFunctionMode):
    def __init__(self, blocks: Sequence[Block]) -> None:
        super().__init__()
        self.count = 0
        self.shapes = {(block.shape[0], block.shape[1] + sinks) for block in blocks for sinks in (0, 1)}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        found = func(*args, **(kwargs or {}))
        # A router of experts has a softmax too, but no axis of heads.
        has_heads = func in SOFTMAXES and (found.ndim > 3 or (found.ndim == 3 and len(found) > 1))
        if not (has_heads and tuple(found.shape[-2:]) in self.shapes):
            return found
        self.count += 1
        return torch.zeros_like(found)
