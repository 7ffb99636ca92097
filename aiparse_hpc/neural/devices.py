"""Where a network runs and in which precision, and the way between NumPy and PyTorch."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aiparse_hpc.compiled.simd import HAS_BFLOAT16
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.parallel.current import current_world

# What the names of weights start with among the arrays of a model.
WEIGHTS = "weights/"
# The first generation of NVIDIA's GPUs that multiplies in bfloat16.
_AMPERE = (8, 0)


class Placement(NamedTuple):
    """The arguments of `Tensor.to`."""

    device: torch.device
    dtype: torch.dtype


def choose_placement(device: str, precision: str) -> Placement:
    """The precision `auto` is bfloat16 only on a device that has instructions for it."""
    place = torch.device(device)
    if place.type == "cuda" and (place.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device is {place}, but PyTorch finds no such GPU; use device=cpu")
    if device == "cuda":
        # Launchers fill one node before the next, so neighbouring ranks take different GPUs.
        place = torch.device("cuda", current_world().rank % torch.cuda.device_count())
    is_cpu = place.type == "cpu"
    is_native = HAS_BFLOAT16 if is_cpu else torch.cuda.get_device_capability(place) >= _AMPERE
    is_halved = precision == "bfloat16" or (precision == "auto" and is_native)
    return Placement(place, torch.bfloat16 if is_halved else torch.float32)


def as_array(tensor: Tensor) -> np.ndarray:
    """The same memory, or a copy of a GPU's. NumPy has no bfloat16, so that becomes uint16."""
    tensor = tensor.detach().cpu()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def on_device_of(tensor: Tensor, array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(tensor.device)


def placed_weights(model: Arrays, placement: Placement, prefix: str = "") -> dict[str, Tensor]:
    """A model's weights, or those whose names have a prefix, cast once and for all."""
    return {
        name.removeprefix(WEIGHTS): torch.from_numpy(array).to(*placement)
        for name, array in model.items()
        if name.startswith(WEIGHTS + prefix)
    }
