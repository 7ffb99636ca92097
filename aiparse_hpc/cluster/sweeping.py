"""Running the points of a sweep on this machine, and telling which are done."""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait

from aiparse_hpc.cluster.grid import Point
from aiparse_hpc.errors import AiparseError, Stopped
from aiparse_hpc.parallel.world import World
from aiparse_hpc.training import checkpoint
from aiparse_hpc.training.checkpoint import Saved
from aiparse_hpc.training.folder import MODEL, read_metrics
from aiparse_hpc.training.resuming import as_begun, as_recorded, check_unchanged
from aiparse_hpc.training.run import execute
from aiparse_hpc.training.stopping import SIGNALS, Stopper
from aiparse_hpc.training.table import recipe_for

_POLL_SECONDS = 0.2


def is_finished(point: Point) -> bool:
    """Finished with these settings and data. A folder that holds another run is refused."""
    settings = as_begun(point.settings)
    if (
        read_metrics(settings.output).get("status") != "finished"
        or not (settings.output / MODEL).exists()
    ):
        return False
    recipe = recipe_for(settings)
    data = as_recorded(World(), settings.output, recipe.read_on_ranks(World()))
    fingerprints = {key: value.fingerprint() for key, value in data.items()}
    fresh = Saved(settings.model_dump(mode="json"), fingerprints)
    return not check_unchanged(
        settings.output, checkpoint.read(settings.output / MODEL), fresh, recipe
    )


def train_all(
    points: Sequence[Point], workers: int, overwrite: bool, say: Callable[[str], None]
) -> tuple[list[Point], int]:
    """Returns the runs that are not finished, and the exit status."""
    left, failures = {point.settings.output: point for point in points}, []
    for count, (point, outcome) in enumerate(_outcomes(points, workers, overwrite), 1):
        say(f"[{count}/{len(points)}] {point.settings.output.name}: {outcome}")
        if not isinstance(outcome, AiparseError):
            del left[point.settings.output]
        elif not isinstance(outcome, Stopped):
            failures.append(outcome.exit_status)
    return list(left.values()), max(failures, default=Stopped.exit_status if left else 0)


def _outcomes(
    points: Sequence[Point], workers: int, overwrite: bool
) -> Iterator[tuple[Point, str | AiparseError]]:
    """Each run as it ends, with what happened. After a signal, the running ones checkpoint.

    A worker takes one run after another, so it imports and loads its kernels once.
    """
    waiting, stopper = list(reversed(points)), Stopper()
    running: dict[Future[str | AiparseError], Point] = {}
    pool = ProcessPoolExecutor(min(workers, len(points)), initializer=_ignore_signals)
    with stopper.listening(), pool:
        while running or (waiting and not stopper.signal):
            while waiting and len(running) < workers and not stopper.signal:
                point = waiting.pop()
                running[pool.submit(_train, point, overwrite)] = point
            for worker in multiprocessing.active_children() if stopper.signal else ():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(worker.pid or os.getpid(), signal.SIGUSR1)
            for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                if isinstance(future.exception(), BrokenExecutor):
                    raise AiparseError(
                        "a worker was killed, perhaps for lack of memory; "
                        "run the sweep again with a lower --jobs to continue"
                    )
                yield running.pop(future), future.result()


def _ignore_signals() -> None:
    """Between runs, that is: the parent decides what a signal means."""
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _train(point: Point, overwrite: bool) -> str | AiparseError:
    stopper, folder = Stopper(), point.settings.output
    before = read_metrics(folder)
    try:
        with stopper.listening():
            execute(point.run_file, point.overrides, overwrite, stopper, quiet=True)
    except AiparseError as error:
        return error
    if read_metrics(folder) == before:
        return "already finished"
    return f"finished in {stopper.elapsed:.1f} s"
