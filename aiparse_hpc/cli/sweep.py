import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aiparse_hpc.cli import options, plot, printing
from aiparse_hpc.cli.submit import SCHEDULER, given_fields, request_options
from aiparse_hpc.errors import InputError
from aiparse_hpc.parallel.launcher import cores, launched_copies

if TYPE_CHECKING:
    from aiparse_hpc.cluster.grid import Point


@click.command(no_args_is_help=True)
@click.argument("arguments", nargs=-1, metavar="RUN.yaml... [KEY.PATH=VALUE[,VALUE]...]...")
@click.option(
    "--seeds", type=options.COUNT, metavar="N", help="Run seeds 1 to N. Or list them: seed=4,7."
)
@click.option("--folds", type=click.IntRange(min=2), metavar="K", help="Cross-validate in K folds.")
@click.option("-o", "--output", type=options.PATH, default="runs/sweep", show_default=True)
@click.option(
    "-j", "--jobs", type=options.COUNT, metavar="N", help="Runs at once. By default one a core."
)
@click.option("--reference", type=options.PATH, help="A CSV file of figures to show alongside.")
@printing.scores
@click.option("--table", "only_table", is_flag=True, help="Only print the table so far.")
@click.option("--overwrite", is_flag=True, help="Train the finished runs again.")
@printing.style
@options.as_json
@click.option("--scheduler", type=SCHEDULER, help="Submit a job array, with the options below.")
@request_options
def command(
    arguments: tuple[str, ...],
    seeds: int | None,
    folds: int | None,
    output: Path,
    jobs: int | None,
    reference: Path | None,
    scores: tuple[str, ...],
    only_table: bool,
    overwrite: bool,
    style: printing.Style,
    as_json: bool,
    scheduler: str | None,
    dry_run: bool,
    wait: bool,
    **fields: Any,
) -> int:
    """Train a grid of settings and seeds, and print one table.

    Commas separate the values to try; a value that is itself a list goes in brackets. Each run
    gets a folder under --output. Running the command again skips the finished runs and resumes
    the others. The table gives the mean and the standard deviation over seeds. The test scores of
    --folds are pooled, and a sweep over data.limit also draws its learning curve.

    \b
      aiparse sweep jobs/demo.yaml classes=12,20,45 crf.strength=0.1,1 --seeds 3
    """
    from aiparse_hpc.cluster import sweeping, tracking, variables
    from aiparse_hpc.cluster.grid import expand
    from aiparse_hpc.cluster.submitting import check_inputs
    from aiparse_hpc.report.comparison import comparison_table, groups_of, read_reference

    printing.check(style, as_json)
    given = given_fields(fields)
    needs_scheduler = any((key, given[key]) not in [("ranks", 1), ("nodes", 1)] for key in given)
    if launched_copies() or (needs_scheduler and not scheduler):
        raise InputError(
            "on one machine a sweep needs no launcher: it trains --jobs runs at once, on a core "
            "each. For several ranks per run, give --scheduler and --ranks"
        )
    if jobs and scheduler:
        raise click.UsageError("--jobs is for this machine; the scheduler decides for an array")
    words, again = variables.with_arguments(arguments)
    overwrite, status = (overwrite or again) and not only_table, 0
    run_files = [word for word in words if options.split_run([word])[0]]
    overrides = [word for word in words if word not in run_files]
    points = expand(run_files, overrides, seeds, output, folds)
    figures = read_reference(reference) if reference else {}
    for point in [] if dry_run or "after" in given else points:
        check_inputs(point.settings)
    if scheduler and not only_table:
        _submit(points, overwrite, dry_run, scheduler, given)
        if dry_run:
            return 0
    if wait and (scheduler or only_table):
        tracking.wait([point.settings.output for point in points])
        overwrite = False
    if only_table or dry_run or scheduler:
        left = [point for point in points if overwrite or not sweeping.is_finished(point)]
        if dry_run:
            click.echo("".join(f"{point.settings.output}\n" for point in left), nl=False)
            return 0
    else:
        left, status = sweeping.train_all(points, jobs or len(cores()), overwrite, options.say)
    unfinished = {point.settings.output for point in left}
    runs = [(p.name, p.varied, p.settings.seed, p.settings.output) for p in points]
    printing.echo_table(
        comparison_table(groups_of(runs, unfinished), figures, scores), style, as_json
    )
    if "data.limit" in points[0].varied and not unfinished:
        _draw_learning_curve([point.settings.output for point in points], scores)
    return status


def _draw_learning_curve(folders: list[Path], scores: tuple[str, ...]) -> None:
    from aiparse_hpc.report import plots
    from aiparse_hpc.report.runs import LEARNING_CURVE

    try:
        figure = plots.plot(folders, "learning", scores=scores)
        path = plot.save(figure, plot.refuse_stranger(folders[0].parent / LEARNING_CURVE), [])
    except InputError as error:  # The table is the sweep's result, and it stands.
        options.say(f"no learning curve: {error}")
    else:
        options.say(f"the learning curve is {path}")


def _submit(
    points: list["Point"], overwrite: bool, dry_run: bool, scheduler: str, given: dict[str, Any]
) -> None:
    from aiparse_hpc.cluster import submitting, sweeping, tracking

    with contextlib.nullcontext() if dry_run else submitting.one_at_a_time():
        # In this order, so that a run that finishes meanwhile is not queued again.
        found = tracking.statuses([point.settings.output for point in points])
        idle = [point for point, status in zip(points, found, strict=True) if not status.is_live]
        if len(idle) < len(points):
            options.say(f"{len(points) - len(idle)} of the runs are queued or training already")
        left = [point for point in idle if overwrite or not sweeping.is_finished(point)]
        if not left:
            return
        runs = [(point.arguments, point.settings) for point in left]
        name = points[0].settings.output.parent.name
        submission = submitting.Submission(runs, overwrite, scheduler, name, given)
        if dry_run:
            click.echo(os.fsencode(submission.script()), nl=False)
            return
        options.say(f"{submission.submit()}, for {len(left)} of the runs")
    options.say("the same command with --table shows the results so far")
