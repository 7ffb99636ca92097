from pathlib import Path

import click

from aiparse_hpc.cli import options


def _format_of(output: str) -> str:
    from aiparse_hpc.corpus.formats.detection import format_by_name

    if output.endswith("/") or Path(output).is_dir():
        return "sections"
    if not (kind := format_by_name(Path(output))):
        raise click.UsageError(f"the name {output} does not tell the format; choose one with --to")
    return "trees" if kind == "brackets" else kind


@click.command(no_args_is_help=True)
@click.argument("sources", nargs=-1, required=True, type=options.PATH, metavar="INPUT...")
@click.option("-o", "--output", required=True, metavar="PATH", help="`-` is standard output.")
@click.option(
    "--to",
    type=click.Choice(["text", "conll", "sections", "trees"], case_sensitive=False),
    help="The output format, if its name does not tell.",
)
@click.option("--sections", metavar="LIST", help="The numbered subfolders to read, such as 02-21.")
@options.tags("The tag column of CoNLL input. By default XPOS, or UPOS if there is none.")
@click.option(
    "--language",
    type=click.Choice(["english", "chinese", "other"], case_sensitive=False),
    help="Whose head rules to use. By default the tags decide.",
)
@click.option("--heads", type=options.PATH, help="Your own head rules, as a headInfo.txt.")
@click.option("--overwrite", is_flag=True, help="Also replace files that -o does not name.")
@options.encoding
@options.given_format
def command(
    sources: tuple[Path, ...],
    output: str,
    to: str | None,
    sections: str | None,
    tags: str | None,
    language: str | None,
    heads: Path | None,
    overwrite: bool,
    encoding: str,
    given: str | None,
) -> None:
    """Convert a treebank to tagged text or to dependency trees.

    INPUT is a file, a glob or a folder. The output's name chooses its format:

    \b
    NAME.eng     text      NAME.eng and NAME.pos, from brackets or any tagged file
    NAME.conllu  conll     CoNLL-U, from other columns, or from brackets by head rules
    NAME/        sections  trees from brackets, in numbered folders of .dp files
    NAME.mrg     trees     a tree a line, without empty elements or function tags
    """
    from aiparse_hpc.corpus.formats.detection import open_file
    from aiparse_hpc.corpus.formats.writing import write
    from aiparse_hpc.corpus.paths import parse_sections
    from aiparse_hpc.corpus.reading import Reading, read_source
    from aiparse_hpc.corpus.splits import corpus_files
    from aiparse_hpc.errors import InputError
    from aiparse_hpc.files import write_outputs
    from aiparse_hpc.models.charniak import conversion as treebanks

    to, target = to or _format_of(output), Path(output)
    if output == "-" and to in ("text", "sections"):
        raise click.UsageError(f"--to {to} writes several files, so the output needs a name")
    if (language or heads) and to in ("text", "trees"):
        raise click.UsageError("--language and --heads are for dependency trees")
    try:
        files = corpus_files(sources, parse_sections(sections) if sections else None, encoding)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--sections") from None
    opened = [open_file(file, encoding, given) for file in files]
    if to == "text" or (to == "conll" and all(file.kind != "brackets" for file in opened)):
        further = {tuple(file.layout.extra if file.layout else ()): file.path for file in opened}
        if to == "conll" and len(further) > 1:
            one, other, *_ = further.values()
            raise InputError(f"{one} and {other} have different columns; convert them one by one")
        reading, columns = Reading(yields=True), ["form", "upos?", "xpos?"]
        read = read_source(opened, columns, reading, whole=to == "conll")
        if to == "text" and not read.is_conll:
            raise InputError(f"{files[0]} is text already, and has no tags")
        corpus = read.corpus
        texts = treebanks.to_text(corpus, tags, target) if to == "text" else {target: write(corpus)}
    else:
        source = treebanks.read_trees(opened)
        corpus = source.trees.corpus
        if to == "trees":
            texts = {target: treebanks.to_lines(source)}
        else:
            conll = treebanks.to_conll(source, language, heads, encoding, options.say)
            texts = (
                {target: conll} if to == "conll" else treebanks.in_sections(source, conll, target)
            )
    inputs, replaceable = [*files, *filter(None, [heads])], list(texts) if overwrite else [target]
    write_outputs(texts, inputs, replaceable, make_folders=to == "sections")
    options.say(f"converted {len(corpus):,} sentences, {corpus.tokens:,} tokens")
