"""What an earlier release stored still opens, predicts and resumes."""

import difflib
import json
import tarfile
from pathlib import Path

import pytest
from stored_runs import STORED, predictions

import aiparse_hpc
from aiparse_hpc.training.checkpoint import FORMAT_VERSION
from aiparse_hpc.training.runfile import flatten, load_settings
from aiparse_hpc.training.table import recipe_for


def runs_of(version):
    with tarfile.open(STORED / f"format-{version}.tar.xz") as archive:
        return [Path(name).parent.name for name in archive.getnames() if name.endswith(".h5")]


def unpacked(version, name, folder):
    """The run's checkpoint, and its settings as they would be in this folder."""
    with tarfile.open(STORED / f"format-{version}.tar.xz") as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    model = aiparse_hpc.load(folder / "runs" / name / "checkpoint.h5")
    stored_in = str(Path(model.settings["output"]).parents[1])
    return model, json.loads(json.dumps(model.settings).replace(stored_in, str(folder)))


@pytest.mark.parametrize(
    ("version", "name"), [(v, name) for v in range(1, FORMAT_VERSION + 1) for name in runs_of(v)]
)
def test_a_stored_run_predicts_as_before_and_goes_on(version, name, tmp_path):
    (model, run), folder = unpacked(version, name, tmp_path), tmp_path / "runs" / name
    before, now = (folder / "predicted.json").read_text(), predictions(model, tmp_path)
    # Another kind of CPU may round a close choice differently.
    assert difflib.SequenceMatcher(None, before.split(), now.split(), False).ratio() > 0.95

    settings = load_settings(run)
    limits = recipe_for(settings).stages()[-1].limits
    raised = [f"{key}={flatten(run)[key] + 1}" for key in limits]
    further = aiparse_hpc.train(run, raised, quiet=True)
    assert "resuming" in (folder / "train.log").read_text()
    assert further.history[: len(model.history) - 1] == model.history[:-1]


def test_a_fine_tuning_run_keeps_the_defaults_under_which_it_began(tmp_path):
    _, run = unpacked(3, "biaffine", tmp_path)
    earlier = {"encoder.pooling": "first", "encoder.least_epochs": 4, "dropout.masking": 0}
    earlier |= {"network.distances": False, "network.valency": 0}
    for section, key in (name.split(".") for name in earlier):
        del run[section][key]
    further = aiparse_hpc.train(run, ["epochs=3"], quiet=True)
    assert earlier.items() <= flatten(further.settings).items()
    assert len(further.history.stage("biaffine")) == 3
