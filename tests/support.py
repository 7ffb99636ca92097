"""Running the commands as a user would, and comparing what they write."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np

BIN = Path(sys.executable).parent
ENVIRONMENT = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
# For another MPI, such as "mpirun.openmpi --oversubscribe".
LAUNCHER = shlex.split(os.environ.get("AIPARSE_TEST_MPIRUN", "mpirun"))
TIMEOUT = 300


def start(*command, ranks=None, cwd=None, env=None, **options):
    launcher = [*LAUNCHER, "-np", ranks] if ranks else []
    return subprocess.Popen(
        [str(word) for word in (*launcher, *command)],
        cwd=cwd,
        env=ENVIRONMENT | (env or {}),
        encoding="utf-8",
        **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        | options,
    )


def finish(process, stdin=None):
    try:
        output, errors = process.communicate(stdin, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        kill(process)
        raise
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def run(*command, status=0, stdin=None, **options):
    """Run a command, on `ranks` ranks if given, and check its exit status unless that is None."""
    result = finish(start(*command, **options), stdin)
    assert status in (None, result.returncode), f"{result.stdout[-2000:]}\n{result.stderr[-4000:]}"
    return result


def descendants(pid):
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    pairs = [tuple(map(int, line.split())) for line in table.splitlines()]
    family = [pid]
    for member in family:
        family += [child for child, parent in pairs if parent == member]
    return family[1:]


def kill(process):
    """SIGKILL a command that a test started, with its ranks."""
    for pid in [*reversed(descendants(process.pid)), process.pid]:
        try:  # noqa: SIM105
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
    process.communicate()


def wait_for(condition, process):
    """Wait until `condition()` holds. Returns False if the process ends first."""
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        if process.poll() is not None:
            return False
        time.sleep(0.001)
    return True


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def model_arrays(folder):
    """Read with h5py alone, and without the seconds, which no two runs share."""
    arrays = {}
    with h5py.File(Path(folder, "model.h5"), "r") as file:
        file.visititems(
            lambda name, item: arrays.update({name: item[()]} if hasattr(item, "shape") else {})
        )
    del arrays["history/seconds"]
    return arrays


def assert_same_model(folder, reference, exactly=True):
    ours, theirs = model_arrays(folder), model_arrays(reference)
    assert ours.keys() == theirs.keys()
    for name, array in ours.items():
        if exactly or array.dtype.kind != "f":
            np.testing.assert_array_equal(array, theirs[name], err_msg=name, strict=True)
        elif "/calibration/" not in name:  # It is coarse, and follows from the weights.
            # One word more or less moves a dev score by a tenth of a point.
            limit = 0.5 if name.startswith("history") and "objective" not in name else 1e-3
            np.testing.assert_allclose(array, theirs[name], rtol=0, atol=limit, err_msg=name)
