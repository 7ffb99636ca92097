import json
from pathlib import Path
from typing import Any

import click

from aiparse_hpc.cli import options, printing


@click.command(no_args_is_help=True)
@click.argument("gold", type=options.PATH)
@click.argument("predicted", type=options.PATH, nargs=-1, required=True)
@click.option(
    "--by", default="", metavar="A,B", help="Add tables by relation, distance, length or tag."
)
@click.option(
    "--resamples", type=options.COUNT, default=10_000, metavar="N", help="By default 10,000."
)
@click.option("--seed", type=click.IntRange(min=0), default=1, metavar="N", help="For resampling.")
@options.tags("Score classes against this column of a CoNLL gold file.")
@click.option("--prm", type=options.PATH, help="Score brackets under this EVALB parameter file.")
@click.option("--report", is_flag=True, help="Print what EVALB or the CoNLL 2018 scorer prints.")
@options.encoding
@options.given_format
@printing.scores
@printing.style
@options.as_json
def command(
    gold: Path,
    predicted: tuple[Path, ...],
    report: bool,
    given: str | None,
    style: printing.Style,
    as_json: bool,
    **choices: Any,
) -> None:
    """Score predicted trees, tags or classes against gold ones, or compare outputs.

    Dependency trees get the CoNLL 2018 scores, such as LAS, even if their tokens and sentences
    differ from the gold ones. Bracketed trees get EVALB's scores, and n-best lists their oracle.
    Tags get their accuracy, and classes many-to-one, one-to-one, V-measure and VI.

    With several outputs, each is compared with the first: every difference gets a 95% interval and
    a p-value, by paired resampling of the sentences.
    """
    from aiparse_hpc.report.evaluation import compare_files, evaluate

    printing.check(style, as_json)
    if report and (
        as_json or style != "text" or choices["by"] or choices["scores"] or len(predicted) > 1
    ):
        raise click.UsageError("--report takes one output, and no --json, --as, --by or --scores")
    if report:
        known = {name: choices[name] for name in ("tags", "encoding", "prm")}
        findings = compare_files(gold, predicted[0], given=given, **known)
        faults, text = findings.faults, findings.report()
    else:
        scores = evaluate(gold, *predicted, format=given, **choices)
        faults, text = (
            scores.faults,
            json.dumps(scores, indent=1) if as_json else scores.render(style),
        )
    for fault in faults:
        options.say(f"left out: {fault}")
    click.echo(text)
