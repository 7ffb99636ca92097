"""Matrix products. In float32, NumPy's BLAS is twice as fast as PyTorch's on AMD processors."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def _suits_numpy(tensor: Tensor) -> bool:
    return tensor.dtype == torch.float32 and tensor.device.type == "cpu"


def product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, outside the graph of gradients."""
    return torch.from_numpy(a.detach().numpy() @ b.detach().numpy()) if _suits_numpy(a) else a @ b


def linear(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    return (_Linear.apply if _suits_numpy(x) else functional.linear)(x, weights, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weights)
        return product(x, weights.T).add_(bias)

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weights = context.saved_tensors
        return product(slopes, weights), product(slopes.T, x), slopes.sum(0)
