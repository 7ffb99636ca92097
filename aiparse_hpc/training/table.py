"""The table of models. A folder is imported only when its model is used."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.recipe import Recipe, Trained
from aiparse_hpc.interfaces.settings import RunSettings

if TYPE_CHECKING:
    from aiparse_hpc.interfaces.part import Part
    from aiparse_hpc.interfaces.report import Report

# Each value of `model`, and its folder under `models`, whose recipe.py holds RECIPE.
MODELS = {
    "hmm": "induction",
    "latent-crf": "induction",
    "feature-hmm": "induction",
    "pyp-hmm": "induction",
    "clusters": "induction",
    "tagger": "tagger",
    "kernel-perceptron": "kernel_perceptron",
    "sparse-perceptron": "sparse_perceptron",
    "charniak": "charniak",
    "dep2label": "dep2label",
    "biaffine": "biaffine",
    "spans": "spans",
}
_PACKAGE = "aiparse_hpc.models"


def recipe_class(model: str) -> type[Recipe[Any]]:
    return import_module(f"{_PACKAGE}.{MODELS[model]}.recipe").RECIPE


def recipe_for(settings: RunSettings) -> Recipe[Any]:
    return recipe_class(settings.model)(settings, _Models())


class _Models:
    def part(self, name: str) -> "type[Part[Any]]":
        return import_module(f"{_PACKAGE}.{name}.part").PART

    def recipe(self, settings: Mapping[str, Any]) -> Recipe[Any]:
        return recipe_for(recipe_class(settings["model"]).schema.model_validate(settings))

    def open(self, path: Path, key: str) -> tuple[Recipe[Any], Trained]:
        from aiparse_hpc.training.folder import read_model

        try:
            saved = read_model(path)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
        machine = recipe_class(saved.settings["model"]).machine_keys
        settings = {name: value for name, value in saved.settings.items() if name not in machine}
        return self.recipe(settings), saved.trained


def report_for(model: str) -> "Report":
    from aiparse_hpc.interfaces.report import Report

    module = f"{_PACKAGE}.{MODELS[model]}.report"
    return import_module(module).REPORT if find_spec(module) else Report()
