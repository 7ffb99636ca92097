"""Options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path, allow_dash=True, readable=False)


def _check_encoding(ctx: click.Context, param: click.Parameter, name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name} is not a text encoding that Python knows") from None
    return name


encoding = click.option(
    "--encoding",
    default="utf-8",
    callback=_check_encoding,
    metavar="NAME",
    help="The encoding of the input, if not UTF-8.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def split_run(arguments: tuple[str, ...]) -> tuple[str | None, tuple[str, ...]]:
    """The run file, if the first argument is one, and the overrides."""
    if arguments and ("=" not in arguments[0] or Path(arguments[0]).suffix in (".yaml", ".yml")):
        return arguments[0], arguments[1:]
    return None, arguments
