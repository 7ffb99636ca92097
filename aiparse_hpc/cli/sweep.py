import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aiparse_hpc.cli import options
from aiparse_hpc.cli.submit import SCHEDULER, request_options
from aiparse_hpc.errors import AiparseError, InputError, Stopped
from aiparse_hpc.parallel.launcher import cores, launched_copies

if TYPE_CHECKING:
    from aiparse_hpc.cluster.grid import Point


@click.command(no_args_is_help=True)
@click.argument("arguments", nargs=-1, metavar="RUN.yaml... [KEY.PATH=VALUE[,VALUE]...]...")
@click.option(
    "--seeds", type=options.COUNT, metavar="N", help="Run seeds 1 to N. Or list them: seed=4,7."
)
@click.option("-o", "--output", type=options.PATH, default="runs/sweep", show_default=True)
@click.option(
    "-j", "--jobs", type=options.COUNT, metavar="N", help="Runs at once. By default one a core."
)
@click.option("--reference", type=options.PATH, help="A CSV file of figures to show alongside.")
@click.option("--scores", default="", metavar="A,B", help="Show only these columns.")
@click.option("--table", "only_table", is_flag=True, help="Only print the table so far.")
@click.option("--overwrite", is_flag=True, help="Train the finished runs again.")
@options.as_json
@click.option("--scheduler", type=SCHEDULER, help="Submit a job array, with the options below.")
@request_options
def command(
    arguments: tuple[str, ...],
    seeds: int | None,
    output: Path,
    jobs: int | None,
    reference: Path | None,
    scores: str,
    only_table: bool,
    overwrite: bool,
    as_json: bool,
    dry_run: bool,
    **request: Any,
) -> int:
    """Train a grid of settings and seeds, and print one table.

    Commas separate the values to try; a value that is itself a list goes in brackets. Each run
    gets a folder under --output. Running the command again skips the finished runs and resumes
    the others. The table gives the mean and the standard deviation over seeds.

    \b
      aiparse sweep jobs/demo.yaml classes=12,20,45 crf.strength=0.1,1 --seeds 3
    """
    from aiparse_hpc.cluster import variables
    from aiparse_hpc.cluster.grid import expand
    from aiparse_hpc.cluster.job import OVERWRITE
    from aiparse_hpc.cluster.submitting import check_inputs
    from aiparse_hpc.cluster.sweeping import is_finished
    from aiparse_hpc.report.comparison import comparison_table, read_reference
    from aiparse_hpc.training.lease import is_in_use

    given = any(value not in (None, 1) for value in request.values())
    if launched_copies() or (given and not request["scheduler"]):
        raise InputError(
            "on one machine a sweep needs no launcher: it trains --jobs runs at once, on a core "
            "each. For several ranks per run, give --scheduler and --ranks"
        )
    if jobs and request["scheduler"]:
        raise click.UsageError("--jobs is for this machine; the scheduler decides for an array")
    arguments = (*arguments, *variables.words(variables.ARGS))
    overwrite, arguments = (
        overwrite or OVERWRITE in arguments,
        tuple(w for w in arguments if w != OVERWRITE),
    )
    run_files = [word for word in arguments if options.split_run((word,))[0]]
    points = expand(run_files, [w for w in arguments if w not in run_files], seeds, output)
    figures = read_reference(reference) if reference else {}
    for point in [] if dry_run else points:
        check_inputs(point.settings)
    status = 0
    if only_table or dry_run or request["scheduler"]:
        left = [
            point for point in points if (overwrite and not only_table) or not is_finished(point)
        ]
        if request["scheduler"] and left and not only_table:
            if idle := [point for point in left if not is_in_use(point.settings.output)]:
                _submit(idle, overwrite, dry_run, request)
            if len(idle) < len(left):
                click.echo(f"{len(left) - len(idle)} of the runs are training now", err=True)
        elif dry_run:
            click.echo("".join(f"{point.settings.output}\n" for point in left), nl=False)
        if dry_run:
            return 0
    else:
        left, status = _train(points, jobs, overwrite)
    chosen = [name.strip() for name in scores.split(",") if name.strip()]
    table = comparison_table(_groups(points, left), figures, chosen)
    click.echo(json.dumps(table.records(), indent=1) if as_json else table)
    return status


def _train(points: list["Point"], jobs: int | None, overwrite: bool) -> tuple[list["Point"], int]:
    """The runs that are not finished, and the exit status."""
    from aiparse_hpc.cluster.sweeping import train_all

    left, failures = {point.settings.output: point for point in points}, []
    for count, (point, outcome) in enumerate(train_all(points, jobs or len(cores()), overwrite), 1):
        click.echo(f"[{count}/{len(points)}] {point.settings.output.name}: {outcome}", err=True)
        if not isinstance(outcome, AiparseError):
            del left[point.settings.output]
        elif not isinstance(outcome, Stopped):
            failures.append(outcome.exit_status)
    return list(left.values()), max(failures, default=Stopped.exit_status if left else 0)


def _submit(points: list["Point"], overwrite: bool, dry_run: bool, fields: dict[str, Any]) -> None:
    from aiparse_hpc.cluster import submitting
    from aiparse_hpc.cluster.job import OVERWRITE
    from aiparse_hpc.cluster.script import Request

    fields["seconds"] = fields["seconds"] or submitting.time_for(
        [point.settings for point in points]
    )
    request = Request(name=points[0].settings.output.parent.name, **fields)
    runs = [[*point.arguments, *[OVERWRITE] * overwrite] for point in points]
    script = submitting.script_for(request, runs)
    if dry_run:
        click.echo(os.fsencode(script), nl=False)
        return
    number, path = submitting.submit(request.scheduler, request.name, script)
    click.echo(f"submitted {path} as job {number}, for {len(points)} of the runs", err=True)
    click.echo("the same command with --table shows the results so far", err=True)


def _groups(points: list["Point"], unfinished: list["Point"]) -> list[Any]:
    from aiparse_hpc.report.comparison import Group, figures_of
    from aiparse_hpc.training.folder import read_metrics

    groups: dict[tuple[str, ...], Group] = {}
    left = {point.settings.output for point in unfinished}
    for point in points:
        metrics = {} if point.settings.output in left else read_metrics(point.settings.output)
        figures = figures_of(metrics["scores"], [*metrics["stages"].values()]) if metrics else None
        key = (point.name, *point.varied.values())
        groups.setdefault(key, Group(point.name, point.varied)).runs.append(figures)
    return list(groups.values())
