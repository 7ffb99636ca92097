"""Failures that are the frame's business whatever the model: disks, launchers, other jobs."""

import errno
import fcntl
import json
import os
import pty
import random
import resource
import signal
import sys
import time

import h5py
import pytest
from support import assert_same_model, finish, kill, metrics, run, start, wait_for

import aiparse_hpc
from aiparse_hpc import AiparseError, InputError
from aiparse_hpc.training import checkpoint, lease
from aiparse_hpc.training.display import Display


@pytest.fixture
def arguments(sample, tmp_path):
    data = f"data.train={sample / 'synthetic.eng'}"
    return ["model=hmm", data, "hmm.restarts=2", "hmm.iterations=20", f"output={tmp_path / 'run'}"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "run"


def endless(arguments, folder, **options):
    process = start(
        "aiparse-train",
        *arguments,
        "hmm.iterations=9999999",
        "checkpoint.every=0.2",
        stdout=None,
        **options,
    )
    assert wait_for((folder / "checkpoint.h5").exists, process)
    return process


def test_a_second_live_job_is_refused_and_a_dead_one_is_not_in_the_way(arguments, folder):
    first = endless(arguments, folder)
    try:
        errors = run("aiparse-train", *arguments, "--overwrite", ranks=2, status=2).stderr
        assert errors.count(f"in use by a live job (process {first.pid}") == 1
        assert metrics(folder)["status"] == "running"
    finally:
        kill(first)
    assert list(folder.glob(".lease.*"))
    run("aiparse-train", *arguments, "--overwrite")


@pytest.fixture
def no_locks(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.05)
    monkeypatch.setattr(lease, "SILENCE_SECONDS", 2)


def test_the_lease_works_without_locks(tmp_path, no_locks):
    (tmp_path / ".lease.4").write_text(json.dumps({"host": "elsewhere", "pid": 1, "locked": True}))
    holder = lease.Lease(tmp_path)
    with pytest.raises(InputError, match="live job"):
        lease.Lease(tmp_path)
    holder.release()
    assert not list(tmp_path.iterdir())


def test_a_job_taken_for_dead_may_no_longer_write(tmp_path, no_locks, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 1000)
    suspended = lease.Lease(tmp_path)
    successor = lease.Lease(tmp_path)
    with pytest.raises(AiparseError, match="taken over"):
        suspended.check()
    suspended.release()
    successor.check()
    successor.release()


def test_a_full_disk_keeps_the_last_checkpoint(arguments, folder, tmp_path):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    run("aiparse-train", *arguments, f"output={tmp_path / 'whole'}")
    run("aiparse-train", *arguments, "walltime=0.001", status=75)
    before = (folder / "checkpoint.h5").read_bytes()
    result = run("aiparse-train", *arguments, preexec_fn=small_files_only, status=1)
    assert result.stderr.startswith(f"error: cannot write {folder / 'checkpoint.h5'}")
    assert (folder / "checkpoint.h5").read_bytes() == before
    assert metrics(folder)["status"] == "failed"
    assert not list(folder.glob(".*"))
    run("aiparse-train", *arguments)
    assert_same_model(folder, tmp_path / "whole")


@pytest.mark.parametrize(
    ("failure", "ranks"),
    [("ValueError('broken')", "[1]"), ("SystemExit(0)", "[2]"), ("KeyError", "range(3)")],
)
def test_an_exception_on_any_rank_ends_all(arguments, folder, failure, ranks):
    program = f"""
import sys, aiparse_hpc
from aiparse_hpc.models.induction.hmm.stage import Hmm
improve = Hmm.improve
def fail(self):
    if self.world.rank in {ranks} and self.progress > 0.2:
        raise {failure}
    return improve(self)
Hmm.improve = fail
aiparse_hpc.train(None, sys.argv[1:])
"""
    result = run(sys.executable, "-c", program, *arguments, ranks=3, status=None)
    assert result.returncode != 0
    assert result.stderr.count("Traceback") == 1
    assert metrics(folder)["status"] == "failed"


def test_copies_that_each_believe_they_are_rank_0_are_refused(arguments, folder):
    results = [
        run(
            "aiparse-train",
            *arguments,
            env={"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": copy},
            status=2,
        )
        for copy in "01"
    ]
    assert "each believes it is rank 0" in results[0].stderr
    assert "error" not in results[1].stderr
    assert not folder.exists()
    run("aiparse-train", *arguments, env={"SLURM_NTASKS": "32"})


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_the_launcher_leaves_a_checkpoint_that_resumes(arguments, folder, number):
    process = endless(arguments, folder, ranks=2)
    process.send_signal(number)
    finish(process)
    done = len(aiparse_hpc.load(folder).history)
    run("aiparse-train", *arguments, "hmm.iterations=9999999", "walltime=0.001", status=75)
    assert len(aiparse_hpc.load(folder).history) == done + 1


def test_walltime_is_kept(arguments, folder):
    run(
        "aiparse-train",
        *arguments,
        "hmm.iterations=9999999",
        "walltime=00:00:04",
        ranks=2,
        status=75,
    )
    assert (metrics(folder)["status"], metrics(folder)["reason"]) == ("stopped", "walltime")


def test_bad_input_is_reported_once_under_mpi(arguments):
    for mistake in ("hmm.iteration=3", "data.train=absent.eng", "--overwrit"):
        result = run("aiparse-train", *arguments, mistake, ranks=3, status=2)
        assert result.stderr.lower().count("error:") == 1
        assert "Traceback" not in result.stderr


def test_a_slow_first_copy_still_gives_the_reason_under_mpi():
    late = '[ "${PMI_RANK:-$OMPI_COMM_WORLD_RANK}" = 0 ] && sleep 2; exec aiparse-train --overwrit'
    assert "--overwrit" in run("sh", "-c", late, ranks=2, status=2).stderr


def test_damage_anywhere_is_noticed_or_harmless(arguments, folder, tmp_path):
    model = aiparse_hpc.train(None, arguments, quiet=True)
    image, chance, noticed = (folder / "model.h5").read_bytes(), random.Random(0), 0
    for _ in range(200):
        damaged = bytearray(image)
        damaged[chance.randrange(len(image))] ^= 1 << chance.randrange(8)
        (tmp_path / "damaged.h5").write_bytes(damaged)
        try:
            found = aiparse_hpc.load(tmp_path / "damaged.h5")
        except InputError:
            noticed += 1
        else:
            assert (found.settings, found.history) == (model.settings, model.history)
            assert all(
                found[name].tolist() == array.tolist() for name, array in model.arrays.items()
            )
    assert noticed > 100


def test_foreign_short_and_newer_files_are_named(arguments, folder, tmp_path):
    aiparse_hpc.train(None, arguments, quiet=True)
    (tmp_path / "short.h5").write_bytes((folder / "model.h5").read_bytes()[:9000])
    h5py.File(tmp_path / "foreign.h5", "w").close()
    with h5py.File(folder / "model.h5", "r+") as file:
        file.attrs["format_version"] = checkpoint.FORMAT_VERSION + 1
    for name, cause in [
        ("short.h5", "cut short"),
        ("foreign.h5", "not a model"),
        ("run", "upgrade"),
    ]:
        with pytest.raises(InputError, match=cause):
            aiparse_hpc.load(tmp_path / name)


def test_a_model_without_its_checkpoints_is_still_kept(arguments, folder):
    aiparse_hpc.train(None, arguments, quiet=True)
    (folder / "checkpoint.h5").unlink()
    (folder / "notes.txt").write_text("mine")
    before = (folder / "model.h5").read_bytes()
    aiparse_hpc.train(None, arguments, quiet=True)
    for change, cause in [("classes=3", "classes was 45"), ("hmm.iterations=30", "no checkpoint")]:
        with pytest.raises(InputError, match=cause):
            aiparse_hpc.train(None, [*arguments, change], quiet=True)
    assert (folder / "model.h5").read_bytes() == before
    aiparse_hpc.train(None, [*arguments, "classes=3"], overwrite=True, quiet=True)
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_run_never_overwrites_its_input(arguments, folder):
    aiparse_hpc.train(None, arguments, quiet=True)
    with pytest.raises(InputError, match="is an input"):
        aiparse_hpc.train(
            None, [*arguments, f"data.gold={folder}/*.labels"], overwrite=True, quiet=True
        )
    assert (folder / "train.labels").exists()


def test_a_failed_predict_leaves_the_output(arguments, folder, tmp_path):
    model = aiparse_hpc.train(None, arguments, quiet=True)
    (tmp_path / "in").write_bytes(b"a b\n" * 400_000 + b"caf\xe9\n")
    (tmp_path / "out").write_text("old")
    with pytest.raises(InputError, match="in:400001"):
        model.predict_file(tmp_path / "in", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "old"
    with pytest.raises(InputError, match="is an input"):
        model.predict_file(tmp_path / "out", tmp_path / "out")


def test_snapshots_keep_every_step(arguments, folder):
    aiparse_hpc.train(
        None, [*arguments, "hmm.iterations=3", "checkpoint.snapshots=true"], quiet=True
    )
    snapshots = sorted((folder / "snapshots").iterdir())
    assert [len(aiparse_hpc.load(path).history) for path in snapshots] == [1, 2, 3]


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_terminal_gets_a_bar_and_a_log_gets_lines(arguments, folder, ranks):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    result = run("aiparse-train", *arguments, ranks=ranks, stderr=theirs)
    assert b"% |" in os.read(ours, 10_000)
    assert result.stdout.count("left)") == 20
    assert result.stdout == (folder / "train.log").read_text()
    os.close(ours)
    os.close(theirs)


def test_a_long_step_tells_the_log_how_far_it_is(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    with Display(active=True, quiet=False) as display:
        display.begin_stage("biaffine", 0.0)
        for now[0] in range(30, 300, 30):
            display.show_step(now[0] / 1200, None)
    assert [line.split("  ")[1] for line in capsys.readouterr().out.splitlines()] == [
        "biaffine is at 10%, at most 0:18:00 left",
        "biaffine is at 20%, at most 0:16:00 left",
    ]
