import contextlib
from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("sources", nargs=-1, required=True, type=options.PATH, metavar="INPUT...")
@options.output
@click.option(
    "-d",
    "--dimensions",
    type=click.IntRange(1, 4096),
    help="Numbers a word; by default 64, or the encoder's.",
)
@click.option(
    "--min-count",
    type=click.IntRange(1),
    default=2,
    show_default=True,
    help="Rarer words share the vector of their shape and ending.",
)
@click.option(
    "--encoder",
    metavar="NAME",
    help="Write a vector for each token, from this pretrained encoder: a hub name or a folder.",
)
@options.encoding
@options.given_format
def command(
    sources: tuple[Path, ...],
    output: Path,
    dimensions: int | None,
    min_count: int,
    encoder: str | None,
    encoding: str,
    given: str | None,
) -> None:
    """Compute word vectors from text, by truncated SVD or with a pretrained encoder.

    INPUT is CoNLL or text with a sentence a line, or a folder of such files. The output has a word
    a line, then its numbers, between tabs. It serves as data.vectors, and for `aiparse enrich`.
    Start it with `mpirun -np N` to use N cores.
    """
    from aiparse_hpc.corpus.reading import Reading, read_source
    from aiparse_hpc.corpus.shares.spooling import spooled
    from aiparse_hpc.corpus.splits import corpus_files
    from aiparse_hpc.corpus.vectors.embedding import vectors_of_runs
    from aiparse_hpc.corpus.vectors.files import format_together
    from aiparse_hpc.corpus.vectors.word_vectors import COMPUTED_DIMENSIONS
    from aiparse_hpc.files import output_stream
    from aiparse_hpc.parallel.current import current_world

    world = current_world()
    with world.ending_together(), contextlib.ExitStack() as stack:
        files = world.on_root(lambda: corpus_files(sources, encoding=encoding))
        stream = world.on_each(
            lambda: stack.enter_context(output_stream(output, files)) if world.is_root else None
        )
        reading = Reading(encoding, given)
        if encoder:
            from aiparse_hpc.models.kernel_perceptron.embedding import TokenEmbedder

            corpus = world.on_root(lambda: read_source(files, reading=reading).corpus)
            embedder = TokenEmbedder(world, encoder, dimensions)
            shape, blocks = (corpus.tokens, embedder.dimensions), embedder.lines(corpus)
        else:
            with spooled(world, files, reading) as text:
                size = dimensions or COMPUTED_DIMENSIONS
                vectors = vectors_of_runs(world, text.words, text.runs, size, min_count)
            shape, blocks = vectors.values.shape, format_together(world, vectors)
        for lines in blocks:
            if stream:
                stream.write(lines)
    if world.is_root:
        options.say("{:,} vectors of {} numbers".format(*shape))
