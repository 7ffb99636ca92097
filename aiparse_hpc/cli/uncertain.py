import json
from pathlib import Path
from typing import Literal

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("source", type=options.PATH, metavar="PARSED")
@click.option("-n", "--count", type=options.COUNT, default=20, help="How many; by default 20.")
@click.option(
    "--by",
    type=click.Choice(["mean", "lowest", "errors"], case_sensitive=False),
    default="mean",
    help="Rank by a sentence's mean HeadProb (the default), by its lowest, or by its expected "
    "number of wrong heads.",
)
@click.option("--conllu", is_flag=True, help="Write the sentences themselves, to be corrected.")
@options.as_json
@options.output
@options.encoding
def command(
    source: Path,
    count: int,
    by: Literal["mean", "lowest", "errors"],
    conllu: bool,
    as_json: bool,
    output: Path,
    encoding: str,
) -> None:
    """List the sentences that a parser is least sure of.

    PARSED is what `aiparse predict MODEL INPUT confidence=true` wrote: a file, a glob or a folder,
    or `-` for standard input. An output named *.conllu gets the sentences, and not a table.
    """
    from aiparse_hpc.corpus.formats.writing import write
    from aiparse_hpc.corpus.paths import find_files
    from aiparse_hpc.files import output_stream
    from aiparse_hpc.report.uncertain import doubts_table, least_certain

    if conllu and as_json:
        raise click.UsageError("give either --conllu or --json")
    sources = find_files([source])
    with output_stream(output, sources) as stream:
        doubts = least_certain(sources, count, by, encoding)
        if as_json:
            records = doubts_table(doubts, whole_text=True).records()
            stream.write(f"{json.dumps(records, ensure_ascii=False, indent=2)}\n".encode())
        elif conllu or ".conllu" in output.suffixes:
            stream.writelines(write(doubt.sentence) for doubt in doubts)
        else:
            stream.write(f"{doubts_table(doubts)}\n".encode())
