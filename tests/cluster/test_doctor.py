"""`aiparse doctor`, and the kernel cache in the places where clusters put a package."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support import LAUNCHER, run

import aiparse_hpc

OURS = {"AIPARSE_LAUNCHER": shlex.join(LAUNCHER)}
# A kernel that calls one in another file: Numba's own check would miss a change to that one.
CALLEE = "from aiparse_hpc.compiled.jit import jit\n@jit\ndef inner():\n    return {}\n"
CALLER = """\
from aiparse_hpc.callee import inner
from aiparse_hpc.compiled.jit import jit
@jit
def outer():
    return inner()
"""
CALL = "from aiparse_hpc.caller import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


def findings(*arguments, **options):
    listed = json.loads(run("aiparse", "doctor", "--json", *arguments, **options).stdout)
    return {finding["subject"]: finding for finding in listed}


def test_after_doctor_a_job_compiles_nothing(sample, tmp_path):
    variables = OURS | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    found = findings("model=hmm", env=variables)
    assert "2 test ranks found each other" in found["job launcher"]["found"]
    assert "libmpi" in found["MPI library"]["found"]
    assert "threads per rank" in found["BLAS"]["found"]
    assert str(tmp_path) in found["kernel cache"]["found"]
    compiled = set(tmp_path.rglob("*.nbc"))
    assert compiled
    job = ["model=hmm", f"data.train={sample}/synthetic.eng", "hmm.restarts=1", "hmm.iterations=2"]
    run("aiparse-train", *job, ranks=2, cwd=tmp_path, env=variables)
    assert set(tmp_path.rglob("*.nbc")) == compiled


def test_a_launcher_of_another_mpi_is_explained():
    wheel = Path(sys.executable).with_name("mpirun")
    if not (shutil.which("mpirun.openmpi") and wheel.exists()):
        pytest.skip("needs both the mpich wheel and Debian's Open MPI")
    variables = {"AIPARSE_LAUNCHER": str(wheel), "MPI4PY_LIBMPI": "libmpi.so.40"}
    launcher = findings("--no-compile", env=variables, status=1)["job launcher"]
    assert "the launcher belongs to MPICH, but the library is Open MPI" in launcher["advice"]


def test_a_missing_library_or_launcher_is_named():
    assert (
        "[mpich]" in run("aiparse", "doctor", "--no-compile", env={"MPI4PY_LIBMPI": "/no"}).stdout
    )
    absent = run("aiparse", "doctor", "--no-compile", env={"AIPARSE_LAUNCHER": "/no"}, status=1)
    assert "/no is not found" in absent.stdout


@pytest.fixture
def install(tmp_path):
    home = Path(aiparse_hpc.__file__).parent
    skipped = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(home, tmp_path / "site" / home.name, ignore=skipped)
    (package / "callee.py").write_text(CALLEE.format(1))
    (package / "caller.py").write_text(CALLER)
    return package


def call(package, **variables):
    """The kernel's result, and whether it came from the cache."""
    return run(sys.executable, "-Bc", CALL, cwd=package.parent, env=variables).stdout.split()


def test_an_upgrade_never_runs_the_old_cache(install, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert call(install, **cache) == ["1", "0"]
    (install / "callee.py").write_text(CALLEE.format(2))
    assert call(install, **cache) == ["2", "0"]
    assert call(install, **cache) == ["2", "1"]


def test_waiting_for_anothers_compilation_is_not_compute(install, tmp_path):
    """The clock stands still, but for a minute that passes while the kernel's lock is awaited."""
    program = """
import fcntl, time
now = [0]
time.perf_counter = lambda: now[0]
fcntl.flock = lambda *_: now.insert(0, now[0] + 60)
from aiparse_hpc.callee import inner
from aiparse_hpc.parallel.meter import Meter
meter = Meter()
inner()
taken = meter.take()
print(taken["compute_seconds"], taken["waiting_seconds"])
"""
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    booked = run(sys.executable, "-Bc", program, cwd=install.parent, env=cache).stdout
    assert list(map(float, booked.split())) == [0, 60]


def test_neither_the_install_nor_the_home_folder_need_be_writable(install, tmp_path):
    # Root ignores permissions, but no one can make a folder where a file stands.
    (install / "__pycache__").touch()
    (tmp_path / "home").touch()
    before = set(install.rglob("*"))
    variables = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    variables |= {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": ""}
    assert [call(install, **variables) for _ in range(2)] == [["1", "0"], ["1", "1"]]
    assert set(install.rglob("*")) == before
    assert (
        "NUMBA_CACHE_DIR"
        in findings("--no-compile", env=OURS | variables)["kernel cache"]["advice"]
    )
