"""Every use of Numba's private interfaces, and of the low-level half of its extension interface.

pyproject.toml admits only the versions of Numba with which this module has been tested. To admit a
newer one, run `pytest -m lanes` with it; whatever breaks should need mending here alone.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, environment
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import _nrt_python
from numba.extending import lower_builtin, models, register_model, type_callable

# The options of `numba.njit` that switch off reference counting, and that force inlining.
NO_REFERENCE_COUNTS = {"_nrt": False}
ALWAYS_INLINE = {"forceinline": True}
# These implement functions such as `np.empty`, and are slow to import.
_COMPILER_MODULES = ("numba.np.arrayobj", "numba.np.arraymath", "numba.cpython.listobj")


def cpu_features() -> str:
    """The instruction sets for which Numba compiles, as in "+avx2,-avx512f"."""
    chosen = numba.config.CPU_FEATURES
    return get_host_cpu_features() if chosen is None else chosen


def cached_dispatcher(
    function: Callable[..., Any], folder: Path, guard: Callable[..., Any], **options: Any
) -> Any:
    """`numba.njit` with its cache in `folder`. Each compilation is `guard(compile, signature)`."""
    dispatcher = numba.njit(function, no_cfunc_wrapper=True, **options)
    if numba.config.DISABLE_JIT:
        return dispatcher
    compile_ = dispatcher.compile

    def compile_with_cache(signature: Any) -> Any:
        # Most kernels are only ever called by others, so a cache is opened when it is first used.
        if not dispatcher.overloads:
            _open_cache(dispatcher, folder)
        return guard(compile_, signature)

    dispatcher.compile = compile_with_cache
    return dispatcher


def _open_cache(dispatcher: Any, folder: Path) -> None:
    with global_compiler_lock, _replaced(numba.config, "CACHE_DIR", str(folder)):
        dispatcher.enable_caching()
    dispatcher._cache.load_overload = functools.partial(_load_cached, dispatcher._cache)


def _load_cached(cache: Any, signature: Any, context: Any) -> Any:
    """Numba's `load_overload`, without what only compiling needs. That would take half a second.

    It would import all that it can compile, SciPy too; compile its run-time library, of which each
    kernel has a copy; and parse the kernel's bitcode, which only a caller that is compiled reads.
    """
    _register_runtime()
    rebuild = functools.partial(_environment, environment._rebuild_env)
    with _replaced(environment, "_rebuild_env", rebuild):
        stored = cache._cache_file.load(cache._index_key(signature, context.codegen()))
    if stored is None:
        return None
    (name, kind, (machine_code, bitcode)), descriptor, *rest = stored
    # Numba looks up only the names that the bitcode defines, and here it needs just one.
    stub = binding.parse_assembly(f'@"{descriptor.llvm_cpython_wrapper_name}" = global i8 0')
    library = name, kind, (machine_code, stub.as_bitcode())
    kernel = cache._impl.rebuild(context, (library, descriptor, *rest))
    kernel.library._get_module_for_linking = functools.cache(lambda: binding.parse_bitcode(bitcode))
    return kernel


@functools.cache
def _register_runtime() -> None:
    """Name the C functions that manage arrays' memory, as `rtsys.initialize` does."""
    for name, address in _nrt_python.c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def _environment(rebuild: Callable[..., Any], module: str, *details: Any) -> Any:
    """A function's environment holds its module's globals, which only object mode reads."""
    return rebuild("numba" if module in _COMPILER_MODULES else module, *details)


@contextlib.contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def vector_type(name: str, vector: ir.VectorType, operators: dict[Any, str]) -> Any:
    """A Numba type whose values are LLVM vectors. `operators` names the instruction for each."""
    kind = type(name, (numba.types.Type,), {"__module__": __name__})
    # The cache pickles types, and pickle finds a class by its name in its module.
    globals()[name] = kind
    instance = kind(name)

    @register_model(kind)
    class Model(models.PrimitiveModel):
        def __init__(self, manager: Any, numba_type: Any) -> None:
            super().__init__(manager, numba_type, vector)

    for operation, instruction in operators.items():
        type_callable(operation)(lambda _: lambda a, b: instance if a == b == instance else None)
        lower_builtin(operation, kind, kind)(
            emit(lambda call, name=instruction: getattr(call.builder, name)(*call.args))
        )
    return instance


@dataclass(frozen=True)
class Call:
    """One call of an intrinsic, while its code is being written. `args` are LLVM values."""

    context: Any
    builder: ir.IRBuilder
    signature: Any
    args: tuple[ir.Value, ...]

    def address(self, argument: int, *index: Any, of: ir.Type | None = None) -> ir.Value:
        """A pointer to `args[argument][index]`, unchecked, at which lies a value of type `of`.

        Indices that are left out at the end are zero.
        """
        kind = self.signature.args[argument]
        array = self.context.make_array(kind)(self.context, self.builder, self.args[argument])
        indices = [*index, *[0] * (kind.ndim - len(index))]
        indices = [cgutils.intp_t(i) if isinstance(i, int) else i for i in indices]
        pointer = cgutils.get_item_pointer(self.context, self.builder, kind, array, indices)
        return pointer if of is None else self.builder.bitcast(pointer, of.as_pointer())

    def builtin(self, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
        """Call one of LLVM's own functions."""
        kind = ir.FunctionType(result, [value.type for value in args])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, args)

    def members(self, argument: int) -> list[ir.Value]:
        """The members of an argument that is a tuple."""
        return cgutils.unpack_tuple(self.builder, self.args[argument])

    def result_tuple(self, members: list[ir.Value]) -> ir.Value:
        """The result of an intrinsic that returns a tuple."""
        return self.context.make_tuple(self.builder, self.signature.return_type, members)


def emit(write: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function of one `Call` into the code generator that `intrinsic` expects."""
    return lambda context, builder, signature, args: write(Call(context, builder, signature, args))
