"""How many float32 lanes a vector has. Kernels take the number from `simd.WIDTH`."""

import os

from aiparse_hpc.compiled.numba_internals import cpu_features


def vector_width() -> int:
    """The width of this CPU's registers, unless AIPARSE_LANES forces another.

    LLVM splits vectors that are wider than the registers, so any CPU can test every width.
    """
    if forced := os.environ.get("AIPARSE_LANES"):
        if forced not in ("4", "8", "16"):
            raise SystemExit(f"AIPARSE_LANES is {forced!r}; set it to 4, 8 or 16, or unset it")
        return int(forced)
    features = cpu_features()
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4
