"""Jobs on a real Slurm."""

import os
import pty
import shlex
from pathlib import Path

from cluster_hosts import logs
from scenarios import ENDLESS, QUICK, TEXT, intel_mpi, log, submit, wait_for_steps
from support import finish, metrics

import aiparse_hpc

TREES = [f"data.{part}=sample/{part}.conllu" for part in ("train", "dev")]


def test_every_shipped_script_gets_its_cores_and_finishes(slurm):
    jobs = {}
    # Slurm reads the directives of a PBS script too.
    for script in [*Path("slurm").glob("*.sbatch"), Path("pbs/run-tb3-19.job")]:
        parses = script.name.startswith(("kernel", "parser"))
        data = [*TREES, "data.limit=30", "epochs=1"] if parses else TEXT
        data = [*data, "encoder.name=null"] if "encoder" in script.name else data
        overrides = shlex.join([*data, f"output=runs/{script.name}"])
        jobs[script] = slurm.submit(script, env={"AIPARSE_ARGS": overrides, "AIPARSE_RANKS": "1"})
    states = slurm.drain()
    assert len(jobs) == 12
    for script, job in jobs.items():
        assert states[job] == ("COMPLETED", 0), logs()
        assert metrics(f"runs/{script.name}")["status"] == "finished"
        cores = slurm.run("squeue", "-h", "--states=all", "-j", job, "-o", "%C")
        assert int(cores) == {"64": 64, "large": 64, "encoder": 8}.get(
            script.stem.split("-")[-1], 32
        )


def test_the_limit_comes_from_the_scheduler_and_srun_can_launch(slurm):
    variables = {"AIPARSE_ARGS": shlex.join(TEXT), "AIPARSE_LAUNCHER": "srun --mpi=pmi2"}
    elsewhere = Path.cwd().parent
    (elsewhere / "sample").symlink_to(Path("sample").absolute())
    script = Path("slurm/run-tb3-19.sbatch").absolute()
    slurm.submit("-t", "9", "-N", "2", "-n", "2", script, env=variables, cwd=elsewhere)
    slurm.drain()
    assert metrics(elsewhere / "runs/run19")["hosts"] == {"head": 1, "far": 1}
    assert 120 < metrics(elsewhere / "runs/run19")["settings"]["walltime"] < 420


def test_typed_options_beat_the_sites(slurm):
    with open("slurm/site.sh", "a") as site:
        site.write("AIPARSE_SUBMIT_OPTIONS=(--account=site -p batch --time=500 --comment=site)\n")
    submit(slurm, *QUICK, *shlex.split("--account mine --queue urgent --time 20m --option --hold"))
    assert slurm.run("squeue", "-ho", "%a %P %l %k").split() == ["mine", "urgent", "20:00", "site"]


def test_a_job_preempted_with_a_grace_time_is_requeued(slurm):
    submit(slurm, *ENDLESS, "output=run", "--ranks", "2", "--nodes", "2")
    job = wait_for_steps(slurm, "run")
    urgent = slurm.submit("--partition=urgent", "--ntasks=128", "--wrap=true")
    slurm.wait_until(lambda: "resuming hmm" in log("run") or job not in slurm.queued())
    assert slurm.jobs() == {job: ("RUNNING", 1), urgent: ("COMPLETED", 0)}, logs()


def test_a_serial_command_works_in_an_interactive_step(slurm):
    train = shlex.join(["aiparse-train", *QUICK])
    step = "srun --mpi=pmi2 --ntasks=2"
    typed = f"{train} output=serial; {step} --overlap {train} output=both; exit"
    shell = ["bash", "-c", f'[ "$SLURM_PROCID" = 0 ] || exit 0; {typed}']
    ours, theirs = pty.openpty()
    finish(slurm.start(*step.split(), "--pty", *shell, stdin=theirs, stdout=theirs))
    os.close(ours)
    os.close(theirs)
    assert (metrics("serial")["ranks"], metrics("both")["ranks"]) == (1, 2)


def test_ranks_stop_with_a_checkpoint_when_intels_launcher_is_killed(slurm):
    train = shlex.join(["mpirun", "-np", "2", "aiparse-train", *ENDLESS, "output=run"])
    process = slurm.start("sh", "-c", f"{train} & echo $! > launcher", env=intel_mpi(slurm))
    wait_for_steps(slurm, "run")
    slurm.run("kill", Path("launcher").read_text().strip())
    finish(process)  # Its output stays open for as long as any rank lives.
    assert (metrics("run")["status"], metrics("run")["reason"]) == ("stopped", "launcher exit")
    saved = aiparse_hpc.load("run")
    assert len(saved.history) == metrics("run")["stages"]["hmm"]["steps"]
    # Pauses within steps count as work too, so this may exceed the steps.
    assert saved.progress["work_done"] == metrics("run")["work_done"]


def test_under_intel_mpi_a_signal_to_the_script_checkpoints_and_scancel_is_final(slurm):
    submit(slurm, *ENDLESS, "output=run", "--ranks", "2", env=intel_mpi(slurm))
    job = wait_for_steps(slurm, "run")
    assert "intel-mpi" in slurm.run("ps", "-eo", "args", host=next(iter(metrics("run")["hosts"])))
    slurm.run("scancel", "--batch", "--signal=USR1", job)
    slurm.wait_until(lambda: "resuming hmm" in log("run"))
    assert "stopped by SIGUSR1" in log("run")
    slurm.run("scancel", job)
    assert slurm.drain()[job] == ("CANCELLED", 1)
