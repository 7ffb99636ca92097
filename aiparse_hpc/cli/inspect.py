import json
from pathlib import Path

import click

from aiparse_hpc.cli import options, printing


@click.command(no_args_is_help=True)
@click.argument("runs", nargs=-1, required=True, type=options.PATH, metavar="RUN...")
@click.option("--top", type=options.COUNT, default=10, help="Entries in each list.")
@printing.scores
@printing.style
@options.as_json
def command(
    runs: tuple[Path, ...], top: int, scores: tuple[str, ...], style: printing.Style, as_json: bool
) -> None:
    """Show a run's settings, progress, scores and what it learnt.

    RUN is a run folder, finished or still running, or one of its HDF5 files. Several runs give one
    table of their scores, with seeds and folds pooled, and so does one with --scores.
    """
    from aiparse_hpc.interfaces.tables import render
    from aiparse_hpc.report import compare, inspect

    printing.check(style, as_json)
    if len(runs) > 1 or scores:
        printing.echo_table(compare(runs, scores), style, as_json)
    elif as_json:
        click.echo(json.dumps(inspect(runs[0], top).as_dict(), indent=1))
    else:
        found = inspect(runs[0], top)
        click.echo(found if style == "text" else render(found.tables(), style))
