"""Operations on large tables of hashed weights, in which a feature's classes lie side by side."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from aiparse_hpc.compiled.numba_internals import Call, emit

# So many int16 weights fill a cache line.
WINDOW = 32


def whole_windows(classes: int) -> int:
    """A number of classes, rounded up to a multiple of WINDOW."""
    return -(-classes // WINDOW) * WINDOW


@intrinsic
def add_window(typing: Any, sums: Any, at: Any, table: Any, slot: Any) -> Any:
    """`sums.flat[at:][:WINDOW] += table.flat[slot:][:WINDOW]`, in int32 and int16, unchecked."""

    def write(call: Call) -> None:
        builder = call.builder

        def window(argument: int, bits: int) -> ir.Value:
            first = builder.gep(call.address(argument), [call.args[argument + 1]])
            return builder.bitcast(first, ir.VectorType(ir.IntType(bits), WINDOW).as_pointer())

        target = window(0, 32)
        total = builder.load(target, align=4)
        weights = builder.sext(builder.load(window(2, 16), align=2), total.type)
        builder.store(builder.add(total, weights), target, align=4)

    if (sums.dtype, sums.layout, table.dtype, table.layout) == (types.int32, "C", types.int16, "C"):
        return types.void(sums, types.intp, table, types.intp), emit(write)


@intrinsic
def prefetch(typing: Any, array: Any, row: Any) -> Any:
    """Start to fetch `array[row]` from memory, without waiting for it."""

    def write(call: Call) -> None:
        address = call.address(0, call.args[1], of=ir.IntType(8))
        for_writing, into_every_cache, as_data = map(ir.IntType(32), (1, 3, 1))
        call.builtin(
            "llvm.prefetch.p0", ir.VoidType(), address, for_writing, into_every_cache, as_data
        )

    return types.void(array, types.intp), emit(write)
