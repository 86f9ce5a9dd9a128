"""A layer's batched product, by the faster of torch's two libraries.

`baddbmm` calls MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it, and is 1.7 times as fast there on
wide layers. On narrow ones its cost for each call is larger than the gain.
"""

from typing import Any

import torch
from torch import Tensor

WIDE = 256  # inputs and outputs
MIN_ROWS = 16  # with fewer, reading the weights is all the work
_AVX512 = hasattr(torch.ops.mkldnn, "_linear_pointwise") and torch.backends.cpu.get_cpu_capability() == "AVX512"


def affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """(copies, rows, inputs) @ (copies, inputs, outputs) + (copies, 1, outputs)."""
    wide = _AVX512 and min(weight.shape[1:]) >= WIDE and x.shape[1] >= MIN_ROWS
    if wide and x.is_cpu and x.dtype is torch.float32 and not torch.is_autocast_enabled("cpu"):
        return OneDnnProduct.apply(x, weight).add_(bias)  # type: ignore[no-untyped-call]
    return torch.baddbmm(bias, x, weight)


class OneDnnProduct(torch.autograd.Function):
    """`torch.bmm` for float32 on the CPU."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (x, weight), (for_x, for_weight) = ctx.saved_tensors, ctx.needs_input_grad
        return _product(gradient, weight.mT) if for_x else None, _product(x.mT, gradient) if for_weight else None


def _product(left: Tensor, right: Tensor) -> Tensor:
    # The operator of torch's compiler: no public one reaches oneDNN in float32 without converting the weights.
    linear = torch.ops.mkldnn._linear_pointwise
    return torch.stack([linear(a, b.T, None, "none", [], "") for a, b in zip(left, right, strict=True)])
