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


@pytest.mark.parametrize(
    ("version", "name"), [(v, name) for v in range(1, FORMAT_VERSION + 1) for name in runs_of(v)]
)
def test_a_stored_run_predicts_as_before_and_goes_on(version, name, tmp_path):
    with tarfile.open(STORED / f"format-{version}.tar.xz") as archive:
        for member in archive:
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    folder = tmp_path / "runs" / name
    model = aiparse_hpc.load(folder / "checkpoint.h5")
    before, now = (folder / "predicted.json").read_text(), predictions(model, tmp_path)
    # Another kind of CPU may round a close choice differently.
    assert difflib.SequenceMatcher(None, before.split(), now.split(), False).ratio() > 0.95

    stored_in = str(Path(model.settings["output"]).parents[1])
    run = json.loads(json.dumps(model.settings).replace(stored_in, str(tmp_path)))
    settings = load_settings(run)
    limits = recipe_for(settings).stages()[-1].limits
    raised = [f"{key}={flatten(run)[key] + 1}" for key in limits]
    further = aiparse_hpc.train(run, raised, quiet=True)
    assert "resuming" in (folder / "train.log").read_text()
    assert further.history[: len(model.history) - 1] == model.history[:-1]
