from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("folders", nargs=-1, type=options.PATH, metavar="RUN_OR_SWEEP...")
def command(folders: tuple[Path, ...]) -> None:
    """Stop runs with a checkpoint, and end all their jobs.

    Name the folders of runs or of sweeps. Submitting a run again resumes it.
    """
    from aiparse_hpc.cluster import tracking

    runs = tracking.find_runs(folders)
    live = [status.folder for status in tracking.statuses(runs) if status.is_live]
    tracking.cancel(runs)
    click.echo("\n".join(f"cancelled {run}" for run in live) or "no run was queued or running")
