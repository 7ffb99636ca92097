"""Compiling a model's kernels ahead of a job, by training it briefly on the sample."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from aiparse_hpc.api import train
from aiparse_hpc.interfaces.settings import RunSettings
from aiparse_hpc.sample.corpus import sample_files
from aiparse_hpc.training.runfile import flatten, load_settings
from aiparse_hpc.training.table import MODELS, recipe_for

_SENTENCES = 80
_STEPS = 2


def settings_to_compile(run_file: str | None, overrides: Sequence[str]) -> list[RunSettings]:
    """The run that is named, or else each model's defaults."""
    choices = [overrides] if run_file or overrides else [[f"model={name}"] for name in MODELS]
    return [
        load_settings(run_file, [*choice, "data.train=sample", "data.weights=null"])
        for choice in choices
    ]


def compile_kernels(settings: RunSettings) -> None:
    """Other settings may call for other kernels, so all are kept but the data and the limits."""
    with tempfile.TemporaryDirectory(prefix="aiparse-doctor-") as scratch:
        folder = Path(scratch)
        for name, text in sample_files().items():
            (folder / name).write_text(text, encoding="utf-8")
        recipe = recipe_for(settings)
        run = flatten(settings.model_dump(mode="json"))
        run = {key: value for key, value in run.items() if not key.startswith("data.")}
        run |= {
            f"data.{key}": folder / name
            for key, name in zip(("train", "dev"), recipe.sample, strict=False)
        }
        plans = recipe.stages()
        run |= {key: _STEPS for plan in plans for key in plan.limits if run.get(key) != 0}
        run |= {"data.limit": _SENTENCES, "output": folder / "run", "walltime": None}
        train(run, quiet=True).predict_file(folder / recipe.sample[-1], folder / "predicted")
