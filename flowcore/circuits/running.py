"""Run the model: once to record it, and again from any layer to measure an edit.

Every hook lives in an `ExitStack`, so none outlasts a call, even one that fails.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flowcore.circuits.architectures import Architecture, Layer, affine
from flowcore.circuits.circuit import Component, TokenizedPrompt
from flowcore.circuits.recording import Recording
from flowcore.errors import ModelError


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()


@dataclass
class _Call:
    """The arguments that one layer's block was called with."""

    hidden: Tensor
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class ForwardPass:
    """One prompt's forward pass. Replays call the model's own blocks, so they measure and do not predict."""

    @torch.no_grad()
    def __init__(self, architecture: Architecture, token_ids: Sequence[int]) -> None:
        self.architecture = architecture
        self._calls: list[_Call] = []
        outputs: dict[Any, Any] = {}

        def keep_call(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            self._calls.append(_Call(args[0], args[1:], dict(kwargs)))

        def keep_output(module: Any, _: Any, output: Any) -> None:
            outputs[module] = output

        with ExitStack() as hooks:
            for layer in architecture.layers:
                hooks.enter_context(layer.block.register_forward_pre_hook(keep_call, with_kwargs=True))
                for module in (layer.block, layer.attention, layer.output, layer.mlp_write):
                    hooks.enter_context(module.register_forward_hook(keep_output))
            architecture.body(
                input_ids=torch.tensor([token_ids], device=architecture.device), use_cache=False
            )
        self._last = outputs[architecture.layers[-1].block]
        if not self._last.isfinite().all():
            raise ModelError("The model's activations overflowed on this prompt; load it in float32.")
        self.recording = self._record(outputs)

    def _record(self, outputs: dict[Any, Any]) -> Recording:
        layers, final_norm = self.architecture.layers, self.architecture.final_norm
        states = [call.hidden[0].float() for call in self._calls] + [self._last[0].float()]
        norms = [layer.norm for layer in layers] + [final_norm]
        residual = [norm.centre(state) for norm, state in zip(norms, states, strict=True)]
        spread = [norm.spread(state) for norm, state in zip(norms, states, strict=True)]
        # Filled in place: this is by far the largest array, and stacking would hold it twice.
        messages = np.empty((len(layers), self.architecture.heads, *states[0].shape), np.float32)
        scales, biases = [], []
        for index, layer in enumerate(layers):
            sent, bias = _messages(layer, residual[index] / spread[index][:, None])
            scale = torch.ones_like(spread[index])
            if layer.output_norm:
                scale = 1 / layer.output_norm.spread(outputs[layer.output][0].float())
            messages[index] = to_numpy(sent)
            scales.append(scale)
            biases.append(scale[:, None] * bias)

        def stack(tensors: list[Tensor]) -> np.ndarray:
            return np.stack([to_numpy(tensor) for tensor in tensors])

        return Recording(
            residual=stack(residual),
            spread=stack(spread),
            attention=stack([outputs[layer.attention][1][0] for layer in layers]),
            messages=messages,
            write_scale=stack(scales),
            mlp=stack([layer.norm.centre(outputs[layer.mlp_write][0].float()) for layer in layers]),
            bias=stack(biases),
        )

    @torch.no_grad()
    def success_direction(self, prompt: TokenizedPrompt) -> np.ndarray:
        """The direction of the last normalised residual along which the good answers gain on the bad."""
        norm, unembedding = self.architecture.final_norm, self.architecture.unembedding
        good, bad = (unembedding[list(ids)].float().mean(0) for ids in (prompt.good_ids, prompt.bad_ids))
        return to_numpy(norm.centre(norm.gain * (good - bad))).astype(np.float64)

    def logit_difference(self, prompt: TokenizedPrompt) -> float:
        return float(self._compare(prompt, self._last[:, -1])[0])

    @torch.no_grad()
    def _compare(self, prompt: TokenizedPrompt, last: Tensor, shifts: np.ndarray | None = None) -> np.ndarray:
        # Only the answers' logits, and in float32: half precision would round a small effect away.
        norm, cap = self.architecture.final_norm, self.architecture.logit_cap
        normalised = norm.centre(last.float()) / norm.spread(last.float())[:, None]
        if shifts is not None:
            normalised = normalised + torch.from_numpy(shifts).to(normalised)
        answers = self.architecture.unembedding[[*prompt.good_ids, *prompt.bad_ids]].float()
        logits = (normalised * norm.gain + norm.bias) @ answers.T
        if cap:
            logits = cap * torch.tanh(logits / cap)
        split = len(prompt.good_ids)
        return to_numpy(logits[:, :split].mean(1) - logits[:, split:].mean(1))

    def with_readout_shifts(self, prompt: TokenizedPrompt, shifts: np.ndarray) -> np.ndarray:
        """The logit difference with `shifts` [edit, channel] added to the last normalised residual."""
        return self._compare(prompt, self._last[:, -1], shifts)

    def with_score_shifts(
        self, prompt: TokenizedPrompt, layer: int, shifts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add `shifts` [edit, head, destination, source] to a layer's attention scores.

        They travel in the additive mask, the one way to reach a single head whose keys are shared.
        Returns each edit's logit difference and that layer's attention.
        """

        def shift(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
            mask = kwargs["attention_mask"]
            return args, kwargs | {"attention_mask": mask + torch.from_numpy(shifts).to(mask)}

        with self.architecture.layers[layer].attention.register_forward_pre_hook(shift, with_kwargs=True):
            return self._replay(prompt, layer, len(shifts), watched=layer)

    def with_write_shifts(
        self, prompt: TokenizedPrompt, writer: Component, shifts: np.ndarray, watched: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add `shifts` [edit, channel] to a writer's output, for every later component to read.

        Returns each edit's logit difference and the attention of layer `watched`.
        """

        def shifted(vectors: Tensor) -> Tensor:
            vectors = vectors.clone()
            vectors[:, writer.destination] += torch.from_numpy(shifts).to(vectors)
            return vectors

        if writer.kind == "embedding":
            return self._replay(prompt, 0, len(shifts), watched, shifted)
        layer = self.architecture.layers[writer.layer]
        module = layer.mlp_write if writer.kind == "mlp" else layer.attention_write
        with module.register_forward_hook(lambda _module, _args, output: shifted(output)):
            return self._replay(prompt, writer.layer, len(shifts), watched)

    @torch.no_grad()
    def _replay(
        self,
        prompt: TokenizedPrompt,
        first: int,
        copies: int,
        watched: int,
        prepare: Callable[[Tensor], Tensor] = Tensor.contiguous,
    ) -> tuple[np.ndarray, np.ndarray]:
        layers = self.architecture.layers
        attention = []
        hidden = prepare(self._calls[first].hidden.expand(copies, -1, -1))
        with layers[watched].attention.register_forward_hook(lambda _m, _a, out: attention.append(out[1])):
            for layer, call in zip(layers[first:], self._calls[first:], strict=True):
                hidden = layer.block(hidden, *call.args, **call.kwargs)
        return self._compare(prompt, hidden[:, -1]), to_numpy(attention[0])


def _messages(layer: Layer, normalised: Tensor) -> tuple[Tensor, Tensor]:
    """Each head's output for each token [head, source, channel], and the constant part of their sum."""
    heads, shared = layer.query.weight.shape[1], layer.value.weight.shape[1]
    value_weight = layer.value.weight.float().flatten(1)
    values = ((normalised * layer.norm.gain) @ value_weight).unflatten(1, (shared, -1))
    constant = layer.value.bias.float() + (layer.norm.bias @ value_weight).unflatten(0, (shared, -1))
    output_weight, output_bias = (part.float() for part in affine(layer.output))
    values = values.transpose(0, 1).repeat_interleave(heads // shared, 0)
    sent = values @ output_weight.unflatten(0, (heads, -1))
    # Attention sums to one, so the value bias reaches the output whatever is attended to.
    bias = output_bias + constant.repeat_interleave(heads // shared, 0).flatten() @ output_weight
    gain = layer.output_norm.gain if layer.output_norm else 1.0
    return layer.norm.centre(sent * gain), layer.norm.centre(bias * gain)
