"""Transposing a square of registers, which the compiler would do one number at a time."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from aiparse_hpc.compiled.simd import WIDTH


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
    indices = ir.VectorType(ir.IntType(32), WIDTH)
    for bit in (1 << k for k in range(WIDTH.bit_length() - 1)):
        picks = (
            [WIDTH + lane - bit if lane & bit else lane for lane in range(WIDTH)],
            [WIDTH + lane if lane & bit else lane + bit for lane in range(WIDTH)],
        )
        rows = [
            builder.shuffle_vector(
                rows[row & ~bit], rows[row | bit], ir.Constant(indices, picks[bool(row & bit)])
            )
            for row in range(WIDTH)
        ]
    return rows
