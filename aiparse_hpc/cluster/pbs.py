"""OpenPBS, PBS Pro and Torque.

A job cannot requeue itself, so it submits another. But by default OpenPBS takes no order from a
compute node. There the jobs that continue a run are queued ahead, each to start if the one before
it exits with a status other than 0. When one exits with 0, or a held one is deleted, the server
deletes the rest of the chain, and also every job that depends on any of them.

The server releases a job's dependants once, while the job is exiting. One that is submitted after
that, while the node is still cleaning up, would be held for ever.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from aiparse_hpc.cluster import variables
from aiparse_hpc.cluster.scheduler import (
    EXITING,
    Recorder,
    Request,
    Scheduler,
    ask,
    clock,
    hand_in,
    job_name,
)
from aiparse_hpc.errors import AiparseError
from aiparse_hpc.parallel.allocation import job_id

# The option of qsub that sets each attribute that qstat reports.
_FLAGS = {
    "Job_Name": "-N",
    "Account_Name": "-A",
    "project": "-P",
    "queue": "-q",
    "Output_Path": "-o",
    "Error_Path": "-e",
    "Join_Path": "-j",
    "Keep_Files": "-k",
    "Mail_Points": "-m",
    "Mail_Users": "-M",
    "Priority": "-p",
    "Shell_Path_List": "-S",
}
_NODES_MAY_SUBMIT = re.compile(r"(flatuid|allow_node_submit) = True")
_CONTINUATIONS = 20
# The substates in which a job leaves its node only to be queued again.
_RERUN = ("60", "61", "62", "63")
_FURTHER_ATTRIBUTES = ("group_list", "umask")
_CONTINUATION = variables.exports({variables.CONTINUED: "1"})
_FIRST_COMMAND = re.compile(r"^(?=[^#\n])", re.MULTILINE)


class OpenPbs(Scheduler):
    name, folder, suffix = "pbs", "pbs", ".job"
    program, directive = "qsub", "#PBS"
    _array_flag = "-J"
    # Without -E each job costs a connection, of which a host has 512 a minute for all its users.
    _qstat: Sequence[str] = ("qstat", "-E")

    def options(self, request: Request, tasks: int) -> list[str]:
        resources = [*self._resources(request), f"walltime={clock(request.seconds)}"]
        values = [
            ("-S", "/bin/bash"),
            ("-N", job_name(request.name)),
            *(("-l", resource) for resource in resources),
            ("-A", request.account),
            ("-q", request.queue),
            (self._array_flag, f"1-{tasks}" if tasks > 1 else None),
            ("-j", "oe"),
        ]
        return [*(f"{flag} {value}" for flag, value in values if value), *request.options]

    def _resources(self, request: Request) -> list[str]:
        cores = request.ranks // request.nodes
        chunk = f"ncpus={cores}:mpiprocs={cores}:mem={request.memory}gb"
        gpus = f":ngpus={request.gpus_per_node}" if request.gpus_per_node else ""
        return [f"select={request.nodes}:{chunk}{gpus}", *["place=scatter"] * (request.nodes > 1)]

    def _dependency(self, kind: str, jobs: Sequence[str]) -> list[str]:
        """Nothing can depend on one task of an array, only on all of them."""
        whole = dict.fromkeys(map(_without_task, jobs))
        return ["-W", f"depend={kind}:{':'.join(whole)}"] if jobs else []

    def queue(
        self,
        script: str,
        options: Sequence[str],
        after: Sequence[str],
        continuations: int | None,
        record: Recorder,
    ) -> list[str]:
        if continuations is None:
            is_open = _NODES_MAY_SUBMIT.search(ask("qstat", "-Bf").stdout)
            continuations = 0 if is_open else _CONTINUATIONS
        # The first job is held until it can find the others in the record.
        jobs = [hand_in(self, script, [*options, *self._dependency("afterany", after), "-h"])]
        try:
            if (remaining := self._awaitable(after)) != list(after):
                self.cancel(jobs)
                return self.queue(script, options, remaining, continuations, record)
            marked = _FIRST_COMMAND.sub(_CONTINUATION, script, count=1)
            # By default PBS would send a mail about each job of the chain that it deletes.
            marked = marked.replace("\n", "\n#PBS -m n\n", 1)
            for _ in range(continuations):
                waiting = self._dependency("afternotok", jobs[-1:])
                try:
                    jobs.append(hand_in(self, marked, [*options, *waiting]))
                except AiparseError:
                    break  # Sites limit the jobs that a user may have queued.
            record(jobs)
            # A hold that the user asked for is on them all, but is meant for the first alone.
            released = jobs[1:] if "-h" in options else jobs[:1]
            if released and (answer := ask("qrls", *released)).returncode:
                raise AiparseError(f"qrls failed: {answer.stderr.strip()}")
        except BaseException:
            self.cancel(jobs)
            raise
        return jobs

    def go_on(self, script: Path, after: Sequence[str], record: Recorder) -> None:
        if not (report := _own_report()):
            raise AiparseError("qstat does not say what this job asked for")
        passed = re.findall(r"(?:^|,)(?!PBS_|TMPDIR=)(\w+)=", report.get("Variable_List", ""))
        carried = variables.carried(variables.ARGS, variables.TASK, *passed)
        # qsub reads no directive after the first command, so only the reported request counts.
        text = f"#!/bin/bash\n{variables.exports(carried)}:\n{os.fsdecode(script.read_bytes())}"
        text = text.replace(f"\n{_CONTINUATION}", "\n")
        self.queue(text, _options_for(report), after, None, record)

    def task(self, array: str, number: int) -> str:
        return array.replace("[]", f"[{number}]")

    def states(self, jobs: Iterable[str]) -> dict[str, str]:
        jobs = list(jobs)
        letters = self._state_letters(jobs)
        return self._states({job: letters[_number(job)] for job in jobs if _number(job) in letters})

    def cancel(self, jobs: Sequence[str]) -> str:
        others = self._state_letters(jobs).keys() - map(_number, jobs)
        shared = {_without_task(task) for task in others if task != _without_task(task)}
        targets = {
            job if _number(_without_task(job)) in shared else _without_task(job) for job in jobs
        }
        # Deleting a job may release the next of its chain, so the last goes first. They go one by
        # one, because a list of tasks can crash the server of OpenPBS 23.06.
        ordered = sorted(targets, key=_sequence, reverse=True)
        return "".join(dict.fromkeys(ask("qdel", job).stderr for job in ordered)).strip()

    def time_limit(self) -> str:
        # Only Torque sets the variable.
        return os.getenv("PBS_WALLTIME") or _own_report().get("Resource_List.walltime", "")

    def _state_letters(self, jobs: Iterable[str]) -> dict[str, str]:
        """By number, for those jobs, and all tasks of their arrays, that have not ended."""
        answer = ask(*self._qstat, "-t", *dict.fromkeys(map(_without_task, jobs)))
        if answer.returncode and not re.search("Unknown Job|has finished", answer.stderr):
            raise AiparseError(f"qstat failed: {answer.stderr.strip()}")
        rows = [line.split() for line in answer.stdout.splitlines() if line[:1].isdecimal()]
        return {_number(row[0]): row[-2] for row in rows if row[-2] not in "FXC"}

    def _states(self, letters: dict[str, str]) -> dict[str, str]:
        states = {job: "running" if letters[job] in "RE" else "queued" for job in letters}
        if leaving := [job for job in letters if letters[job] == "E"]:
            reports = ask(*self._qstat, "-f", *leaving).stdout.split("Job Id: ")[1:]
            rerun = {_number(text.split()[0]) for text in reports if _is_rerun(_attributes(text))}
            states |= {job: EXITING for job in leaving if _number(job) not in rerun}
        return states

    def _awaitable(self, jobs: Sequence[str]) -> list[str]:
        """Those of the jobs whose dependants, or whose array's, are yet to be released."""
        states = self._states(self._state_letters(jobs)) if jobs else {}
        staying = {_without_task(job) for job in states if states[job] != EXITING}
        return [job for job in jobs if _number(_without_task(job)) in staying]


