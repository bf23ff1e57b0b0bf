"""The backward pass of AttnLRP (Achtibat et al., ICML 2024). The forward pass keeps its values.

A sure model's gradient is flat at the input, or has passed its peak, so its sign is noise. Three rules make
gradient × input a share of the output instead:

- A norm's denominator is a constant.
- An activation's slope is f(x) / x.
- A product of two activations gives each of them half.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

PRODUCTS = {torch.matmul, torch.bmm, torch.mul, torch.Tensor.matmul, torch.Tensor.mul}
ACTIVATIONS = (torch.nn.GELU, torch.nn.SiLU, torch.nn.Tanh)


@contextmanager
def relevance_rules(model: torch.nn.Module) -> Iterator[None]:
    with ExitStack() as stack:
        for module in model.modules():
            if isinstance(module, ACTIVATIONS) or type(module).__module__ == "transformers.activations":
                stack.enter_context(module.register_forward_hook(_through_the_origin))
        stack.enter_context(_Rules())
        yield


def _through_the_origin(_module: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
    x, y = inputs[0], output.detach()
    return _Slope.apply(x, y, (y / x.detach()).nan_to_num_(0, 0, 0)) if x.shape == y.shape else output


class _Rules(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func is functional.layer_norm:
            return _layer_norm(*args, **(kwargs or {}))
        if func is functional.scaled_dot_product_attention:
            # Its two products, queries × keys and weights × values, are inside one kernel.
            queries, keys = (_halving(factor.view_as(factor)) for factor in args[:2])
            return _halving(func(queries, keys, *args[2:], **(kwargs or {})))
        found = func(*args, **(kwargs or {}))
        if func is torch.rsqrt:  # the denominator of an RMS norm
            return found.detach()
        if func in PRODUCTS and all(getattr(factor, "requires_grad", False) for factor in (found, *args)):
            _halving(found)
        return found


def _halving(product: torch.Tensor) -> torch.Tensor:
    if product.requires_grad:
        product.register_hook(lambda gradient: gradient / 2)
    return product


def _layer_norm(
    x: torch.Tensor, shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> torch.Tensor:
    y, _, slope = torch.native_layer_norm(x.detach(), shape, weight, bias, eps)
    centred = x - x.mean(dim=tuple(range(-len(shape), 0)), keepdim=True)
    return _Slope.apply(centred, y, slope if weight is None else slope * weight)


class _Slope(torch.autograd.Function):
    """The value `y`, as if it were `slope * x`."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, y: torch.Tensor, slope: torch.Tensor) -> Any:
        context.save_for_backward(slope)
        return y.detach()

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:  # type: ignore[override]
        return gradient * context.saved_tensors[0], None, None
