from pathlib import Path

import click

from aiparse_hpc.cli import options


@click.command(no_args_is_help=True)
@click.argument("embeddings", type=options.PATH, metavar="EMBEDDINGS_FILE")
@click.argument("source", type=options.PATH, metavar="SRC")
@click.argument("target", type=options.PATH)
@click.option("--delimiter", help="Between fields. By default a tab or, without one, a space.")
@click.option(
    "--offset", type=click.IntRange(1), default=1, help="The first number's field; the word is 0."
)
@click.option("--length", type=click.IntRange(1), help="Refuse vectors of any other length.")
@click.option("--token", is_flag=True, help="The file has a row for each token, in corpus order.")
@click.option(
    "--unk_as_default",
    "--unk-as-default",
    is_flag=True,
    help="Give a missing word the row of --unk_key, not zeros.",
)
@click.option("--unk_key", "--unk-key", metavar="WORD", help="By default <unk>, or *UNKNOWN*.")
@options.encoding
def command(
    embeddings: Path,
    source: Path,
    target: Path,
    delimiter: str | None,
    offset: int,
    length: int | None,
    token: bool,
    unk_as_default: bool,
    unk_key: str | None,
    encoding: str,
) -> None:
    """Copy a CoNLL corpus, with each word's vector in an 11th column.

    SRC is a file, or a folder of sections that TARGET then mirrors. Training does not need this
    step: data.vectors reads EMBEDDINGS_FILE itself.
    """
    from aiparse_hpc.corpus.vectors.enriching import ByToken, ByType, enrich, mirror
    from aiparse_hpc.corpus.vectors.files import read_file
    from aiparse_hpc.corpus.vectors.word_vectors import UNKNOWN_KEYS

    pairs = mirror(source, target)
    delimiter = "\t" if delimiter == r"\t" else delimiter
    rows = read_file(embeddings, encoding, delimiter, offset, length, strict=token or bool(length))
    keys = (unk_key,) if unk_key else UNKNOWN_KEYS
    vectors = ByToken(rows) if token else ByType(rows, keys if unk_as_default else ())
    tokens = enrich(pairs, vectors, embeddings, encoding)
    files = "1 file" if len(pairs) == 1 else f"{len(pairs):,} files"
    missing = f"; {vectors.missing:,} had no row of their own" if vectors.missing else ""
    options.say(f"enriched {tokens:,} tokens in {files}{missing}")
