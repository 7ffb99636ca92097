from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument(
    "arguments", nargs=-1, required=True, metavar="FILE... | [RUN.yaml] [KEY.PATH=VALUE]..."
)
@options.encoding
@options.given_format
def command(arguments: tuple[str, ...], encoding: str, given: str | None) -> None:
    """List every fault in some data files, or in a run's settings and data.

    FILE is CoNLL, text, brackets or word vectors, or a folder of them. NAME.eng and NAME.pos are
    checked against each other. A run is checked as training would check it, but nothing is
    written. The exit status is 2 if anything is wrong.
    """
    from aiparse_hpc.errors import InputError
    from aiparse_hpc.report.checking import check_files, check_run

    first = Path(arguments[0])
    is_run = first.suffix.lower() in (".yaml", ".yml") or (
        "=" in arguments[0] and not first.exists()
    )
    try:
        if is_run:
            run, overrides = options.split_run(arguments)
            named = [f"data.encoding={encoding}"] * (encoding != "utf-8")
            check_run(run, [*overrides, *named, *[f"data.format={given}"] * bool(given)])
        else:
            check_files(list(map(Path, arguments)), encoding, click.echo, given)
    except InputError as error:
        raise InputError(*error.problems, shown=None) from None
    click.echo("no problems found")
