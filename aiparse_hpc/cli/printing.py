"""What the commands that print tables share."""

import json
from typing import TYPE_CHECKING, Literal, get_args

import click

if TYPE_CHECKING:
    from aiparse_hpc.interfaces.tables import Table

Style = Literal["text", "markdown", "latex", "csv"]

style = click.option(
    "--as",
    "style",
    type=click.Choice(get_args(Style), case_sensitive=False),
    default="text",
    help="Print the tables in this style.",
)
scores = click.option(
    "--scores",
    default="",
    metavar="A,B",
    callback=lambda context, option, text: tuple(filter(None, map(str.strip, text.split(",")))),
    help="Show only these scores.",
)


def echo_table(table: "Table", chosen: Style, as_json: bool) -> None:
    from aiparse_hpc.interfaces.tables import render

    click.echo(json.dumps(table.records(), indent=1) if as_json else render([table], chosen))


def check(chosen: Style, as_json: bool) -> None:
    if as_json and chosen != "text":
        raise click.UsageError("give --as or --json, not both")
