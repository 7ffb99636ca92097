"""Operations that move values between the lanes of several `simd` registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from aiparse_hpc.compiled.numba_internals import Call, emit
from aiparse_hpc.compiled.simd import FLOATS, INTEGERS, WIDTH


@intrinsic
def transpose(typing: Any, source: Any, column: Any, target: Any, row: Any, to_column: Any) -> Any:
    """`target[row:, to_column:] = source[:, column:].T`, for WIDTH rows and columns of float32."""

    def write(call: Call) -> None:
        builder, (_, column, _, row, to_column) = call.builder, call.args
        rows = [builder.load(call.address(0, r, column, of=FLOATS), align=4) for r in range(WIDTH)]
        # Each round swaps one bit of the row number with the same bit of the lane number.
        for bit in (1 << k for k in range(WIDTH.bit_length() - 1)):
            rows = [
                _interleave(builder, rows[r & ~bit], rows[r | bit], bit, r & bit)
                for r in range(WIDTH)
            ]
        for r, lanes in enumerate(rows):
            address = call.address(2, builder.add(row, row.type(r)), to_column, of=FLOATS)
            builder.store(lanes, address, align=4)

    return types.void(source, types.intp, target, types.intp, types.intp), emit(write)


def _interleave(
    builder: ir.IRBuilder, one: ir.Value, other: ir.Value, bit: int, high: int
) -> ir.Value:
    """The lanes of both registers whose number has `bit` set if `high`, and clear otherwise."""
    picks = [
        WIDTH * bool(lane & bit) + (lane | bit if high else lane & ~bit) for lane in range(WIDTH)
    ]
    return builder.shuffle_vector(one, other, INTEGERS(picks))
