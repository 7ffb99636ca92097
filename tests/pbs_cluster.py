"""A real OpenPBS on two hosts, with the server's default rules, and a user who is not root."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import cluster_hosts
from cluster_hosts import HOSTS, Cluster

from aiparse_hpc.compiled.cache import cache_root

_TESTS = Path(__file__).parent
_BUILT = _TESTS.parent / "build" / "openpbs"
_SOURCE = "AIPARSE_OPENPBS_SOURCE"
_INSTALL = """
cp -a "{built}" /run/pbs
mkdir -m 1777 /run/postgresql /run/lock
mount -t tmpfs none /lib/systemd  # The installer would leave a service file there.
cat > /etc/pbs.conf <<END
PBS_EXEC=/run/pbs
PBS_HOME=/var/spool/pbs
PBS_SERVER=head
PBS_START_SERVER={is_head}
PBS_START_SCHED={is_head}
PBS_START_COMM={is_head}
PBS_START_MOM=1
PBS_SCP=/bin/false
END
# In place of an ssh server, PBS itself starts a command on another node of the job.
cat > /run/pbs/bin/ssh <<'END'
#!/bin/bash
while getopts o:l:p:xqTn option; do :; done
shift $((OPTIND - 1))
exec /run/pbs/bin/pbs_tmrsh "$1" /bin/sh -c "${{*:2}}"
END
chmod +x /run/pbs/bin/ssh
[ ! -e /usr/bin/ssh ] || mount --bind /run/pbs/bin/ssh /usr/bin/ssh
/run/pbs/libexec/pbs_postinstall || true
echo '$usecp *:/ /' >> /var/spool/pbs/mom_priv/config  # The hosts share their files.
/run/pbs/libexec/pbs_init.d start >/run/pbs.log 2>&1 </dev/null || {{ cat /run/pbs.log; false; }}
"""
# The nodes claim more than they have. A history of jobs lets the tests read how each one ended.
_CONFIGURE = """
qmgr <<END
create resource ngpus type=long,flag=nh
create node far
set node head,far resources_available.ncpus=64,resources_available.mem=64gb
set node head,far resources_available.ngpus=2
create queue other queue_type=execution,enabled=true,started=true
set server job_history_enable=true,scheduler_iteration=5
END
"""


def obstacle():
    if not (_BUILT.is_dir() or os.environ.get(_SOURCE)):
        return f"{_SOURCE} does not name an archive of OpenPBS's source"
    return cluster_hosts.obstacle()


class Pbs(Cluster):
    path = f"/run/pbs/bin:{Cluster.path}"
    name, hold, release = "pbs", "-h", ("qrls",)
    submit_to_both_nodes = ("qsub", "-j", "oe", "-l", "select=2:mpiprocs=1,place=scatter")

    def jobs(self):
        """The attributes of every job and task so far, by id."""
        listed = self.run("qstat", "-xtf", "-F", "json", cwd="/")
        return json.loads(listed, strict=False).get("Jobs", {})

    def queued(self):
        return self.run("qselect", cwd="/").split()

    def drain(self):
        self.wait_until(lambda: not self.queued())

    def requeue(self, job):
        self.administer(f"qrerun {job}")

    def close(self, host):
        self.administer(f"pbsnodes -o {host}")

    def reset(self):
        """Delete all jobs, forget them, and undo what a test may have configured."""
        self.administer("qselect | tac | xargs -r qdel || true")
        self.drain()
        self.administer("qselect -x | xargs -r qdel -x; pbsnodes -r head far")
        self.administer("qmgr -c 'unset server flatuid'")


@contextlib.contextmanager
def started():
    subprocess.run([_TESTS / "build_openpbs.sh", os.getenv(_SOURCE, "/"), _BUILT], check=True)
    with Pbs() as pbs:
        # Not pytest's folder, which only its owner may enter.
        home = Path(pbs.enter_context(tempfile.TemporaryDirectory(prefix="pbs-")))
        shutil.copytree(cache_root(), home / ".cache" / cache_root().name)
        pbs.boot()
        for host in HOSTS:
            pbs.administer(_INSTALL.format(built=_BUILT, is_head=int(host == "head")), host)
        pbs.administer(_CONFIGURE)
        pbs.add_user("linguist", home)
        pbs.wait_until(lambda: pbs.run("pbsnodes", "-a", cwd="/").count("state = free") == 2)
        yield pbs
