"""Training a run, from its settings to its folder."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aiparse_hpc import __version__
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.errors import AiparseError, InputError, Stopped
from aiparse_hpc.interfaces.recipe import Data, Recipe
from aiparse_hpc.interfaces.settings import INPUT_KEYS, RunSettings
from aiparse_hpc.parallel.allocation import check_placement, is_restart_of
from aiparse_hpc.parallel.current import current_world
from aiparse_hpc.parallel.memory import require_memory
from aiparse_hpc.training.checkpoint import Saved
from aiparse_hpc.training.display import Display
from aiparse_hpc.training.documents import as_files
from aiparse_hpc.training.folder import LOG, RunFolder, mark_failed, read_metrics
from aiparse_hpc.training.loop import Loop
from aiparse_hpc.training.resuming import as_begun, as_recorded, starting_point
from aiparse_hpc.training.runfile import Overrides, Run, flatten, load_settings
from aiparse_hpc.training.stopping import Stopper
from aiparse_hpc.training.table import recipe_for

log = logging.getLogger(__name__)


def execute(
    run: Run, overrides: Overrides, overwrite: bool, stopper: Stopper, quiet: bool = False
) -> Path:
    """Train or resume a run. Returns its folder."""
    world = current_world()
    with (
        world.ending_together(),
        Display(world.is_root, quiet) as display,
        as_files(run) as run,
        as_files(overrides) as overrides,
    ):
        given = world.on_root(lambda: load_settings(run, overrides))
        settings = given if overwrite else world.on_root(lambda: as_begun(given))
        recipe = recipe_for(settings)
        ranks = "1 rank" if world.size == 1 else f"{world.size} ranks"
        display.say(f"aiparse_hpc {__version__}: {settings.model} on {ranks}")
        hosts = world.hosts()
        world.on_root(lambda: check_placement(hosts))
        data = recipe.read_on_ranks(world, lambda: stopper.reason(settings.walltime))
        data = as_recorded(world, settings.output, data)
        status = world.on_root(lambda: read_metrics(settings.output).get("status"))
        if overwrite or status != "finished":
            require_memory(world, recipe.memory_needed(world.size, data), hosts)
        with _Opening(recipe, data, overwrite) as opening:
            if world.on_root(opening.open):
                if opening.folder:
                    display.write_to(settings.output / LOG)
                with _reporting_failure(settings, opening.folder, display):
                    run_state = opening.saved, opening.folder, display, stopper, overwrite
                    Loop(world, recipe, data, *run_state, hosts).run()
            else:
                display.say(f"{settings.output} is already finished; --overwrite trains it again")
    return settings.output


class _Opening(contextlib.ExitStack):
    """Takes the run folder on the root, and finds out where training starts."""

    def __init__(self, recipe: Recipe[Any], data: Data, overwrite: bool) -> None:
        super().__init__()
        self._recipe, self._data, self._overwrite = recipe, data, overwrite
        self.folder: RunFolder | None = None
        self.saved = Saved(recipe.settings.model_dump(mode="json"), {})

    def open(self) -> bool:
        """Whether there is anything left to do."""
        output, extra_files = self._recipe.settings.output, self._recipe.extra_file_names()
        self.folder = RunFolder(output, _inputs(self.saved.settings), extra_files)
        self.callback(self.folder.lease.release)
        if self._overwrite and is_restart_of(read_metrics(self.folder.path)):
            log.info("this job was started again, so --overwrite has been applied already")
            self._overwrite = False
        self.folder.claim(self._overwrite, self._recipe.settings.checkpoint.snapshots)
        self.saved.data = {key: value.fingerprint() for key, value in self._data.items()}
        start = starting_point(self.folder, self.saved, self._recipe)
        self.saved = start or self.saved
        self.folder.vouch_for_labels(self.saved)
        return start is not None


def _inputs(settings: dict[str, Any]) -> list[Path]:
    """The files and folders that the run reads."""
    named = [value for key, value in flatten(settings).items() if key in INPUT_KEYS and value]
    paths = [Path(p) for value in named for p in (value if isinstance(value, list) else [value])]
    with contextlib.suppress(InputError):
        paths += find_files([path for path in paths if not path.exists()])
    return paths


@contextlib.contextmanager
def _reporting_failure(
    settings: RunSettings, folder: RunFolder | None, display: Display
) -> Iterator[None]:
    """Launchers can mangle the exit status, so the folder says how the run ended."""
    try:
        yield
    except Stopped as stop:
        display.say(str(stop), console=False)
        raise
    except (Exception, SystemExit) as error:
        reason = str(error) if isinstance(error, AiparseError) else repr(error)
        if folder.lease.held if folder else not getattr(error, "on_all_ranks", False):
            display.say(f"failed: {reason}", console=False)
            mark_failed(settings.output, reason)
        raise
