"""A register of float32 lanes as a Numba value, for loops that the compiler cannot block itself.

`load`, `splat` and `fma` make registers; `+`, `-`, `*` and `/` work on them. They compile to LLVM's
portable vector operations, in a fixed order, so results repeat exactly on one kind of CPU. Arrays
are C-contiguous matrices whose rows are padded (see `aligned`); indices are never checked. They
hold float32, or bfloat16 as uint16.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
HAS_BFLOAT16 = WIDTH == 16 and "+avx512bf16" in _FEATURES

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_HALVES = ir.VectorType(ir.IntType(16), WIDTH)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{WIDTH}")


_LANES = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _FLOATS)


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda context, builder, signature, args: getattr(builder, instruction)(*args)
    )


for _name in ("add", "sub", "mul"):
    _define_operator(getattr(operator, _name), f"f{_name}")
    _define_operator(getattr(operator, f"i{_name}"), f"f{_name}")
_define_operator(operator.truediv, "fdiv")


def _call(builder: Any, name: str, *args: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(args))
    name = f"llvm.{name}.v{WIDTH}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _constant(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * WIDTH)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the halves of a register until one lane is left."""
    half = WIDTH // 2
    while half:
        partners = ir.Constant(_INTEGERS, [lane ^ half for lane in range(WIDTH)])
        lanes = combine(lanes, builder.shuffle_vector(lanes, lanes, partners))
        half //= 2
    return builder.extract_element(lanes, ir.IntType(32)(0))


def _is_matrix(array: Any, dtype: Any) -> bool:
    return (array.dtype, array.ndim, array.layout) == (dtype, 2, "C")


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Any = _FLOATS) -> Any:
    """A pointer to `args[0][args[1], args[2]]`."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    pointer = cgutils.get_item_pointer(context, builder, signature.args[0], array, args[1:3])
    return builder.bitcast(pointer, kind.as_pointer())


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + WIDTH]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, signature, args), align=4)
        halves = builder.load(_address(context, builder, signature, args, _HALVES), align=2)
        bits = builder.shl(builder.zext(halves, _INTEGERS), _constant(16, _INTEGERS))
        return builder.bitcast(bits, _FLOATS)

    if _is_matrix(array, types.float32) or _is_matrix(array, types.uint16):
        return _LANES(array, types.intp, types.intp), generate


@intrinsic
def load_integers(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`load` from an int32 array, converted to float."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, _INTEGERS)
        return builder.sitofp(builder.load(address, align=4), _FLOATS)

    if _is_matrix(array, types.int32):
        return _LANES(array, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """`array[row, column : column + WIDTH] = lanes`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = args[3]
        if array.dtype == types.uint16:
            bits = builder.add(builder.bitcast(value, _INTEGERS), _constant(1 << 15, _INTEGERS))
            value = builder.trunc(builder.lshr(bits, _constant(16, _INTEGERS)), _HALVES)
        address = _address(context, builder, signature, args, value.type)
        builder.store(value, address, align=array.dtype.bitwidth // 8)

    if _is_matrix(array, types.float32) or _is_matrix(array, types.uint16):
        return types.void(array, types.intp, types.intp, _LANES), generate


@intrinsic
def add_rounded(typing: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """`array[row, column : column + WIDTH] += round(lanes)`, for an int32 array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, _INTEGERS)
        rounded = builder.fptosi(_call(builder, "rint", args[3]), _INTEGERS)
        builder.store(builder.add(builder.load(address, align=4), rounded), address, align=4)

    if _is_matrix(array, types.int32):
        return types.void(array, types.intp, types.intp, _LANES), generate


@intrinsic
def element(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column]` in every lane, without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, ir.FloatType())
        return _spread(builder, builder.load(address))

    if _is_matrix(array, types.float32):
        return _LANES(array, types.intp, types.intp), generate


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_constant(0.0), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _constant(0, _INTEGERS))


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """A number in every lane."""
    return _LANES(types.float32), lambda _, builder, __, args: _spread(builder, args[0])


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, fused where the CPU can."""
    signature = _LANES(_LANES, _LANES, _LANES)
    return signature, lambda _, builder, __, args: _call(builder, "fmuladd", *args)


@intrinsic
def dot(typing: Any, like: Any, a: Any, b: Any, c: Any) -> Any:
    """`fma` if the array `like` is float32. Otherwise a lane of `a` or `b` holds two bfloat16."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if like.dtype == types.float32:
            return _call(builder, "fmuladd", *args[1:])
        pairs, result = [builder.bitcast(lanes, _INTEGERS) for lanes in args[1:3]], args[3]
        if HAS_BFLOAT16:
            kind = ir.FunctionType(_FLOATS, [_FLOATS, _INTEGERS, _INTEGERS])
            name = "llvm.x86.avx512bf16.dpbf16ps.512"
            function = cgutils.get_or_insert_function(builder.module, kind, name)
            return builder.call(function, [result, *pairs])
        for extract, operand in ((builder.shl, 16), (builder.and_, -1 << 16)):
            halves = [extract(pair, _constant(operand, _INTEGERS)) for pair in pairs]
            result = _call(
                builder, "fmuladd", *(builder.bitcast(h, _FLOATS) for h in halves), result
            )
        return result

    return _LANES(like, _LANES, _LANES, _LANES), generate


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger value in each lane."""
    return _LANES(_LANES, _LANES), lambda _, builder, __, args: _larger(builder, *args)


@intrinsic
def root(typing: Any, lanes: Any) -> Any:
    """The square root of each lane."""
    return _LANES(_LANES), lambda _, builder, __, args: _call(builder, "sqrt", *args)


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""
    return types.float32(_LANES), lambda _, builder, __, args: _fold(builder, args[0], builder.fadd)


@intrinsic
def largest(typing: Any, lanes: Any) -> Any:
    """The largest lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], lambda a, b: _larger(builder, a, b))

    return types.float32(_LANES), generate


@intrinsic
def exp(typing: Any, lanes: Any) -> Any:
    """e**x to float32 precision for x up to 88. Below -87 it stays at e**-87, a normal number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x = _larger(builder, args[0], _constant(-87.0))
        twos = _call(builder, "rint", builder.fmul(x, _constant(1 / math.log(2))))
        # ln 2 comes in two parts; the first has so few bits that its product is exact.
        for part in (355 / 512, math.log(2) - 355 / 512):
            x = _call(builder, "fmuladd", twos, _constant(-part), x)
        series = _constant(1 / math.factorial(7))
        for order in reversed(range(7)):
            series = _call(builder, "fmuladd", series, x, _constant(1 / math.factorial(order)))
        exponent = builder.add(builder.fptosi(twos, _INTEGERS), _constant(127, _INTEGERS))
        power = builder.bitcast(builder.shl(exponent, _constant(23, _INTEGERS)), _FLOATS)
        return builder.fmul(series, power)

    return _LANES(_LANES), generate
