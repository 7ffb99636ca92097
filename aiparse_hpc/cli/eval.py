import json
from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("gold", type=options.PATH)
@click.argument("predicted", type=options.PATH)
@click.option(
    "--tags",
    type=click.Choice(["xpos", "upos"], case_sensitive=False),
    help="Score classes against this column of a CoNLL gold file.",
)
@options.encoding
@options.as_json
def command(gold: Path, predicted: Path, tags: str | None, encoding: str, as_json: bool) -> None:
    """Score predicted classes or trees against gold ones.

    Classes get many-to-one, one-to-one, V-measure and VI. Dependency trees get UAS, LAS, root
    accuracy and exact match, with and without punctuation.
    """
    from aiparse_hpc.report.evaluation import evaluate

    scores = evaluate(gold, predicted, tags, encoding)
    if as_json:
        click.echo(json.dumps(scores))
        return
    for name, value in scores.items():
        click.echo(
            f"{name:<16}{value:>8}" if isinstance(value, int) else f"{name:<16}{value:>8.2f}"
        )
