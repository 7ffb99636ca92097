"""A real one-node Slurm, in network and host-name namespaces of its own: loopback is all it has."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support import TIMEOUT, run

PACKAGES = "slurmctld slurmd slurm-client munge slurm-wlm-torque iproute2"
_PROGRAMS = ("slurmctld", "slurmd", "sbatch", "qsub", "munged", "ip", "unshare", "nsenter")
_ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL")
_CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
SlurmdUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
MinJobAge=3600
SlurmdParameters=config_overrides
ReturnToService=2
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=64 RealMemory=4000000
PartitionName=batch Nodes=localhost Default=YES MaxTime=INFINITE State=UP
"""
# Slurm's address look-ups fail unless there is an address besides 127.0.0.1.
_NETWORK = (
    "hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo"
    " && echo ready && exec cat"
)


def obstacle():
    """Why Slurm cannot start here, or None."""
    if absent := [name for name in _PROGRAMS if not shutil.which(name)]:
        return f"Slurm is not installed ({absent[0]} is missing): apt-get install {PACKAGES}"
    if os.geteuid() or subprocess.run(["unshare", "--net", "--uts", "true"]).returncode:
        return "starting Slurm needs root, and the right to make a network namespace"
    return None


class Slurm:
    def __init__(self, folder, namespace):
        self.folder = folder
        self.enter = ("nsenter", f"--target={namespace}", "--net", "--uts")
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}

    def run(self, *command, env=None, **options):
        return run(*self.enter, *command, env=self.environment | (env or {}), **options).stdout

    def submit(self, *command, **options):
        """The job id that sbatch or qsub prints."""
        return self.run(*command, **options).split()[-1]

    def jobs(self):
        """The state and the number of requeues of every job, by id."""
        lines = self.run("squeue", "-hr", "--states=all", "-O", "JobArrayID,State,RestartCnt")
        rows = map(str.split, lines.splitlines())
        return {job: (state, int(restarts)) for job, state, restarts in rows}

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert time.monotonic() < deadline, self.jobs()
            time.sleep(0.1)

    def drain(self):
        """Wait for all jobs. A requeued one would otherwise be held for two minutes."""

        released = set()

        def is_empty():
            jobs = self.jobs()
            for job, (state, restarts) in jobs.items():
                if state == "PENDING" and restarts and (job, restarts) not in released:
                    # Not at once: a job cannot start within the second in which it was revoked.
                    self.run("scontrol", "update", f"job={job}", "starttime=now+1")
                    released.add((job, restarts))
            return all(state in _ENDED for state, _ in jobs.values())

        self.wait_until(is_empty)
        return self.jobs()


@contextlib.contextmanager
def started():
    with contextlib.ExitStack() as stack:
        # Not pytest's folder: a socket's path is limited to about 100 characters.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "slurm.conf").write_text(_CONFIGURATION.format(folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))

        def daemon(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.terminate)
            return process

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = daemon("unshare", "--net", "--uts", "sh", "-c", _NETWORK, **pipes)
        assert holder.stdout.readline() == b"ready\n"
        slurm = Slurm(folder, holder.pid)
        log = stack.enter_context((folder / "log").open("w"))
        options = {"env": os.environ | slurm.environment, "stdout": log, "stderr": log}
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        socket = folder / "munge.socket"
        daemons = [daemon(*slurm.enter, "munged", "-Ff", f"--socket={socket}", *files, **options)]

        def when_all_live(condition):
            assert all(d.poll() is None for d in daemons), (folder / "log").read_text()
            return condition()

        slurm.wait_until(lambda: when_all_live(socket.exists))
        daemons += [daemon(*slurm.enter, name, "-D", **options) for name in ("slurmctld", "slurmd")]
        slurm.wait_until(lambda: when_all_live(lambda: "idle" in slurm.run("sinfo", status=None)))
        try:
            yield slurm
        finally:
            slurm.run("scancel", "--partition=batch")
            slurm.drain()
