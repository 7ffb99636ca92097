import json
from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command()
@click.argument("folders", nargs=-1, type=options.PATH, metavar="[RUN_OR_SWEEP]...")
@options.as_json
def command(folders: tuple[Path, ...], as_json: bool) -> None:
    """Show the state, the job and the progress of runs.

    Name the folders of runs or of sweeps. By default it shows all that is under runs/.
    """
    from aiparse_hpc.cluster.tracking import find_runs, have_jobs, statuses
    from aiparse_hpc.interfaces.tables import Table
    from aiparse_hpc.training.folder import read_metrics

    found, rows = statuses(find_runs(folders or [Path("runs")])), []
    for status in found:
        metrics = read_metrics(status.folder)
        progress = metrics.get("stage") and f"{metrics['stage']} {metrics['stage_progress']:.0%}"
        job = status.job or metrics.get("job_id")
        rows.append((str(status.folder), status.state, job, progress, status.reason))
    table = Table("", ("run", "status", "job", "progress", "reason"), rows)
    click.echo(json.dumps(table.records(), indent=1) if as_json else table)
    if have_jobs([status.folder for status in found if not status.is_live]):
        options.say("a run that has ended still has held jobs; `aiparse cancel RUN` deletes them")
