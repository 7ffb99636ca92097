"""Getting ready for a job: fetching its encoder, and compiling its kernels on the sample."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from aiparse_hpc.api import train
from aiparse_hpc.interfaces.settings import RunSettings
from aiparse_hpc.neural.encoders.hub import fetch_encoder
from aiparse_hpc.sample.corpus import sample_files
from aiparse_hpc.training.runfile import flatten, load_settings
from aiparse_hpc.training.table import MODELS, recipe_for

_SENTENCES = 80
_STEPS = 2
# These name data that the sample does not replace.
_CLEARED = {"init": None, "teacher": None, "classes.use": None}
# One layer of a pretrained encoder calls for the same kernels as all of them.
_SMALLEST = {"encoder.kept": 0.001, "encoder.frozen": 0, "epochs": 1}


def settings_to_compile(run_file: str | None, overrides: Sequence[str]) -> list[RunSettings]:
    """The run that is named, or else each model's defaults."""
    choices = [overrides] if run_file or overrides else [[f"model={name}"] for name in MODELS]
    return [
        load_settings(run_file, [*choice, "data.train=sample", "data.weights=null"])
        for choice in choices
    ]


def download_encoder(settings: RunSettings) -> Path | None:
    """Compute nodes are often offline. A run that goes on from `init` has its encoder there."""
    run = flatten(settings.model_dump())
    if not run.get("encoder.name") or run.get("init"):
        return None
    return fetch_encoder(run["encoder.name"], run.get("encoder.revision"))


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
        if run.get("init") and run.get("encoder.name"):
            run["encoder.name"] = None
        changes = _CLEARED | (_SMALLEST if run.get("encoder.name") else {})
        run |= {key: value for key, value in changes.items() if key in run}
        run |= {"data.limit": _SENTENCES, "output": folder / "run", "walltime": None}
        train(run, quiet=True).predict_file(folder / recipe.sample[-1], folder / "predicted")
