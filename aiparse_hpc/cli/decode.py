from pathlib import Path

import click

from aiparse_hpc.cli import options
from aiparse_hpc.models.dep2label.encodings.names import Encoding


@click.command(no_args_is_help=True)
@click.argument("source", type=options.PATH, metavar="INPUT")
@options.output
@options.tree_encoding("By default the labels tell.")
@click.option(
    "--conll",
    type=options.PATH,
    help="The same sentences in CoNLL. The output is that file, with the new heads and relations.",
)
@options.tags("The CoNLL column that the tags belong to. By default UPOS.")
@click.option(
    "--decoder",
    type=click.Choice(["mst", "eisner", "repair"], case_sensitive=False),
    default="mst",
    help="Search for the best tree (the default) or the best projective one, or mend the best "
    "labels as dep2label does.",
)
def command(
    source: Path,
    output: Path,
    encodings: tuple[Encoding | None, str],
    conll: Path | None,
    tags: str | None,
    decoder: str,
) -> None:
    """Turn labels into dependency trees, in CoNLL-U.

    INPUT is what `aiparse encode` writes, or a tagger's three best labels for each word. Whatever
    the labels, every sentence gets a tree. It has one root word, unless the labels stem from a
    treebank with several.
    """
    from aiparse_hpc.files import output_stream
    from aiparse_hpc.models.dep2label.to_trees import decode_file

    with output_stream(output, [source, *filter(None, [conll])]) as stream:
        summary = decode_file(source, stream, encodings[0], conll, tags, decoder, encodings[1])
    options.say(summary)
