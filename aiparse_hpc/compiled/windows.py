"""Adding runs of int16 weights: a hashed feature's weights for all classes lie side by side."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

WINDOW = 32


def whole_windows(classes: int) -> int:
    return -(-classes // WINDOW) * WINDOW


@intrinsic
def add_window(typing: Any, sums: Any, at: Any, table: Any, slot: Any) -> Any:
    """`sums[at : at + WINDOW] += table[slot : slot + WINDOW]`, int32 and int16, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def address(argument: int, bits: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, args[argument])
            first = builder.gep(array.data, [args[argument + 1]])
            return builder.bitcast(first, ir.VectorType(ir.IntType(bits), WINDOW).as_pointer())

        target = address(0, 32)
        total = builder.load(target, align=4)
        weights = builder.sext(builder.load(address(2, 16), align=2), total.type)
        builder.store(builder.add(total, weights), target, align=4)

    if (sums.dtype, sums.layout, table.dtype, table.layout) == (types.int32, "C", types.int16, "C"):
        return types.void(sums, types.intp, table, types.intp), generate
