"""Operations on large tables of hashed weights, in which a feature's classes lie side by side."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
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


@intrinsic
def prefetch(typing: Any, array: Any, row: Any) -> Any:
    """Start to fetch `array[row]` from memory, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind, word = signature.args[0], ir.IntType(32)
        index = [args[1], *[args[1].type(0)] * (kind.ndim - 1)]
        made = context.make_array(kind)(context, builder, args[0])
        pointer = cgutils.get_item_pointer(context, builder, kind, made, index)
        pointer = builder.bitcast(pointer, cgutils.voidptr_t)
        declared = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [pointer, word(1), word(3), word(1)])

    return types.void(array, types.intp), generate
