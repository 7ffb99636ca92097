"""Casts for kernels' arguments, which mypy takes for Python's numbers.

Numba compiles a kernel anew for each width and each constant that it is called with.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

int32 = cast(Callable[[Any], int], np.int32)
int64 = cast(Callable[[Any], int], np.int64)
float32 = cast(Callable[[Any], float], np.float32)
