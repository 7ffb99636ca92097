"""`--after` on a real OpenPBS, while the awaited job takes its time to leave."""

from pathlib import Path

import pytest
from cluster_hosts import logs
from scenarios import QUICK, status, submit

MOM = "/var/spool/pbs/mom_priv"
END_HOOK = """
import os, time, pbs
while pbs.event().job.id == "{job}" and not os.path.exists("/run/cleaned"):
    time.sleep(0.2)
"""


def submit_after_first(pbs, folder):
    submit(pbs, *QUICK, f"output={folder}", "--after", "first", "--continuations", "0")


def assert_finishes(pbs, folder):
    pbs.wait_until(lambda: status(pbs, folder)[0]["status"] not in ("queued", "running"))
    assert status(pbs, folder)[0]["status"] == "finished", logs()


@pytest.fixture
def slow_to_exit(pbs):
    """A held job that will stay in state E after the server has released its dependants."""
    pbs.close("head")
    submit(pbs, *QUICK, "output=first", "--continuations", "0", "--option", "-h")
    (job,) = pbs.queued()
    Path("hook.py").write_text(END_HOOK.format(job=job))
    pbs.administer(
        "qmgr -c 'create hook slow event=execjob_end,alarm=600'\n"
        f"qmgr -c 'import hook slow application/x-python default -' < '{Path.cwd()}/hook.py'"
    )
    pbs.administer(f"until [ -s {MOM}/hooks/slow.PY ]; do sleep 0.2; done", "far")
    yield job
    pbs.administer("touch /run/cleaned", "far")
    pbs.administer("qmgr -c 'delete hook slow'")


def test_a_job_that_is_exiting_holds_no_other(pbs, slow_to_exit):
    submit_after_first(pbs, "earlier")
    # site.sh is read between the look at the first run and qsub. Substate 53 follows the release.
    Path("pbs/site.sh").write_text(
        f"[[ -n $PBS_JOBID ]] && return; qrls {slow_to_exit}\n"
        f"until qstat -f {slow_to_exit} | grep -q 'substate = 53'; do sleep 0.2; done\n"
    )
    submit_after_first(pbs, "meanwhile")
    assert_finishes(pbs, "earlier")
    assert_finishes(pbs, "meanwhile")
    assert pbs.jobs()[slow_to_exit]["job_state"] == "E"


def test_a_job_that_awaits_a_finished_run_is_not_deleted_with_its_continuations(pbs):
    pbs.close("head")
    script = "#!/bin/sh\ntouch /run/entered; until [ -e /run/leave ]; do sleep 0.2; done"
    pbs.administer(f"echo '{script}' > {MOM}/epilogue; chmod 700 {MOM}/epilogue", "far")
    try:
        submit(pbs, *QUICK, "output=first", "--continuations", "1")
        pbs.administer("until [ -e /run/entered ]; do sleep 0.2; done", "far")
        submit_after_first(pbs, "second")
    finally:
        pbs.administer(f"rm {MOM}/epilogue; touch /run/leave", "far")
    assert_finishes(pbs, "second")
