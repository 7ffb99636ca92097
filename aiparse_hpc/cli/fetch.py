from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("name")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    default="data",
    show_default=True,
    help="The parent folder.",
)
@click.option("--release", default="2.16", show_default=True, help="The release to fetch.")
@click.option(
    "--source",
    default="https://github.com/UniversalDependencies",
    show_default=True,
    envvar="AIPARSE_UD_SOURCE",
    show_envvar=True,
    metavar="URL",
    help="A mirror with the same layout.",
)
def command(name: str, output: Path, release: str, source: str) -> None:
    """Download a Universal Dependencies treebank.

    NAME is as in English-EWT. Its CoNLL-U files, README and licence go to data/UD_English-EWT.
    """
    from aiparse_hpc.corpus.fetch import fetch

    for path in fetch(name, output, release, source):
        click.echo(path)
