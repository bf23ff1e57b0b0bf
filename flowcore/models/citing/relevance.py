"""One AttnLRP pass over a long prompt. Where its activations would be large, each layer is run twice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.checkpoint import checkpoint

from flowcore.core.progress import report
from flowcore.engine.network import as_array
from flowcore.errors import ModelError
from flowcore.models import kernels, lrp, memory
from flowcore.models.citing.reading import Chances, Reader, Recorder
from flowcore.models.gradients import NO_BACKWARD


class Traced(NamedTuple):
    by_token: np.ndarray
    """[prompt token]: embedding × gradient."""
    chances: Chances


@torch.enable_grad()
def trace(
    reader: Reader,
    prompt: Sequence[int],
    answer: Sequence[int],
    unaided: np.ndarray,
    doing: str,
    watcher: AbstractContextManager[Any],
) -> Traced:
    """Explains the answer's last tokens, whose log-probabilities with no documents are `unaided`."""
    module, ids, embedded = reader.module, [*prompt, *answer[:-1]], list[torch.Tensor]()
    recorder = Recorder() if reader.can_resume and not reader.known else None

    def start(_module: Any, _inputs: Any, output: torch.Tensor) -> torch.Tensor:
        embedded.append(output.detach().requires_grad_())
        return embedded[-1].clone()

    @contextmanager
    def rules(part: torch.nn.Module) -> Iterator[None]:
        with kernels.Kernels(), watcher, lrp.relevance_rules(part):
            yield

    with kernels.fused_attention(module), _in_layers(module, len(ids), rules, doing):
        with module.get_input_embeddings().register_forward_hook(start), rules(module):
            logits = reader.logits(ids, len(answer), recorder)
        chances = Chances.of(logits, answer, reader.model)
        explained = _explained(
            logits[-len(unaided) :], answer[-len(unaided) :], chances.log[-len(unaided) :] - unaided
        )
        try:
            # A GPU's backward pass would run in another thread, whose reports no listener hears.
            with torch.autograd.set_multithreading_enabled(False):
                slopes = torch.autograd.grad(explained, embedded) if len(embedded) == 1 else ()
        except NO_BACKWARD:
            slopes = ()
    if not slopes or slopes[0].shape[:2] != (1, len(ids)):
        raise ModelError(f"{reader.model.name} gives no gradient to rank sentences by; choose another model.")
    by_token = as_array((embedded[0] * slopes[0]).sum(dim=2)[0]).astype(float)
    if not np.isfinite(by_token).all():
        raise ModelError(f"{reader.model.name} overflowed on this input; load it in float32.")
    if recorder is not None:
        reader.known_ids, reader.known = prompt, recorder.states
    return Traced(by_token[: len(prompt)], chances)


def _explained(logits: torch.Tensor, ids: Sequence[int], gains: np.ndarray) -> torch.Tensor:
    """Each token's logit above the mean, weighted by how far the documents move its log-probability.

    The log-probability itself is flat where the model is sure, which is just where it copies from a source.
    """
    above = logits[range(len(ids)), list(ids)] - logits.mean(dim=1)
    weights = gains * (np.sign(gains.sum()) or 1) if gains.any() else np.ones_like(gains)
    return above @ logits.new_tensor(weights / abs(weights).sum())


@contextmanager
def _in_layers(
    module: Any, tokens: int, rules: Callable[[Any], AbstractContextManager[None]], doing: str
) -> Iterator[None]:
    """Checkpoint the layers unless they all fit, and report after each, in both directions."""
    layers = memory.checkpointable(module)
    fits = (
        len(layers) * memory.layer_bytes(module, tokens, kernels.can_fuse(module)) <= memory.KEPT_FOR_BACKWARD
    )

    def passed(at: int, _module: Any, _inputs: Any, output: Any) -> None:
        share, states = (at + 1) / len(layers), output[0] if isinstance(output, tuple | list) else output
        report(doing, share / 4)
        if states.requires_grad:
            states.register_hook(lambda _gradient: report(doing, 1 - share * 3 / 4))

    with ExitStack() as stack:
        for at, layer in enumerate(layers):
            stack.enter_context(layer.register_forward_hook(partial(passed, at)))
            if not fits:
                stack.enter_context(_checkpointed(layer, rules))
        yield


@contextmanager
def _checkpointed(layer: Any, rules: Callable[[Any], AbstractContextManager[None]]) -> Iterator[None]:
    """transformers checkpoints only in training, and its second run would lack the rules."""
    own = vars(layer).get("forward")
    layer.forward = partial(
        checkpoint, layer.forward, use_reentrant=False, context_fn=lambda: (nullcontext(), rules(layer))
    )
    try:
        yield
    finally:
        del layer.forward
        vars(layer).update({"forward": own} if own else {})
