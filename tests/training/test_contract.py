"""The promises that every model keeps. Each run file in contract/ is one case."""

import os
import random
import shutil
import signal
import time
from pathlib import Path

import h5py
import pytest
from support import assert_same_model, finish, kill, metrics, run, start, wait_for

import aiparse_hpc
from aiparse_hpc.neural.settings import NeuralSettings
from aiparse_hpc.training.checkpoint import FORMAT_VERSION
from aiparse_hpc.training.runfile import flatten, load_settings
from aiparse_hpc.training.table import MODELS, recipe_for

CASES = Path(__file__).parents[1] / "contract"
OFTEN = "checkpoint.every=0"


class Case:
    def __init__(self, run_file):
        self.run_file = run_file
        self.settings = load_settings(run_file)
        # Only the neural models' sums depend on the number of ranks.
        self.is_exact = not isinstance(self.settings, NeuralSettings)
        self.reference = run_file.with_suffix("")
        self.train(self.reference, quiet=True)

    def command(self, folder, *overrides):
        return "aiparse-train", self.run_file, f"output={folder}", *overrides

    def train(self, folder, *overrides, **options):
        return aiparse_hpc.train(self.run_file, [f"output={folder}", *overrides], **options)

    def stop_early(self, folder, steps):
        """A run that is out of time takes one step and stops."""
        for _ in range(steps):
            with pytest.raises(aiparse_hpc.Stopped):
                self.train(folder, "walltime=0.001")


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(path.name, id=path.stem, marks=pytest.mark.xdist_group(path.stem))
        for path in sorted(CASES.glob("*.yaml"))
    ],
)
def case(request, cases):
    return Case(cases / request.param)


def test_every_model_has_a_case(cases):
    assert {load_settings(path).model for path in cases.glob("*.yaml")} == set(MODELS)


def test_the_run_folder_explains_itself(case):
    assert metrics(case.reference)["status"] == "finished"
    header = (case.reference / "history.csv").read_text().splitlines()[0]
    assert header.startswith("stage,step,objective,evaluations,seconds")
    assert "finished" in (case.reference / "train.log").read_text()
    for name in ("model.h5", "checkpoint.h5"):
        with h5py.File(case.reference / name) as file:
            assert file.attrs["format_version"] == FORMAT_VERSION
            assert case.settings.model in file["model"]
            assert file["history/objective"].fletcher32


def test_three_ranks_give_the_same_model(case, tmp_path):
    result = run(*case.command(tmp_path), ranks=3)
    assert_same_model(tmp_path, case.reference, case.is_exact)
    assert result.stdout.count("finished in") == 1


def test_more_ranks_than_sentences(case, tmp_path):
    case.train(tmp_path / "one", "data.limit=2")
    run(*case.command(tmp_path / "three", "data.limit=2"), ranks=3)
    assert_same_model(tmp_path / "three", tmp_path / "one", case.is_exact)


def test_kills_lose_nothing(case, tmp_path):
    chance = random.Random(case.run_file.name)
    checkpoint = tmp_path / "checkpoint.h5"

    def version():
        return checkpoint.stat().st_mtime_ns if os.access(checkpoint, os.F_OK) else None

    def has_moved_on(before):
        try:
            return version() not in (before, None)
        except FileNotFoundError:  # Between the two renames.
            return False

    for ranks, mid_write in ((2, False), (None, True)):
        before = version()
        process = start(*case.command(tmp_path, OFTEN), ranks=ranks)
        assert wait_for(lambda: has_moved_on(before), process), finish(process)  # noqa: B023
        if mid_write:
            wait_for(lambda: any(tmp_path.glob(".checkpoint.h5.*.partial")), process)
        else:
            time.sleep(chance.uniform(0, 0.03))
        kill(process)
        if metrics(tmp_path)["status"] == "finished":
            break
    run(*case.command(tmp_path), ranks=2)
    assert_same_model(tmp_path, case.reference, case.is_exact)
    assert "resuming" in (tmp_path / "train.log").read_text()
    assert not list(tmp_path.glob(".*"))


