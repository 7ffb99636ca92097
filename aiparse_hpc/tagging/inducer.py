"""What the tag inducers have in common. None of them ever sees gold tags."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from aiparse_hpc.stage import Stage


class Inducer(Stage):
    @abstractmethod
    def labels(self) -> np.ndarray:
        """The class of each training token, on the root."""


def has_converged(objectives: Sequence[float], tolerance: float) -> bool:
    """Whether the last relative change is below `tolerance`, from the third iteration on."""
    if len(objectives) < 3:
        return False
    return abs(objectives[-1] - objectives[-2]) < tolerance * abs(objectives[-2])
