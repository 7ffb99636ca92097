"""Checks of what a job depends on: the MPI library, its launcher, BLAS and the kernel cache."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from aiparse_hpc import __version__
from aiparse_hpc.cluster import variables
from aiparse_hpc.compiled.cache import cache_root
from aiparse_hpc.errors import InputError
from aiparse_hpc.parallel.allocation import check_placement, granted_slots

_TIMEOUT = 120
_PROBE = """
import json
from aiparse_hpc import AiparseError
from aiparse_hpc.parallel.current import current_world
try:
    hosts = current_world().hosts()
except AiparseError:
    hosts = {"": 1}
print(f"<world {json.dumps(hosts)}>")
"""
_FAMILIES = {
    "Open MPI": re.compile(r"Open MPI|OpenRTE|open-mpi"),
    "MPICH": re.compile(r"MPICH|HYDRA|Intel\(R\) MPI|MVAPICH"),
}
_SRUN_PLUGINS = {"Open MPI": "pmix", "MPICH": "pmi2"}


@dataclass(frozen=True)
class Finding:
    """`advice` explains what is amiss. Where ranks cannot start, it is a `fault`."""

    subject: str
    found: str
    advice: str = ""
    fault: bool = False


def examine() -> list[Finding]:
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "h5py", "mpi4py"))
    schedulers = [path for name in ("sbatch", "qsub") if (path := shutil.which(name))]
    return [
        Finding("aiparse_hpc", f"{__version__} in {Path(__file__).parents[1]}"),
        Finding("Python", f"{platform.python_version()} with {packages}"),
        *_mpi(),
        Finding("scheduler", ", ".join(schedulers) or "none"),
        _blas(),
        _cache(),
    ]


def _output(command: Sequence[str], environment: dict[str, str] | None = None) -> tuple[bool, str]:
    """Whether a command succeeds, and what it prints. A broken MPI may abort or hang."""
    try:
        process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as error:
        return False, str(error.strerror)
    try:
        text = process.communicate(timeout=_TIMEOUT)[0]
    except subprocess.TimeoutExpired:
        process.terminate()  # Unlike KILL, this lets a launcher end its ranks.
        return False, f"no answer within {_TIMEOUT} s"
    return process.returncode == 0, text.strip()


def _first_line(text: str) -> str:
    return next((" ".join(line.split()) for line in text.splitlines() if line.strip("- ")), "")


def _family(text: str) -> str:
    return next((name for name, sign in _FAMILIES.items() if sign.search(text)), "")


def _mpi() -> list[Finding]:
    loads, about = _output([sys.executable, "-m", "mpi4py", "--mpi-lib-version"])
    if not loads:
        advice = (
            "Only one process can train. Load your site's MPI module or, on a laptop, "
            "run: pip install 'aiparse_hpc[mpich]'"
        )
        return [Finding("MPI library", "none loads", advice)]
    path = os.path.normpath(_output([sys.executable, "-m", "mpi4py", "--mpi-library"])[1])
    library = _family(about)
    findings = [Finding("MPI library", f"{_first_line(about).partition(',')[0]} in {path}")]
    is_wheel = Path(path).is_relative_to(sys.prefix)
    launcher = variables.launcher()
    findings.append(_launcher("job launcher", launcher, library, is_wheel))
    typed = shutil.which("mpirun")
    if typed and not variables.words(variables.LAUNCHER) and typed != shutil.which(launcher[0]):
        findings.append(_launcher("mpirun on PATH", ["mpirun"], library, is_wheel))
    return findings


def _launcher(subject: str, words: list[str], library: str, is_wheel: bool) -> Finding:
    if not (path := shutil.which(words[0])):
        advice = f"Load your site's MPI module, or set {variables.LAUNCHER}."
        return Finding(subject, f"{words[0]} is not found", advice, fault=True)
    family, is_srun = _family(_output([path, "--version"])[1]), Path(path).name == "srun"
    found = shlex.join([path, *words[1:]]) + (f" ({family})" if family else "")
    if is_srun and "SLURM_JOB_ID" not in os.environ:
        return Finding(subject, found, "Not tried, as srun would queue. Run this inside a job.")
    # Launchers fill one node before the next, so it takes all the ranks to reach all the nodes.
    slots = granted_slots()
    ranks = sum(slots) if len(slots) > 1 else 2
    probe = [sys.executable, "-c", _PROBE]
    works, text = _output(*variables.launch([path, *words[1:]], ranks, probe))
    worlds = list(map(json.loads, re.findall(r"<world (\{.*?\})>", text)))
    sizes = [sum(hosts.values()) for hosts in worlds]
    if works and sizes == [ranks] * ranks:
        found += f", whose {ranks} test ranks found each other on {', '.join(worlds[0])}"
        try:
            check_placement(worlds[0])
        except InputError as error:
            return Finding(subject, found, str(error), fault=True)
        return Finding(subject, found)
    apart = 1 in sizes
    advice = "Each copy believes it is rank 0 of 1." if apart else f"It says: {_first_line(text)}"
    if is_srun and library:
        advice += f"\n{library} needs srun --mpi={_SRUN_PLUGINS[library]}."
    elif apart or (family and library and family != library):
        advice += (
            f"\nThis is a mismatch: the launcher belongs to {family or 'another MPI'}, but the "
            f"library is {library or 'not its own'}. "
        )
        advice += (
            "An MPI wheel in this environment shadows the site's library. On a cluster, uninstall "
            f"the wheel or set MPI4PY_LIBMPI; elsewhere use {Path(sys.executable).parent}/mpirun."
            if is_wheel
            else "Load one MPI module only, and use its own mpirun."
        )
    found += f", which cannot start {ranks} ranks together"
    return Finding(subject, found, advice, fault=True)


def _blas() -> Finding:
    import numpy  # noqa: F401  Loads the library.
    from threadpoolctl import threadpool_info

    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    if not pools:
        return Finding("BLAS", "the system's own, or none")
    name, threads = f"{pools[0]['internal_api']} {pools[0]['version']}", pools[0]["num_threads"]
    target = f" for {kernels}" if (kernels := pools[0].get("architecture")) else ""
    advice = "Ranks that fill the cores are fastest with 1; unset OMP_NUM_THREADS and its like."
    return Finding("BLAS", f"{name}{target}, threads per rank: {threads}", advice * (threads > 1))


def _cache() -> Finding:
    from llvmlite.binding import get_host_cpu_name

    folder = cache_root()
    sizes = [path.stat().st_size for path in folder.rglob("*.nbc")]
    found = f"{folder}, {len(sizes)} kernels, {sum(sizes) / 1e6:.0f} MB"
    advice = (
        "The home folder cannot be written, so each node compiles for itself. "
        "Set NUMBA_CACHE_DIR to a folder that the nodes share."
    )
    found += f"; this CPU is {get_host_cpu_name()}"
    return Finding("kernel cache", found, advice * (folder.name != "aiparse_hpc"))
