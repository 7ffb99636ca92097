"""What `import aiparse_hpc` offers. It stands above all packages, as the commands do."""

from aiparse_hpc.parallel.current import current_world
from aiparse_hpc.parallel.launcher import limited_threads
from aiparse_hpc.training.model import FilePath, StoredModel
from aiparse_hpc.training.runfile import Overrides, Run
from aiparse_hpc.training.stopping import Stopper


class Model(StoredModel):
    """A trained model, as a notebook or a script sees it."""

    def _repr_html_(self) -> str:
        from aiparse_hpc.report.inspection import model_html

        return model_html(self)


def load(path: FilePath, overrides: Overrides = ()) -> Model:
    """Open a run folder, its model.h5, or a checkpoint. An unfinished run gives its checkpoint.

    `overrides` change settings that act at prediction time, such as a parser's decoder.
    """
    return Model(path, overrides)


def train(
    run: Run, overrides: Overrides = (), *, overwrite: bool = False, quiet: bool = False
) -> Model:
    """Train or resume a run file, or a dict of the same shape, and return the model.

    `overrides` are `key.path=value` strings, or a dict. Under `mpirun`, call this on every rank.
    Raises InputError for bad input, and Stopped after a signal or at the `walltime`.
    """
    from aiparse_hpc.training.run import execute

    stopper = Stopper()
    with stopper.listening(), limited_threads():
        folder = execute(run, overrides, overwrite, stopper, quiet)
    return current_world().on_root(lambda: load(folder))
