"""Operations on registers that only this parser needs."""

from typing import Any

from aiparse_hpc.compiled.jit import inlined
from aiparse_hpc.compiled.simd import add_to_exponent, fma, maximum, splat

# A value of `compiled.simd`, for which Python has no type.
Register = Any

# Adding this rounds a float32 to a whole number, which then stands in the lowest bits.
_ROUNDER = 1.5 * 2**23
# 2 ** x on [-0.5, 0.5], within 2e-7 of its value; the highest power comes first.
_SERIES = (0.00132186725, 0.00967169794, 0.0555089295, 0.24022238, 0.693146856, 1.0)


@inlined
def power(base: Register, degree: int) -> Register:
    """Raise each lane to a whole power of 1 or more, by multiplying."""
    square = base * base
    result = base if degree % 2 else square
    for _ in range((degree - 1) // 2):
        result = result * square
    return result


@inlined
def two_to(exponent: Register, least: float) -> Register:
    """Compute 2 ** max(exponent, least), in fewer operations than the general exponential."""
    exponent = maximum(exponent, splat(least))
    rounded = exponent + splat(_ROUNDER)
    fraction = exponent - (rounded - splat(_ROUNDER))
    series = splat(_SERIES[0])
    for coefficient in _SERIES[1:]:
        series = fma(series, fraction, splat(coefficient))
    return add_to_exponent(series, rounded)
