"""Compiling a model's kernels ahead of a job, by training it briefly on the sample."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aiparse_hpc.api import train
from aiparse_hpc.interfaces.settings import RunSettings
from aiparse_hpc.sample.corpus import sample_files
from aiparse_hpc.training.runfile import flatten, load_settings, setting_keys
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
        data, text_file = _sample_data(settings)
        run = flatten(settings.model_dump(mode="json"))
        run = {key: value for key, value in run.items() if not key.startswith("data.")}
        run |= {f"data.{key}": folder / name for key, name in data.items()}
        plans = recipe_for(settings).stages()
        run |= {key: _STEPS for plan in plans for key in plan.limits if run.get(key) != 0}
        run |= {"data.limit": _SENTENCES, "output": folder / "run", "walltime": None}
        train(run, quiet=True).predict_file(folder / text_file, folder / "predicted")


def _sample_data(settings: RunSettings) -> tuple[dict[str, Any], str]:
    """The files for the `data` section, and one to predict."""
    keys = setting_keys(type(settings))
    if "data.gold" in keys:
        return {"train": "synthetic.eng"}, "synthetic.eng"
    if "data.tags" in keys:
        return {"train": "train.conllu", "dev": "dev.conllu"}, "dev.conllu"
    return {"train": "train.mrg", "dev": "dev.mrg"}, "dev.mrg"
