"""Jobs on a real OpenPBS."""

import shlex
import shutil
from pathlib import Path

import pytest
from cluster_hosts import logs
from scenarios import (
    BRIEF,
    ENDLESS,
    HURRIED,
    ODD,
    OPEN_MPI,
    QUICK,
    TEXT,
    assert_as_on_one_rank,
    intel_mpi,
    log,
    status,
    submit,
    wait_for_steps,
)
from support import metrics


def add_to_site(line):
    with open("pbs/site.sh", "a") as site:
        site.write(f"{line}\n")


def test_both_commands_of_the_log_work_as_typed(pbs):
    for suffix in ("eng", "pos"):
        shutil.copy(f"sample/synthetic.{suffix}", f"data/tb3-pos-wsj.{suffix}")
    # Run 18 in full would take minutes with 32 ranks on a small machine.
    Path("jobs/run18.yaml").rename("jobs/full.yaml")
    Path("jobs/run18.yaml").write_text(
        "extends: full.yaml\n" + "\n".join(setting.replace("=", ": ") for setting in BRIEF)
    )
    pbs.run("qsub", "pbs/run-tb3-18.job")
    pbs.drain()
    assert [job["Exit_status"] for job in pbs.jobs().values()] == [0], logs()
    assert metrics("runs/run18")["hosts"] == {"head": 32}
    assert_as_on_one_rank("runs/run18", [], "run18.yaml")
    said = pbs.run("mpirun", "-np", "2", "aiparse-train", "run18.yaml")
    assert f"run file: {Path.cwd()}/jobs/run18.yaml" in said and "already finished" in said


def test_every_shipped_script_gets_its_cores(pbs):
    for script in Path("pbs").glob("*.job"):
        pbs.run("qsub", "-h", script)
    cores = {job["Job_Name"]: job["Resource_List"]["ncpus"] for job in pbs.jobs().values()}
    assert sorted(cores.values()) == [8] + [32] * 5 + [64] * 5


def test_open_mpi_reaches_both_nodes_with_the_submitters_variables(pbs):
    cache = pbs.home / ".cache" / ".." / ".cache"
    Path("mine.yaml").write_text("output: $SCRATCH/run")
    variables = OPEN_MPI | {"NUMBA_CACHE_DIR": cache, "SCRATCH": Path.cwd(), "AIPARSE_RANKS": "3"}
    submit(pbs, "mine.yaml", *QUICK, "--ranks", "4", "--nodes", "2", "--wait", env=variables)
    assert metrics("run")["hosts"] == {"head": 2, "far": 1}
    assert f"NUMBA_CACHE_DIR={cache}" in logs()


def test_doctor_tries_both_nodes_and_finds_one_thread_a_rank(pbs):
    add_to_site(shlex.join(["export", *(f"{name}={value}" for name, value in OPEN_MPI.items())]))
    script = 'cd "$PBS_O_WORKDIR"; PATH=$PBS_O_PATH; . pbs/site.sh; aiparse doctor --no-compile'
    Path("job").write_text(script)
    pbs.run("qsub", "-j", "oe", "-l", "select=2:ncpus=2:mpiprocs=1,place=scatter", "job")
    pbs.drain()
    assert "2 test ranks found each other on head, far" in logs(), logs()
    assert "threads per rank: 1" in logs()


def test_typed_options_beat_the_sites(pbs):
    add_to_site("AIPARSE_SUBMIT_OPTIONS=(-A site -q workq -l walltime=9:00:00 -P site -m n)")
    typed = "--account mine --queue other --time 20m --gpus 2 --option -h --option '-P mine'"
    submit(pbs, *QUICK, *shlex.split(typed), "--continuations", "1")
    for job in pbs.jobs().values():
        assert [job[name] for name in ("Account_Name", "queue", "project", "Mail_Points")] == [
            *("mine", "other", "mine", "n")
        ]
        assert [job["Resource_List"][name] for name in ("walltime", "ngpus")] == ["00:20:00", 2]
    assert len(pbs.jobs()) == 2


