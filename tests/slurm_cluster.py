"""A real Slurm on two hosts."""

import contextlib
import secrets

import cluster_hosts
from cluster_hosts import HOSTS, Cluster

_ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED")
_INSTALL = """
mkdir -p /etc/slurm /var/spool/slurm/state /run/munge
cat > /etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=/var/spool/slurm/state
SlurmdSpoolDir=/var/spool/slurm/node
SlurmctldLogFile=/run/slurmctld.log
SlurmdLogFile=/run/slurmd.log
TmpFS=/var/tmp
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
# A requeued job is held for as long as a credential lasts, by default two minutes.
AuthInfo=cred_expire=5
MpiDefault=none
MinJobAge=3600
SlurmdParameters=config_overrides
ReturnToService=2
MailProg=/bin/true
NodeName=head,far CPUs=64 RealMemory=4000000
PartitionName=batch Nodes=ALL Default=YES PriorityTier=1 GraceTime=300
PartitionName=urgent Nodes=ALL PriorityTier=2
END
echo CgroupPlugin=cgroup/v1 > /etc/slurm/cgroup.conf
(umask 077; echo {key} > /run/munge/key)
munged --force --key-file=/run/munge/key --log-file=/run/munge/log --seed-file=/run/munge/seed
[ $(hostname) = far ] || slurmctld
slurmd
"""


def obstacle():
    return cluster_hosts.obstacle("slurmctld", "slurmd", "sbatch", "munged")


class Slurm(Cluster):
    name, hold, release = "slurm", "--hold", ("scontrol", "release")
    submit_to_both_nodes = ("sbatch", "--nodes=2", "--ntasks=2", "--output=job.o%j")

    def submit(self, *arguments, **options):
        return self.run("sbatch", "--parsable", *arguments, **options).strip()

    def jobs(self):
        """The state and the number of requeues of every job, by id."""
        lines = self.run("squeue", "-hr", "--states=all", "-O", "JobArrayID,State,RestartCnt")
        rows = map(str.split, lines.splitlines())
        return {job: (state, int(restarts)) for job, state, restarts in rows}

    def queued(self):
        return [job for job, (state, _) in self.jobs().items() if state not in _ENDED]

    def drain(self):
        self.wait_until(lambda: not self.queued())
        return self.jobs()

    def requeue(self, job):
        self.run("scontrol", "requeue", job)

    def close(self, host):
        self.run("scontrol", "update", f"node={host}", "state=drain", "reason=test")


@contextlib.contextmanager
def started():
    with Slurm() as slurm:
        slurm.boot()
        script = _INSTALL.format(key=secrets.token_hex(64))
        for host in HOSTS:
            slurm.administer(script, host)
        slurm.wait_until(
            lambda: slurm.run("sinfo", "-hNp", "batch", status=None).count("idle") == 2
        )
        yield slurm
