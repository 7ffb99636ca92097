from pathlib import Path

import click

from aiparse_hpc.cli import options
from aiparse_hpc.models.dep2label.encodings.names import Encoding


@click.command(no_args_is_help=True)
@click.argument("sources", nargs=-1, required=True, type=options.PATH, metavar="INPUT...")
@options.output
@options.tree_encoding("By default tag-relative.")
@options.tags("The tag column. By default UPOS, or XPOS if there is none.")
@click.option(
    "--layout",
    type=click.Choice([2019, 2020]),
    help="The release of dep2label whose files to write. By default 2019, or 2020 for 2-planar.",
)
@click.option("--unlabelled", is_flag=True, help="Write the label 0, for text that has no trees.")
def command(
    sources: tuple[Path, ...],
    output: Path,
    encodings: tuple[Encoding | None, str],
    tags: str | None,
    layout: int | None,
    unlabelled: bool,
) -> None:
    """Turn dependency trees into one label per word.

    INPUT is a CoNLL file, a glob or a folder. The number of trees that the encoding cannot
    represent is reported; they get the labels of a similar tree.
    """
    from aiparse_hpc.corpus.splits import corpus_files
    from aiparse_hpc.files import output_stream
    from aiparse_hpc.models.dep2label.to_labels import encode_files

    files, encoding = corpus_files(sources, encoding=encodings[1]), encodings[0] or "tag-relative"
    layout = layout or (2020 if encoding.startswith("2-planar") else 2019)
    with output_stream(output, files) as stream:
        chosen = None if unlabelled else encoding
        summary = encode_files(files, stream, chosen, tags, layout, encodings[1])
    options.say(summary)
