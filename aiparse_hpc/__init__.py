"""Train parsers and tag inducers on CPU clusters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aiparse_hpc.errors import AiparseError, InputError, Stopped

if TYPE_CHECKING:
    from aiparse_hpc import report
    from aiparse_hpc.api import Document, Model, evaluate, load, read, train

__version__ = "0.1.0"
__all__ = [
    "AiparseError",
    "Document",
    "InputError",
    "Model",
    "Stopped",
    "evaluate",
    "load",
    "read",
    "report",
    "train",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` loads neither NumPy nor Numba.
    if name == "report":
        return import_module(f"{__name__}.report")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.api"), name)
