"""Casts in and around kernels, which mypy takes for Python's numbers.

Numba compiles a kernel anew for each width and each constant that it is called with. An unsigned
index spares the test for a negative one.
"""

from typing import Any

import numpy as np

int32: Any = np.int32
int64: Any = np.int64
uint64: Any = np.uint64
float32: Any = np.float32
