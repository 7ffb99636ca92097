import json
from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("runs", nargs=-1, required=True, type=options.PATH, metavar="RUN...")
@click.option("--top", type=options.COUNT, default=10, help="Entries in each list.")
@options.as_json
def command(runs: tuple[Path, ...], top: int, as_json: bool) -> None:
    """Show a run's settings, progress, scores and what it learnt.

    RUN is a run folder, finished or still running, or one of its HDF5 files. Several runs give one
    table of their scores.
    """
    from aiparse_hpc.report import compare, inspect

    if len(runs) > 1:
        table = compare(runs)
        click.echo(json.dumps(table.records(), indent=1) if as_json else table)
    else:
        found = inspect(runs[0], top)
        click.echo(json.dumps(found.as_dict(), indent=1) if as_json else found)