def test_a_continuation_carries_the_whole_typed_request(pbs):
    overrides = [*TEXT, "hmm.iterations=1", "crf.iterations=1", "crf.affix_lengths=[1, 2]"]
    given = [*overrides, f"output={ODD}", "walltime=0.001", "--overwrite"]
    add_to_site(f"export AIPARSE_ARGS={shlex.quote(shlex.join(given))}; echo note=$NOTE")
    typed = "-l nodes=head:ppn=1,mem=2gb,walltime=600 -N mine -o out.o -P pro -A lab -q other -m n"
    pbs.run("qsub", *typed.split(), "-v", "NOTE=kept", "pbs/run-tb3-19.job")
    pbs.drain()
    first, *later = [job for job in pbs.jobs().values() if "Exit_status" in job]
    assert [job["Exit_status"] for job in (first, *later)] == [75, 75, 0], Path("out.o").read_text()
    for job in later:
        for name in ("Job_Name", "Output_Path", "project", "Account_Name", "queue", "Mail_Points"):
            assert job[name] == first[name]
        for name in ("select", "ncpus", "mem", "walltime", "place"):
            assert job["Resource_List"][name] == first["Resource_List"][name]
    assert "note=kept" in Path("out.o").read_text()
    assert_as_on_one_rank(ODD, overrides, "run19.yaml")


def test_a_job_says_so_when_nothing_can_continue_it(pbs):
    pbs.close("head")
    submit(pbs, *HURRIED, "output=run", "--continuations", "1", "--wait", status=75)
    assert "Bad UID" in logs()
    assert log("run").count("stopped by walltime") == 2
    assert not pbs.queued()


def test_where_nodes_may_submit_nothing_is_queued_ahead(pbs):
    pbs.close("head")
    pbs.administer("qmgr -c 'set server flatuid=true'")
    sweep = [*HURRIED, "--seeds", "2", "--overwrite", "--option", "-h"]
    submit(pbs, *sweep, command="sweep")
    (array,) = pbs.queued()
    submit(pbs, *QUICK, "data.gold=runs/sweep/run,seed=2/train.labels", "--after", "runs/sweep")
    pbs.run("qrls", array)
    pbs.drain()
    assert [row["status"] for row in status(pbs)] == ["finished"] * 3, logs()
    assert_as_on_one_rank("runs/sweep/run,seed=2", [*HURRIED, "seed=2"])


def test_one_run_of_a_sweep_can_be_cancelled_and_strays_are_cleared(pbs):
    submit(pbs, *QUICK, "--seeds", "2", "--option", "-h", command="sweep")
    pbs.run("aiparse", "cancel", "runs/sweep/run,seed=1")
    assert [row["status"] for row in status(pbs)] == ["not started", "queued"]
    pbs.run("aiparse", "cancel", "runs")
    submit(pbs, *QUICK, "--option", "-h")
    pbs.run("qdel", pbs.queued()[0])
    assert "still has held jobs" in pbs.attempt("aiparse", "status").stderr
    pbs.run("aiparse", "cancel", "runs/hmm")
    assert not pbs.queued()


def test_status_asks_about_many_jobs_in_one_request(pbs):
    def requests():
        return int(pbs.administer("cat /var/spool/pbs/server_logs/* | grep -c 'Type 19 request'"))

    for run in "abcd":
        submit(pbs, *QUICK, f"output=runs/{run}", "--continuations", "0", "--option", "-h")
    deleted, forgotten = pbs.queued()[::2]
    pbs.run("qdel", deleted)
    pbs.run("qdel", "-x", forgotten)
    before = requests()
    assert [row["status"] for row in status(pbs)] == ["not started", "queued"] * 2
    assert requests() - before == 2  # One for the runs, and one for strays of those that ended.


@pytest.mark.parametrize("mpi", ["mpich", "open", "intel"])
def test_a_deleted_job_checkpoints_and_stays_deleted(pbs, mpi):
    variables = intel_mpi(pbs) if mpi == "intel" else OPEN_MPI if mpi == "open" else {}
    submit(pbs, *ENDLESS, "output=run", "--ranks", "2", "--nodes", "2", env=variables)
    pbs.run("qdel", wait_for_steps(pbs, "run"))
    pbs.drain()
    assert (metrics("run")["status"], metrics("run")["hosts"]) == ("stopped", {"head": 1, "far": 1})
    assert "resuming" not in log("run")
