"""Operations on registers that only this parser needs."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from aiparse_hpc.compiled.jit import inlined
from aiparse_hpc.compiled.simd import WIDTH, fma, maximum, splat

_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
# Adding this rounds a float32 to a whole number, which then stands in the lowest bits.
_ROUNDER = 1.5 * 2**23
# 2 ** x on [-0.5, 0.5], within 2e-7 of its value; the highest power comes first.
_SERIES = (0.00132186725, 0.00967169794, 0.0555089295, 0.24022238, 0.693146856, 1.0)


@inlined
def power(base: Any, degree: int) -> Any:
    square = base * base
    result = base if degree % 2 else square
    for _ in range((degree - 1) // 2):
        result = result * square
    return result


@inlined
def two_to(exponent: Any, least: float) -> Any:
    """2 ** max(exponent, least), in half the operations of the general exponential."""
    exponent = maximum(exponent, splat(least))
    rounded = exponent + splat(_ROUNDER)
    fraction = exponent - (rounded - splat(_ROUNDER))
    series = splat(_SERIES[0])
    for coefficient in _SERIES[1:]:
        series = fma(series, fraction, splat(coefficient))
    return _add_to_exponent(series, rounded)


@intrinsic
def _add_to_exponent(typing: Any, lanes: Any, rounded: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits, whole = (builder.bitcast(value, _INTEGERS) for value in args)
        moved = builder.shl(whole, ir.Constant(_INTEGERS, [23] * WIDTH))
        return builder.bitcast(builder.add(bits, moved), args[0].type)

    return lanes(lanes, rounded), generate


@intrinsic
def totals(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sum of the lanes of each of four registers, in a third of the operations."""
    result = types.UniTuple(types.float32, 4)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def merge(one: Any, other: Any, bit: int) -> Any:
            """Lanes with the bit set hold sums of `other`, the rest of `one`."""
            return builder.fadd(*(_swap(builder, one, other, bit, high) for high in (0, 1)))

        half, quarter = WIDTH // 2, WIDTH // 4
        lanes = merge(merge(args[0], args[2], half), merge(args[1], args[3], half), quarter)
        for k in range(quarter.bit_length() - 1):
            lanes = merge(lanes, lanes, 1 << k)
        places = (ir.IntType(32)(k * quarter) for k in range(4))
        sums = [builder.extract_element(lanes, place) for place in places]
        return context.make_tuple(builder, result, sums)

    return result(a, b, c, d), generate


@intrinsic
def transpose(typing: Any, source: Any, column: Any, target: Any, row: Any, to_column: Any) -> Any:
    """`target[row:, to_column:] = source[:, column:].T`, for WIDTH rows and columns of float32."""
    signature = types.void(source, types.intp, target, types.intp, types.intp)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def pointer(array: int, row: Any, column: Any) -> Any:
            kind = signature.args[array]
            matrix = context.make_array(kind)(context, builder, args[array])
            item = cgutils.get_item_pointer(context, builder, kind, matrix, [row, column])
            return builder.bitcast(item, ir.VectorType(ir.FloatType(), WIDTH).as_pointer())

        steps = [context.get_constant(types.intp, k) for k in range(WIDTH)]
        rows = [builder.load(pointer(0, step, args[1]), align=4) for step in steps]
        for step, lanes in zip(steps, _transposed(builder, rows), strict=True):
            builder.store(lanes, pointer(2, builder.add(args[3], step), args[4]), align=4)

    return signature, generate


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Each round swaps one bit of the row number with the same bit of the lane number."""
    for bit in (1 << k for k in range(WIDTH.bit_length() - 1)):
        rows = [_swap(builder, rows[r & ~bit], rows[r | bit], bit, r & bit) for r in range(WIDTH)]
    return rows


def _swap(builder: Any, one: Any, other: Any, bit: int, high: int) -> Any:
    """The lanes of both registers whose `bit` is clear or, if `high`, set; interleaved."""
    picks = [
        WIDTH * bool(lane & bit) + (lane | bit if high else lane & ~bit) for lane in range(WIDTH)
    ]
    return builder.shuffle_vector(one, other, ir.Constant(_INTEGERS, picks))
