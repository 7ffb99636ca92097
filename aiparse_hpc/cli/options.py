"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from aiparse_hpc.corpus.formats.names import check_format
from aiparse_hpc.corpus.paths import check_encoding
from aiparse_hpc.models.dep2label.encodings.names import ENCODINGS, canonical

PATH = click.Path(path_type=Path, allow_dash=True, readable=False)
COUNT = click.IntRange(min=1)


encoding = click.option(
    "--encoding",
    default="utf-8",
    type=check_encoding,
    metavar="NAME",
    help="The encoding of the input, if not UTF-8.",
)
given_format = click.option(
    "--format",
    "given",
    type=check_format,
    metavar="FORMAT",
    help="The input's format, if its first lines mislead; or its columns, as in form,_,xpos,head.",
)
output = click.option("-o", "--output", type=PATH, default="-", help="By default, standard output.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def tags(meaning: str) -> Callable[[Any], Any]:
    return click.option(
        "--tags", type=click.Choice(["xpos", "upos"], case_sensitive=False), help=meaning
    )


def tree_encoding(default: str) -> Callable[[Any], Any]:
    """`--encoding` names the labels, as in dep2label, and the characters, as in every command."""

    def sort(ctx: click.Context, param: click.Parameter, names: tuple[str, ...]) -> tuple[Any, str]:
        trees, characters = None, "utf-8"
        for name in names:
            if canonical(name) in ENCODINGS:
                trees = canonical(name)
                continue
            try:
                characters = check_encoding(name)
            except ValueError as error:
                raise click.BadParameter(f"{error}, nor one of {', '.join(ENCODINGS)}") from None
        return trees, characters

    numbered = ", ".join(f"{name} ({number})" for number, name in enumerate(ENCODINGS[:6], 1))
    return click.option(
        "-e",
        "--encoding",
        "encodings",
        multiple=True,
        callback=sort,
        metavar="NAME",
        help=f"{numbered} or {ENCODINGS[6]}. {default} Give it again to name the input's text "
        "encoding, if not UTF-8.",
    )


def say(remark: str) -> None:
    """Standard output is for results alone."""
    click.echo(remark, err=True)


def split_run(arguments: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """The run file, if the first argument is one, and the overrides."""
    if arguments and ("=" not in arguments[0] or Path(arguments[0]).suffix in (".yaml", ".yml")):
        return arguments[0], arguments[1:]
    return None, arguments