class Torque(OpenPbs):
    name = "torque"
    _array_flag = "-t"
    _qstat = ("qstat",)

    def _resources(self, request: Request) -> list[str]:
        gpus = f":gpus={request.gpus_per_node}" if request.gpus_per_node else ""
        nodes = f"nodes={request.nodes}:ppn={request.ranks // request.nodes}{gpus}"
        return [nodes, f"mem={request.nodes * request.memory}gb"]

    def _dependency(self, kind: str, jobs: Sequence[str]) -> list[str]:
        return super()._dependency(kind + "array" * any("[" in job for job in jobs), jobs)


def _without_task(job: str) -> str:
    return re.sub(r"\[\d+\]", "[]", job)


def _number(job: str) -> str:
    """An id without the server's name, which qstat cuts short."""
    return job.partition(".")[0]


def _sequence(job: str) -> int:
    return int(re.split(r"\D", job)[0])


def _attributes(report: str) -> dict[str, str]:
    """qstat goes on with a long value after a line break and a tab."""
    return dict(re.findall(r"^ +(\S+) = (.*)$", report.replace("\n\t", ""), re.MULTILINE))


def _own_report() -> dict[str, str]:
    return _attributes(ask("qstat", "-f", str(job_id())).stdout)


def _is_rerun(report: dict[str, str]) -> bool:
    """Of a job that was listed as exiting, and may since have been queued again."""
    return report.get("substate") in _RERUN or report.get("job_state") in ("Q", "H", "R")


def _options_for(report: dict[str, str]) -> list[str]:
    """The options of qsub that ask again for what qstat reports."""
    attributes = report | {"queue": os.environ.get("PBS_O_QUEUE") or report["queue"]}
    # PBS names a file after the job unless told otherwise, and then only the folder carries.
    named_by_pbs = re.compile(rf"[^/]*\.[oe]{_sequence(str(job_id()))}\b[^/]*$")
    for name in ("Output_Path", "Error_Path"):
        attributes[name] = named_by_pbs.sub("", report.get(name, ""))
    options = [(flag, attributes.get(name)) for name, flag in _FLAGS.items()]
    options += [("-r", "n" if report.get("Rerunable") == "False" else None)]
    options += [("-W", f"{name}={report[name]}") for name in _FURTHER_ATTRIBUTES if name in report]
    resources = {
        name.removeprefix("Resource_List."): value
        for name, value in report.items()
        if name.startswith("Resource_List.")
    }
    # The server derives these, and refuses them beside what they are derived from.
    derived = {"nodect", "neednodes"}
    if select := resources.get("select"):
        derived |= {
            "nodes",
            "ncpus",
            *re.findall(r"(\w+)=", select + report.get("schedselect", "")),
        }
    options += [("-l", f"{name}={resources[name]}") for name in resources if name not in derived]
    return [word for flag, value in options if value for word in (flag, value)]
