"""How the commands that print tables choose their style."""

from typing import Literal, get_args

import click

Style = Literal["text", "markdown", "latex", "csv"]

style = click.option(
    "--as",
    "style",
    type=click.Choice(get_args(Style), case_sensitive=False),
    default="text",
    help="Print the tables in this style.",
)


def check(chosen: Style, as_json: bool) -> None:
    if as_json and chosen != "text":
        raise click.UsageError("give --as or --json, not both")
