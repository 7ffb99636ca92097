"""The decorators for kernels: Numba, with a cache that survives upgrades and many ranks at once.

Use `jit` for a kernel that allocates or returns arrays, `inner` for any other, and `inlined` for a
few operations inside a hot loop. None of them uses `fastmath`, which lets the same source round
differently when it is cached and when it is fresh.
"""

import ast
import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import get_host_cpu_name

from aiparse_hpc.compiled.cache import cache_root
from aiparse_hpc.compiled.numba_internals import (
    ALWAYS_INLINE,
    NO_REFERENCE_COUNTS,
    cached_dispatcher,
)
from aiparse_hpc.compiled.width import vector_width
from aiparse_hpc.locks import exclusive

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
# Only these statements are parsed: whole modules would add to the start-up of every command.
_OWN_IMPORT = re.compile(rb"\n(?:from |import [\w., ]*)aiparse_hpc[^\n(]*(?:\([^)]*\))?")


def jit(function: F) -> F:
    """Compile a function on its first call, or load it from the cache."""
    return _compile_lazily(function)


def inner(function: F) -> F:
    """A kernel that allocates nothing and returns no array.

    It skips reference counting, which otherwise costs two atomic operations per array per call.
    """
    return _compile_lazily(function, **NO_REFERENCE_COUNTS)


def inlined(function: F) -> F:
    """An `inner` kernel that is compiled into each caller, where a call would cost as much."""
    return _compile_lazily(function, **NO_REFERENCE_COUNTS, **ALWAYS_INLINE)


def _compile_lazily(function: F, **options: Any) -> F:
    folder = _cache_folder(function.__code__.co_filename)
    guard = functools.partial(_compile_in_turn, folder / function.__name__)
    options |= {"nogil": True, "error_model": "numpy"}
    return cast(F, cached_dispatcher(function, folder, guard, **options))


def _compile_in_turn(stem: Path, compile_: Callable[[Any], Any], signature: Any) -> Any:
    """Let one process compile while the others sleep; they then load its result."""
    key = hashlib.sha256(f"{signature}{get_host_cpu_name()}".encode()).hexdigest()[:12]
    done = stem.with_suffix(f".{key}.done")
    if done.exists():
        return compile_(signature)
    # Without file locks every rank compiles for itself, which is only slower.
    with exclusive(stem.with_suffix(".lock")):
        if not done.exists():
            compiled = compile_(signature)
            with contextlib.suppress(OSError):
                done.touch()
            return compiled
    return compile_(signature)


@functools.cache
def _cache_folder(source: str) -> Path:
    """A folder named after a module's text and that of all it imports, directly or not.

    Numba alone checks only the kernel's own file, and so misses a change in a function it calls.
    Paths are strings here, since a command follows a thousand imports on its way up.
    """
    sources, pending = set(), [source]
    while pending:
        if (path := pending.pop()) not in sources:
            sources.add(path)
            pending += _read(path)[1]
    width = vector_width() if f"{_PACKAGE}/compiled/simd.py" in sources else None
    digest = hashlib.sha256(f"{numba.__version__} {width}".encode())
    for path in sorted(sources):
        digest.update(_read(path)[0])
    return cache_root() / f"{Path(source).stem}-{digest.hexdigest()[:16]}"


@functools.cache
def _read(source: str) -> tuple[bytes, list[str]]:
    """The hash of a module's text, and the files of this package that it imports."""
    text, names = Path(source).read_bytes(), []
    for node in ast.parse(b"".join(_OWN_IMPORT.findall(b"\n" + text))).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    ours = (name.partition(".")[2] for name in names if name.startswith("aiparse_hpc."))
    paths = (f"{_PACKAGE}/{name.replace('.', '/')}.py" for name in ours)
    return hashlib.sha256(text).digest(), [path for path in paths if os.path.isfile(path)]