def stop_by_signal(case, folder, number, ranks=None):
    process = start(*case.command(folder, OFTEN), ranks=ranks)
    assert "aiparse_hpc" in next(line for line in process.stdout if " on " in line)
    process.send_signal(number)
    result = finish(process)
    assert result.returncode == 75, result
    assert metrics(folder)["status"] == "stopped"
    assert metrics(folder)["reason"] == number.name
    assert result.stderr.count("stopped by") == 1
    assert number.name in (folder / "train.log").read_text()


def test_signals_checkpoint_and_exit_75(case, tmp_path):
    stop_by_signal(case, tmp_path, signal.SIGUSR1, ranks=2)
    # The loop that hears them is the same for all models, so one of each kind will do.
    if case.run_file.stem in ("latent-crf", "sparse-perceptron", "dep2label"):
        stop_by_signal(case, tmp_path, signal.SIGTERM)
        stop_by_signal(case, tmp_path, signal.SIGINT)
        run(*case.command(tmp_path, "walltime=0.001"), status=75)
    case.train(tmp_path)
    assert_same_model(tmp_path, case.reference, case.is_exact)


def test_stopping_after_every_step_gives_the_same_model(case, tmp_path):
    case.stop_early(tmp_path, steps=1)
    assert metrics(tmp_path)["reason"] == "walltime"
    for _ in range(40):
        try:
            case.train(tmp_path, "walltime=0.001")
        except aiparse_hpc.Stopped:
            assert aiparse_hpc.load(tmp_path).stages
        else:
            break
    case.train(tmp_path)
    assert_same_model(tmp_path, case.reference)


def test_a_damaged_checkpoint_falls_back(case, tmp_path):
    case.stop_early(tmp_path, steps=2)
    image = bytearray((tmp_path / "checkpoint.h5").read_bytes())
    image[len(image) // 4 :: 97] = bytes(len(image[len(image) // 4 :: 97]))
    (tmp_path / "checkpoint.h5").write_bytes(image)
    with h5py.File(tmp_path / "checkpoint.previous.h5") as held_open:
        case.train(tmp_path, OFTEN)
        assert len(held_open["history/step"][:]) <= 1
    assert "going back to checkpoint.previous.h5" in (tmp_path / "train.log").read_text()
    assert_same_model(tmp_path, case.reference)


def test_a_finished_run_is_kept(case, tmp_path):
    folder = shutil.copytree(case.reference, tmp_path / "run")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    case.train(folder)
    with pytest.raises(aiparse_hpc.InputError, match="seed was 1, and is now 2"):
        case.train(folder, "seed=2")
    with pytest.raises(aiparse_hpc.InputError, match=r"data\.train was .* and is now 7 sentences"):
        case.train(folder, "data.limit=7")
    assert before == {path.name: path.read_bytes() for path in folder.iterdir()}
    assert case.train(folder, "data.limit=7", overwrite=True).settings["data"]["limit"] == 7


def test_a_raised_limit_continues(case, tmp_path):
    settings = flatten(case.settings.model_dump())
    limits = recipe_for(case.settings).stages()[-1].limits
    assert limits
    case.train(tmp_path, *(f"{key}={max(1, settings[key] // 2)}" for key in limits))
    case.train(tmp_path)
    assert "is raised to" in (tmp_path / "train.log").read_text()
    ours, theirs = aiparse_hpc.load(tmp_path), aiparse_hpc.load(case.reference)
    assert [row["objective"] for row in ours.history] == [
        row["objective"] for row in theirs.history
    ]
    for name, array in theirs.arrays.items():
        assert ours[name].tolist() == array.tolist(), name


def test_predict_is_the_same_on_any_number_of_ranks(case, sample, tmp_path):
    source = case.settings.data.train[0]
    if source.suffix == ".mrg":
        source = sample / "synthetic.eng"
    model = aiparse_hpc.load(case.reference)
    text = source.read_text()
    copies = 1 + 2 * model.predictor.block_characters // len(text)
    (tmp_path / source.name).write_text(text * copies)
    model.predict_file(source, tmp_path / "one")
    run("aiparse", "predict", case.reference, source.name, "-o", "two", ranks=2, cwd=tmp_path)
    assert (tmp_path / "two").read_text() == (tmp_path / "one").read_text() * copies
