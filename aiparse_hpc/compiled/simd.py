"""A register of float32 lanes as a Numba value, for loops that the compiler cannot block itself.

`load`, `element` and `splat` make registers of `WIDTH` lanes, and `+`, `-`, `*` and `/` work on
them lane by lane. This computes `y[row] += a * x[row]`:

    for column in range(0, x.shape[1], WIDTH):
        store(y, row, column, fma(splat(a), load(x, row, column), load(y, row, column)))

The operations compile to LLVM's portable vectors, in a fixed order, so results repeat exactly on
one kind of CPU. Arrays are C-contiguous matrices whose rows are padded (see `aligned`), and indices
are never checked. They hold float32, or bfloat16, the upper half of a float32, as uint16. `load`
also converts from int32, and `store` rounds to int8.

Each operation is a Numba intrinsic. It is called with the types of its arguments, and returns its
signature and a function that writes its instructions, or None if it does not take those types.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from aiparse_hpc.compiled.numba_internals import Call, cpu_features, emit, vector_type
from aiparse_hpc.compiled.width import vector_width

WIDTH = vector_width()
HAS_BFLOAT16 = WIDTH == 16 and "+avx512bf16" in cpu_features()
HAS_BYTE_PRODUCTS = WIDTH == 16 and "+avx512vnni" in cpu_features()

FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_HALVES = ir.VectorType(ir.IntType(16), WIDTH)
_BYTES = ir.VectorType(ir.IntType(8), WIDTH)
# A float32 stores its exponent, plus a bias, above the bits of its fraction.
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127

_OPERATORS = {
    getattr(operator, prefix + name): f"f{name}"
    for name in ("add", "sub", "mul")
    for prefix in ("", "i")
}
_REGISTER = vector_type(f"float32x{WIDTH}", FLOATS, _OPERATORS | {operator.truediv: "fdiv"})


def _lanewise(call: Call, name: str, *args: ir.Value) -> ir.Value:
    return call.builtin(f"llvm.{name}.v{WIDTH}f32", FLOATS, *args)


def _floats(value: float) -> ir.Constant:
    return FLOATS([value] * WIDTH)


def _integers(value: int) -> ir.Constant:
    return INTEGERS([value] * WIDTH)


def _larger(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _fold(call: Call, combine: Callable[[ir.Value, ir.Value], ir.Value]) -> ir.Value:
    """Combine the halves of the first argument until one lane is left."""
    lanes, half = call.args[0], WIDTH // 2
    while half:
        partners = INTEGERS([lane ^ half for lane in range(WIDTH)])
        lanes = combine(lanes, call.builder.shuffle_vector(lanes, lanes, partners))
        half //= 2
    return call.builder.extract_element(lanes, ir.IntType(32)(0))


def _broadcast(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    first = builder.insert_element(_floats(0.0), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _integers(0))


def _is_matrix(array: Any, *dtypes: Any) -> bool:
    return array.dtype in dtypes and (array.ndim, array.layout) == (2, "C")


def _cell(call: Call, kind: ir.Type) -> ir.Value:
    """A pointer to `array[row, column]`, which are the first three arguments."""
    return call.address(0, *call.args[1:3], of=kind)


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + WIDTH]`."""

    def write(call: Call) -> ir.Value:
        builder = call.builder
        if array.dtype == types.float32:
            return builder.load(_cell(call, FLOATS), align=4)
        if array.dtype == types.int32:
            return builder.sitofp(builder.load(_cell(call, INTEGERS), align=4), FLOATS)
        halves = builder.zext(builder.load(_cell(call, _HALVES), align=2), INTEGERS)
        return builder.bitcast(builder.shl(halves, _integers(16)), FLOATS)

    if _is_matrix(array, types.float32, types.uint16, types.int32):
        return _REGISTER(array, types.intp, types.intp), emit(write)


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """`array[row, column : column + WIDTH] = lanes`."""

    def write(call: Call) -> None:
        builder, value = call.builder, call.args[3]
        if array.dtype == types.uint16:
            # Adding half of the last bit that is kept rounds to the nearest bfloat16.
            bits = builder.add(builder.bitcast(value, INTEGERS), _integers(1 << 15))
            value = builder.trunc(builder.lshr(bits, _integers(16)), _HALVES)
        elif array.dtype == types.int8:
            value = builder.trunc(builder.fptosi(_lanewise(call, "rint", value), INTEGERS), _BYTES)
        builder.store(value, _cell(call, value.type), align=array.dtype.bitwidth // 8)

    if _is_matrix(array, types.float32, types.uint16, types.int8):
        return types.void(array, types.intp, types.intp, _REGISTER), emit(write)


@intrinsic
def element(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column]` in every lane, without the test for a negative index."""

    def write(call: Call) -> ir.Value:
        return _broadcast(call.builder, call.builder.load(_cell(call, ir.FloatType())))

    if _is_matrix(array, types.float32):
        return _REGISTER(array, types.intp, types.intp), emit(write)


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """A number in every lane."""
    return _REGISTER(types.float32), emit(lambda call: _broadcast(call.builder, *call.args))


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, fused where the CPU can."""
    signature = _REGISTER(_REGISTER, _REGISTER, _REGISTER)
    return signature, emit(lambda call: _lanewise(call, "fmuladd", *call.args))


@intrinsic
def dot(typing: Any, like: Any, a: Any, b: Any, c: Any) -> Any:
    """`fma` if the array `like` is float32.

    Otherwise each lane of `a` and `b` holds two bfloat16, and both products are added to `c`.
    """

    def write(call: Call) -> ir.Value:
        builder, result = call.builder, call.args[3]
        if like.dtype == types.float32:
            return _lanewise(call, "fmuladd", *call.args[1:])
        pairs = [builder.bitcast(lanes, INTEGERS) for lanes in call.args[1:3]]
        if HAS_BFLOAT16:
            return call.builtin("llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, result, *pairs)
        for extract, operand in ((builder.shl, 16), (builder.and_, -1 << 16)):
            halves = [builder.bitcast(extract(pair, _integers(operand)), FLOATS) for pair in pairs]
            result = _lanewise(call, "fmuladd", *halves, result)
        return result

    return _REGISTER(like, _REGISTER, _REGISTER, _REGISTER), emit(write)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger value in each lane."""
    return _REGISTER(_REGISTER, _REGISTER), emit(lambda call: _larger(call.builder, *call.args))


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""
    return types.float32(_REGISTER), emit(lambda call: _fold(call, call.builder.fadd))


@intrinsic
def largest(typing: Any, lanes: Any) -> Any:
    """The largest lane."""

    def write(call: Call) -> ir.Value:
        return _fold(call, lambda a, b: _larger(call.builder, a, b))

    return types.float32(_REGISTER), emit(write)


@intrinsic
def exp(typing: Any, lanes: Any) -> Any:
    """e**x to float32 precision for x up to 88. Below -87 it stays at e**-87, a normal number.

    With n = round(x / ln 2), e**x = 2**n * e**(x - n ln 2), and a Taylor series gives the latter.
    """

    def write(call: Call) -> ir.Value:
        builder = call.builder
        x = _larger(builder, call.args[0], _floats(-87.0))
        n = _lanewise(call, "rint", builder.fmul(x, _floats(1 / math.log(2))))
        # ln 2 comes in two parts; the first has so few bits that its product is exact.
        for part in (355 / 512, math.log(2) - 355 / 512):
            x = _lanewise(call, "fmuladd", n, _floats(-part), x)
        series = _floats(1 / math.factorial(7))
        for order in reversed(range(7)):
            series = _lanewise(call, "fmuladd", series, x, _floats(1 / math.factorial(order)))
        exponent = builder.add(builder.fptosi(n, INTEGERS), _integers(_EXPONENT_BIAS))
        power = builder.bitcast(builder.shl(exponent, _integers(_FRACTION_BITS)), FLOATS)
        return builder.fmul(series, power)

    return _REGISTER(_REGISTER), emit(write)


@intrinsic
def add_to_exponent(typing: Any, lanes: Any, powers: Any) -> Any:
    """`lanes * 2**n`, where the whole number n stands in the lowest bits of each of `powers`."""

    def write(call: Call) -> ir.Value:
        builder = call.builder
        bits, n = (builder.bitcast(value, INTEGERS) for value in call.args)
        return builder.bitcast(builder.add(bits, builder.shl(n, _integers(_FRACTION_BITS))), FLOATS)

    return _REGISTER(_REGISTER, _REGISTER), emit(write)
