"""The `kernel` decorator: Numba with a cache that survives upgrades and many ranks at once."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import get_host_cpu_name

from aiparse_hpc.compiled.cache import cache_root
from aiparse_hpc.locks import exclusive

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from aiparse_hpc\.([\w.]+) import (\w*)", re.MULTILINE)


def kernel(function: F) -> F:
    """Compile a function on its first call, or load it from the cache.

    There is no `fastmath`: it lets the same source round differently when cached and when fresh.
    """
    return _compile_lazily(function)


def inner(function: F) -> F:
    """A kernel that allocates nothing and returns no array.

    It skips reference counting, which otherwise costs two atomic operations per array per call.
    """
    return _compile_lazily(function, _nrt=False)


def inlined(function: F) -> F:
    """An `inner` kernel that is compiled into each caller, where a call would cost as much."""
    return _compile_lazily(function, _nrt=False, forceinline=True)


def _compile_lazily(function: F, **options: Any) -> F:
    folder = _cache_folder(Path(function.__code__.co_filename))
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher = numba.njit(
            function, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
        )
    finally:
        numba.config.CACHE_DIR = users_folder
    if not numba.config.DISABLE_JIT:
        stem = folder / function.__name__
        dispatcher.compile = functools.partial(_compile_in_turn, dispatcher.compile, stem)
    return cast(F, dispatcher)


def _compile_in_turn(compile_: Callable[[Any], Any], stem: Path, signature: Any) -> Any:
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
def _cache_folder(source: Path) -> Path:
    """Named after the module and all it imports, since Numba checks the caller's file alone."""
    sources, pending = set(), [source]
    while pending:
        if (path := pending.pop()) not in sources:
            sources.add(path)
            pending += _read(path)[1]
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(sources):
        digest.update(_read(path)[0])
    return cache_root() / f"{source.stem}-{digest.hexdigest()[:16]}"


@functools.cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    """A module's text, and the files of this package that it imports."""
    text = source.read_bytes()
    imported = []
    for module, name in _IMPORT.findall(text):
        path = _PACKAGE.joinpath(*module.decode().split("."))
        imported += [path.with_suffix(".py"), path / f"{name.decode()}.py"]
    return text, [path for path in imported if path.is_file()]
