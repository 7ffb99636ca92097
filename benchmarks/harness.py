"""What the benchmarks share: finding the data, timing whole commands, printing a table."""

import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
JOBS = ROOT / "jobs"
# Peers get one core too. This must precede their import of NumPy.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_name] = "1"
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

# A figure's name, and what was measured.
Row = tuple[str, str]


def data(name: str) -> Path:
    if "AIPARSE_DATA" not in os.environ:
        sys.exit("set AIPARSE_DATA to the folder of corpora; docs/benchmarks.md gives its layout")
    return Path(os.environ["AIPARSE_DATA"], name).resolve()


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float  # The peak of the largest process.
    output: str


def measure(*command: object, ranks: int | None = None, status: int = 0) -> Cost:
    """Run a whole command, under mpirun if `ranks` is given."""
    words = [str(word) for word in (["mpirun", "-np", ranks] if ranks else []) + list(command)]
    # A child's peak memory starts at its parent's size, so a small process stands between.
    probe = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "status = subprocess.call(sys.argv[1:]); seconds = time.perf_counter() - start;"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr);"
        "sys.exit(status)"
    )
    result = subprocess.run([sys.executable, "-Sc", probe, *words], capture_output=True, text=True)
    if result.returncode != status:
        sys.exit(f"{' '.join(words)} ended with status {result.returncode}:\n{result.stderr}")
    seconds, cpu_seconds, megabytes = map(float, result.stderr.split()[-3:])
    return Cost(seconds, cpu_seconds, megabytes, result.stdout)


def train(folder: Path, *arguments: object, ranks: int | None = None) -> Cost:
    return measure("aiparse-train", *arguments, f"output={folder}", "--overwrite", ranks=ranks)


def metrics(folder: Path) -> dict:
    return json.loads((folder / "metrics.json").read_text())


def history(folder: Path) -> list[dict[str, str]]:
    with (folder / "history.csv").open() as stream:
        return list(csv.DictReader(stream))


def timed(task: Callable[[], object]) -> float:
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def compare(name: str, fast: Callable[[], object], plain: Callable[[], object]) -> Row:
    """The ratio of the median CPU times, over interleaved repeats."""

    def seconds(task: Callable[[], object]) -> float:
        start = time.thread_time()
        task()
        return time.thread_time() - start

    repeats = [(seconds(fast), seconds(plain)) for _ in range(15)]
    ours, theirs = map(statistics.median, zip(*repeats, strict=True))
    return name, f"{theirs / ours:.2f}x ({1000 * ours:.3g} ms against {1000 * theirs:.3g} ms)"


def main(**parts: Callable[[Path], Iterable[Row]]) -> None:
    """Run the parts named on the command line, or all. They share one scratch folder."""
    chosen = sys.argv[1:] or list(parts)
    if not set(chosen) <= parts.keys():
        sys.exit(f"usage: {sys.argv[0]} [{' '.join(parts)}]")
    print("| Figure | Measured |\n|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in chosen:
            for figure, measured in parts[name](Path(scratch)):
                print(f"| {figure} | {measured} |", flush=True)
