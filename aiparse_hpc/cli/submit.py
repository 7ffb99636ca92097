import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from aiparse_hpc.cli import options

F = TypeVar("F", bound=Callable[..., Any])

SCHEDULER = click.Choice(["slurm", "pbs", "torque"], case_sensitive=False)


def _duration(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    from aiparse_hpc.interfaces.settings import parse_duration

    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    # Slurm reads a bare number as minutes, and PBS as seconds.
    if text.strip().isdecimal() or not 0 < seconds < 1e9:
        raise click.BadParameter("give a time limit such as 02:00:00, 90m or 48h")
    return seconds


def _gigabytes(ctx: click.Context, param: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"0*([1-9][0-9]*) ?(gb?)?", text, re.IGNORECASE)):
        raise click.BadParameter("give whole gigabytes, such as 16 or 16GB")
    return int(match[1])


def _plain(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[\w.,:@/+-]+", text):
        raise click.BadParameter("a directive cannot hold spaces, quotes or such characters")
    return text


def request_options(command: F) -> F:
    """The fields of a `Request`, which `sweep` shares."""
    declared = [
        click.option(
            "--ranks", type=options.COUNT, default=1, metavar="N", help="Ranks, one CPU each."
        ),
        click.option("--nodes", type=options.COUNT, default=1, metavar="N", help="By default 1."),
        click.option(
            "--time",
            "seconds",
            callback=_duration,
            metavar="HH:MM:SS",
            help="The limit of one job. By default the run's walltime, or 4 hours.",
        ),
        click.option(
            "--memory",
            "gigabytes_per_node",
            callback=_gigabytes,
            metavar="GB",
            help="Per node. By default 4, and 1 more for every 4 ranks.",
        ),
        click.option("--account", callback=_plain, metavar="NAME", help="The account to charge."),
        click.option("--queue", callback=_plain, metavar="NAME", help="The queue or partition."),
        click.option("--dry-run", is_flag=True, help="Print the script, and submit nothing."),
    ]
    for option in reversed(declared):
        command = option(command)
    return command


@click.command(no_args_is_help=True)
@click.argument("arguments", nargs=-1, metavar="RUN.yaml [KEY.PATH=VALUE]...")
@click.option("--scheduler", type=SCHEDULER, required=True, help="pbs is OpenPBS or PBS Pro.")
@request_options
@click.option("--name", metavar="NAME", help="The job's name. By default the run folder's.")
@click.option("--overwrite", is_flag=True, help="Discard the run folder's results first.")
@click.option("--inside", type=options.PATH, hidden=True, help="The script that calls, as a job.")
def command(
    arguments: tuple[str, ...],
    name: str | None,
    seconds: float | None,
    overwrite: bool,
    dry_run: bool,
    inside: Path | None,
    **resources: Any,
) -> int:
    """Write a job script for a run, and submit it.

    A job that nears its time limit checkpoints and queues itself again, until the run is done,
    fails or makes no progress. Site details come from pbs/site.sh or slurm/site.sh, if present.

    \b
      aiparse submit jobs/run18.yaml --scheduler slurm --ranks 32 data.train=text.eng
    """
    from aiparse_hpc.cluster import job, submitting, variables
    from aiparse_hpc.cluster.script import Request
    from aiparse_hpc.training.runfile import load_settings

    if inside:
        request = Request(name="", seconds=seconds or 0, **resources)
        return job.run_job(request, inside, *options.split_run(arguments))
    words, again = variables.with_arguments(arguments)
    settings = load_settings(*options.split_run(words))
    name = name or settings.output.name
    script = submitting.script_for(
        [(words, settings)], overwrite or again, seconds, name=name, **resources
    )
    if dry_run:
        click.echo(os.fsencode(script), nl=False)
        return 0
    submitting.check_inputs(settings)
    number, path = submitting.submit(resources["scheduler"], name, script)
    click.echo(f"submitted {path} as job {number}; the run folder is {settings.output}")
    return 0
