"""Scores, summaries and plots of trained models and their output."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aiparse_hpc.report.evaluation import evaluate
    from aiparse_hpc.report.inspection import compare, inspect
    from aiparse_hpc.report.plots import plot

__all__ = ["compare", "evaluate", "inspect", "plot"]

_HOMES = {
    "compare": "inspection",
    "inspect": "inspection",
    "plot": "plots",
    "evaluate": "evaluation",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `aiparse eval` does not load the training frame.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
