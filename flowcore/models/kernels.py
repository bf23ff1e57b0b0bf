"""Quicker linear layers, which are most of a transformer's time. The model itself is not changed.

- On an x86 CPU, oneDNN multiplies up to twice as fast as torch's default library, in the same precision.
- Rows that cannot differ, or that nothing will read, are not multiplied.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# On a smaller matrix, choosing a kernel takes longer than the product.
SMALLEST_WEIGHT = 2**16
HAS_ONEDNN = torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
HUB_KERNELS = "USE_HUB_KERNELS"
ATTENTION = (functional.scaled_dot_product_attention, functional.softmax)


class NeededStates(NamedTuple):
    """Which of a batch's states need work."""

    needed: torch.Tensor
    """Indices into the flattened [case × token]."""
    stand_ins: torch.Tensor
    """[case, token]: the index into `needed` of an equal state, or of any if nothing reads this one."""


class Kernels(TorchFunctionMode):
    """While this is entered, the thread's linear layers go through `_linear`.

    `rows` holds until the model has attended `layers` times, and `last_rows` from then on.
    """

    def __init__(
        self, rows: NeededStates | None = None, layers: int = -1, last_rows: NeededStates | None = None
    ) -> None:
        super().__init__()
        self.rows, self.layers_left, self.last_rows = rows, layers, last_rows

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func is functional.linear and not kwargs:
            return self._linear(*args)
        if func is torch.addmm and not kwargs and args[0].ndim == 1:  # GPT-2's Conv1D
            return self._linear(args[1], args[2], args[0], transposed=True)
        if func in ATTENTION and args and args[0].ndim == 4:
            self.layers_left -= 1
            if self.layers_left == 0:
                self.rows = self.last_rows or self.rows
        if kwargs and kwargs.get("enable_gqa") and args[0].is_cuda and args[0].dtype == torch.float32:
            # CUDA's float32 kernel cannot share keys between heads, so torch would build all the weights.
            copies = args[0].shape[1] // args[1].shape[1]
            args = (args[0], *(one.repeat_interleave(copies, dim=1) for one in args[1:3]), *args[3:])
        return func(*args, **(kwargs or {}))

    def _linear(
        self,
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None = None,
        transposed: bool = False,
    ) -> torch.Tensor:
        rows = self.rows
        # Conv1D flattens the batch. So does a mixture of experts, but in an order of its own.
        if rows and x.shape[:-1] != ((rows.stand_ins.numel(),) if transposed else rows.stand_ins.shape):
            rows = None
        given = x.reshape(-1, x.shape[-1]).index_select(0, rows.needed) if rows else x
        if (
            HAS_ONEDNN
            and weight.is_cpu
            and weight.dtype == torch.float32
            and weight.numel() >= SMALLEST_WEIGHT
        ):
            found = _Product.apply(given, weight.T if transposed else weight, bias)
        else:
            found = functional.linear(given, weight.T if transposed else weight, bias)
        return found.index_select(0, rows.stand_ins.ravel()).view(*x.shape[:-1], -1) if rows else found


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> Any:
        context.weight = weight
        context.set_materialize_grads(False)  # or every weight would be given a tangent of zeros
        return _product(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:  # type: ignore[override]
        return None if gradient is None else _product(gradient, context.weight.T, None), None, None

    @staticmethod
    def jvp(context: Any, change: torch.Tensor, *_fixed: Any) -> Any:
        return _product(change, context.weight, None)


def _product(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


@contextmanager
def none_fetched() -> Iterator[None]:
    """Some layers would download compiled code from the Hub when they are built or first run."""
    before, os.environ[HUB_KERNELS] = os.environ.get(HUB_KERNELS), "NO"
    try:
        yield
    finally:
        del os.environ[HUB_KERNELS]
        os.environ.update({} if before is None else {HUB_KERNELS: before})


@contextmanager
def full_precision() -> Iterator[None]:
    """By default a GPU rounds a convolution's float32 inputs to ten bits, which moves a photo's scores."""
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    finally:
        convolutions.fp32_precision = before


def can_fuse(model: Any) -> bool:
    """The fused kernel cannot cap its scores, as Gemma 2 does."""
    return model._supports_sdpa and not getattr(
        model.config.get_text_config(), "attn_logit_softcapping", None
    )


@contextmanager
def fused_attention(model: Any) -> Iterator[None]:
    """Attend without building the weights, where the model can."""
    before = model.config._attn_implementation
    if can_fuse(model):
        model.config._attn_implementation = "sdpa"
    try:
        yield
    finally:
        model.config._attn_implementation = before
