import json
from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("gold", type=options.PATH)
@click.argument("predicted", type=options.PATH)
@options.tags("Score classes against this column of a CoNLL gold file.")
@click.option("--prm", type=options.PATH, help="Score brackets under this EVALB parameter file.")
@click.option("--report", is_flag=True, help="Print EVALB's report on each sentence's brackets.")
@options.encoding
@options.given_format
@options.as_json
def command(
    gold: Path,
    predicted: Path,
    tags: str | None,
    prm: Path | None,
    report: bool,
    encoding: str,
    given: str | None,
    as_json: bool,
) -> None:
    """Score predicted classes or trees against gold ones.

    Classes get many-to-one, one-to-one, V-measure and VI, and predicted tags their accuracy.
    Dependency trees get UAS, LAS (which ignores subtypes such as nmod:poss), root accuracy and
    exact match, with and without punctuation. Bracketed trees get EVALB's scores.
    """
    from aiparse_hpc.report.evaluation import compare_files

    if report and as_json:
        raise click.UsageError("give --report or --json, not both")
    scores = compare_files(gold, predicted, tags, encoding, prm, given)
    if not isinstance(scores, dict):
        for fault in scores.faults:
            options.say(f"left out: {fault}")
        if report:
            click.echo(scores.report())
            return
        scores = scores.scores()
    elif report:
        raise click.UsageError("--report is for bracketed trees")
    if as_json:
        click.echo(json.dumps(scores, indent=1))
        return
    for name, value in scores.items():
        click.echo(
            f"{name:<16}{value:>8}" if isinstance(value, int) else f"{name:<16}{value:>8.2f}"
        )
