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
def prefetch(typing: Any, array: Any, row: Any) -> Any:
    """Start to fetch `array[row]` from memory, without waiting for it."""

    def write(call: Call) -> None:
        address = call.address(0, call.args[1], of=ir.IntType(8))
        for_writing, into_every_cache, as_data = map(ir.IntType(32), (1, 3, 1))
        call.builtin(
            "llvm.prefetch.p0", ir.VoidType(), address, for_writing, into_every_cache, as_data
        )

    return types.void(array, types.intp), emit(write)
