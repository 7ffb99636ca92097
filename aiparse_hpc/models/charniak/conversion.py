"""What `aiparse convert` writes, as text by file name."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.brackets import BracketSource, parse_brackets
from aiparse_hpc.corpus.formats.detection import File
from aiparse_hpc.corpus.formats.lines import join_lines, read_whole
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.rooting import rooted
from aiparse_hpc.errors import InputError
from aiparse_hpc.files import uncompressed
from aiparse_hpc.models.charniak.grammar.labels import Labels

Texts = dict[Path, bytes]
_SECTION_SENTENCES = 2000


def to_text(corpus: Corpus, tags: str | None, output: Path) -> Texts:
    """NAME.eng, and NAME.pos if there are tags."""
    plain = str(uncompressed(output))
    stem, packed = plain.removesuffix(".eng").removesuffix(".pos"), str(output)[len(plain) :]
    if tags and corpus[tags].is_missing:
        raise InputError(f"the input has no {tags.upper()} tags")
    columns = {".eng": "form", ".pos": tags or corpus.filled("xpos", "upos")}
    return {Path(stem + end + packed): write(corpus, c) for end, c in columns.items() if c}


def read_trees(files: Sequence[File]) -> BracketSource:
    source = parse_brackets(file.blocks for file in files).without_empty_elements()
    if not len(source.trees):
        raise InputError(f"{', '.join(str(file.path) for file in files)}: no trees found")
    return source


def to_lines(source: BracketSource) -> bytes:
    return join_lines(source.trees.without_annotations().lines()).encode()


def to_conll(
    source: BracketSource,
    language: str | None,
    head_info: Path | None,
    encoding: str,
    say: Callable[[str], None],
) -> bytes:
    from aiparse_hpc.models.charniak.dependencies import dependencies

    trees, _ = rooted(source.trees)
    labels = Labels.infer(trees)
    language = language or labels.guess_language()
    if language == "other" and not head_info:
        say("the head rules are guessed from the trees; give your own with --heads")
    rules = read_whole(head_info, encoding) if head_info else None
    return write(dependencies(trees, labels, language, rules))


def in_sections(source: BracketSource, conll: bytes, folder: Path) -> Texts:
    """Mirror the input's numbered folders, or else fill 00, 01 and so on in order."""

    sentences = [sentence + b"\n\n" for sentence in conll.split(b"\n\n")[:-1]]

    def names() -> Iterator[Path]:
        files = [uncompressed(Path(file)) for file in source.files]
        mirrored = [Path(file.parent.name, f"{file.stem}.dp") for file in files]
        if all(f.parent.name.isdecimal() for f in files) and len(set(mirrored)) == len(files):
            return (mirrored[number] for number in source.file_numbers)
        sections = (number // _SECTION_SENTENCES for number in range(len(sentences)))
        return (Path(f"{section:02}", f"{section:02}.dp") for section in sections)

    groups = groupby(zip(names(), sentences, strict=True), key=lambda pair: pair[0])
    return {folder / name: b"".join(text for _, text in pairs) for name, pairs in groups}
