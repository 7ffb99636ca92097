"""The table of model families.

A family's module has `tables(model, top)`, which says what was learnt, and `PLOTS`, its drawing
functions by name. Each takes a model and a `View`, and raises InputError if it does not apply.
"""

from importlib import import_module
from types import ModuleType

from aiparse_hpc.training.model import Model

FAMILIES = {
    "kernel-perceptron": "kernel_perceptron",
    "sparse-perceptron": "sparse_perceptron",
    "charniak": "charniak",
    "dep2label": "dep2label",
}


def family_of(model: Model) -> ModuleType | None:
    name = "induction" if "classes" in model.settings else FAMILIES.get(model.settings["model"])
    return import_module(f"aiparse_hpc.models.{name}.report") if name else None
