import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from aiparse_hpc.cli import options
from aiparse_hpc.errors import InputError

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


def _directives(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    for text in texts:
        try:
            is_option = shlex.split(text)[:1] and text.startswith("-") and text.isprintable()
        except ValueError:
            is_option = False
        if not is_option:
            raise click.BadParameter("give it as in a directive: '-l place=excl' or --qos=long")
    return list(texts)


def given_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Those fields of a `Request` that the command line sets."""
    from aiparse_hpc.cluster.tracking import find_runs

    fields = fields | {"after": [run.absolute() for run in find_runs(fields["after"])]}
    return {name: value for name, value in fields.items() if value not in (None, [])}


def request_options(command: F) -> F:
    """The fields of a `Request`, which `sweep` shares."""
    declared = [
        click.option(
            "--ranks", type=options.COUNT, metavar="N", help="One CPU each. By default 1."
        ),
        click.option("--nodes", type=options.COUNT, metavar="N", help="By default 1."),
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
            help="Per node. By default 4 and 1 for every 4 ranks, or the model's own estimate.",
        ),
        click.option("--gpus", "gpus_per_node", type=options.COUNT, metavar="N", help="Per node."),
        click.option("--account", callback=_plain, metavar="NAME", help="The account to charge."),
        click.option("--queue", callback=_plain, metavar="NAME", help="The queue or partition."),
        click.option(
            "--option",
            "options",
            multiple=True,
            callback=_directives,
            metavar="TEXT",
            help="Any option of qsub or sbatch, such as '-l place=excl'. May be repeated.",
        ),
        click.option(
            "--continuations",
            type=click.IntRange(0, 1000),
            metavar="N",
            help="Under PBS, jobs to queue ahead. By default 20 if nodes may not submit jobs.",
        ),
        click.option(
            "--after",
            multiple=True,
            type=options.PATH,
            metavar="RUN",
            help="Start once the run or sweep in this folder has finished. May be repeated.",
        ),
        click.option("--wait", is_flag=True, help="Return only when the last job has ended."),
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
    scheduler: str,
    overwrite: bool,
    dry_run: bool,
    wait: bool,
    inside: Path | None,
    **fields: Any,
) -> int:
    """Write a job script for a run, and submit it.

    A job that nears its time limit checkpoints, and another continues the run, until it is done,
    fails or makes no progress. Site details come from pbs/site.sh or slurm/site.sh, if present.

    \b
      aiparse submit jobs/run18.yaml --scheduler slurm --ranks 32 data.train=text.eng
    """
    from aiparse_hpc.cluster import job, submitting, tracking, variables, warming
    from aiparse_hpc.cluster.scheduler import Request
    from aiparse_hpc.training.runfile import load_settings

    if inside:
        request = Request(scheduler, "", fields["seconds"], fields["ranks"], after=fields["after"])
        return job.run_job(request, inside, *options.split_run(arguments))
    given = given_fields(fields)
    words, again = variables.with_arguments(arguments)
    settings = load_settings(*options.split_run(words))
    folder = settings.output
    submission = submitting.Submission(
        [(words, settings)], overwrite or again, scheduler, folder.name, given
    )
    script = submission.script()
    if dry_run:
        click.echo(os.fsencode(script), nl=False)
        return 0
    if "after" in given:  # An earlier run may have yet to write the input.
        warming.download_encoder(settings)
    else:
        submitting.check_inputs(settings)
    with submitting.one_at_a_time():
        (status,) = tracking.statuses([folder])
        if status.is_live:
            raise InputError(
                f"{folder} is already {status.state}; stop it with `aiparse cancel "
                f"{shlex.quote(str(folder))}`, or set another `output`"
            )
        click.echo(f"{submission.submit()}; the run folder is {folder}")
    if wait:
        tracking.wait([folder])
    return 0
