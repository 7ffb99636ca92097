"""Where a network runs and in which precision, and the way between NumPy and PyTorch."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.compiled.simd import HAS_BFLOAT16
from aiparse_hpc.errors import InputError


class Placement(NamedTuple):
    """The arguments of `Tensor.to`."""

    device: torch.device
    dtype: torch.dtype


def choose_placement(device: str, precision: str) -> Placement:
    """The precision `auto` is bfloat16 only on a CPU that has instructions for it."""
    place = torch.device(device)
    if place.type == "cuda" and (place.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device is {place}, but PyTorch finds no such GPU; use device=cpu")
    is_native = place.type == "cpu" and HAS_BFLOAT16
    is_halved = precision == "bfloat16" or (precision == "auto" and is_native)
    return Placement(place, torch.bfloat16 if is_halved else torch.float32)


def as_array(tensor: Tensor) -> np.ndarray:
    """The same memory. NumPy has no bfloat16, so that becomes uint16."""
    tensor = tensor.detach()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def on_device_of(tensor: Tensor, array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(tensor.device)
