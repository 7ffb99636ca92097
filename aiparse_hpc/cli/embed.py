from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("sources", nargs=-1, required=True, type=options.PATH, metavar="INPUT...")
@options.output
@click.option(
    "-d", "--dimensions", type=click.IntRange(1, 4096), help="Numbers a word; by default 64."
)
@click.option(
    "--min-count",
    type=click.IntRange(1),
    default=2,
    show_default=True,
    help="Rarer words share the vector of their shape and ending.",
)
@options.encoding
@options.given_format
def command(
    sources: tuple[Path, ...],
    output: Path,
    dimensions: int | None,
    min_count: int,
    encoding: str,
    given: str | None,
) -> None:
    """Compute word vectors from text, by truncated SVD.

    INPUT is CoNLL or text with a sentence a line, or a folder of such files. The output has a word
    a line, then its numbers, between tabs. It serves as data.vectors, and for `aiparse enrich`.
    """
    from aiparse_hpc.corpus.normal_forms import canonical
    from aiparse_hpc.corpus.reading import Reading, read_source
    from aiparse_hpc.corpus.splits import corpus_files
    from aiparse_hpc.corpus.vectors.embedding import compute_vectors
    from aiparse_hpc.corpus.vectors.files import format_vectors
    from aiparse_hpc.corpus.vectors.word_vectors import COMPUTED_DIMENSIONS
    from aiparse_hpc.files import output_stream

    files = corpus_files(sources, encoding=encoding)
    with output_stream(output, files) as stream:
        source = read_source(files, reading=Reading(encoding, given))
        corpus = canonical(source.corpus, spaces=False).in_pieces()
        vectors = compute_vectors(corpus, dimensions or COMPUTED_DIMENSIONS, min_count)
        stream.writelines(map(str.encode, format_vectors(vectors)))
    options.say("{:,} vectors of {} numbers".format(*vectors.values.shape))
