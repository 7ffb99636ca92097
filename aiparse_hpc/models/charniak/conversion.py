"""What `aiparse convert` writes, as text by file name."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.formats.brackets import BracketSource, parse_brackets
from aiparse_hpc.corpus.formats.conll import ConllBlock, as_conll
from aiparse_hpc.corpus.formats.detection import File, open_file
from aiparse_hpc.corpus.formats.lines import join_lines, read_whole
from aiparse_hpc.corpus.formats.text import as_text
from aiparse_hpc.corpus.reading import ANY_LENGTH, sentence_blocks, source_of
from aiparse_hpc.corpus.rooting import rooted
from aiparse_hpc.errors import InputError, attempt_all
from aiparse_hpc.files import uncompressed
from aiparse_hpc.models.charniak.grammar.labels import Labels

Texts = dict[Path, str]
_SECTION_SENTENCES = 2000


def read_tokens(files: Sequence[Path], encoding: str, given: str | None) -> Corpus:
    """Words and tags from files of any format."""

    def read(path: Path) -> Corpus:
        file = open_file(path, encoding, given)
        if file.kind == "brackets":
            corpus = parse_brackets([file.blocks]).without_empty_elements().trees.corpus
            return corpus.with_columns(upos=Column.blank(corpus.tokens))
        blocks = list(sentence_blocks(file))
        if not any(block.text.strip() for block in blocks):
            return Corpus.of(form=[], xpos=[], upos=[])
        if not (file.layout or file.kind.endswith("tag")):
            raise InputError(f"{path} is text already, and has no tags")
        return source_of([(path, blocks)], ["form", "xpos", "upos"], longest=ANY_LENGTH).corpus

    corpus = Corpus.join(attempt_all(*(partial(read, path) for path in files)))
    if not len(corpus):
        raise InputError(f"{', '.join(map(str, files))}: no sentences found")
    return corpus


def to_text(corpus: Corpus, tags: str | None, output: Path) -> Texts:
    """NAME.eng, and NAME.pos if there are tags."""
    plain = str(uncompressed(output))
    stem, packed = plain.removesuffix(".eng").removesuffix(".pos"), str(output)[len(plain) :]
    if tags and corpus[tags].is_missing:
        raise InputError(f"the input has no {tags.upper()} tags")
    columns = {".eng": "form", ".pos": tags or corpus.filled("xpos", "upos")}
    return {Path(stem + end + packed): as_text(corpus, c) for end, c in columns.items() if c}


def as_conllu(files: Sequence[File]) -> tuple[Corpus, str]:
    """Files with a token a line, or with `word/TAG` text, and all their columns in CoNLL-U."""
    read = [(file.path, list(sentence_blocks(file))) for file in files]
    corpus = source_of(read, ["form"]).corpus
    blocks = (
        block if isinstance(block, ConllBlock) else as_conll(block.parse(block.columns).corpus)
        for _, own in read
        for block in own
    )
    return corpus, b"".join(block.render(corpus, {}) for block in blocks).decode()


def read_trees(files: Sequence[File]) -> BracketSource:
    source = parse_brackets(file.blocks for file in files).without_empty_elements()
    if not len(source.trees):
        raise InputError(f"{', '.join(str(file.path) for file in files)}: no trees found")
    return source


def to_lines(source: BracketSource) -> str:
    return join_lines(source.trees.without_annotations().lines())


def to_conll(
    source: BracketSource,
    language: str | None,
    head_info: Path | None,
    encoding: str,
    say: Callable[[str], None],
) -> list[str]:
    """Each tree as a CoNLL sentence."""
    from aiparse_hpc.models.charniak.dependencies import dependencies

    trees, _ = rooted(source.trees)
    labels = Labels.infer(trees)
    language = language or labels.guess_language()
    if language == "other" and not head_info:
        say("the head rules are guessed from the trees; give your own with --heads")
    rules = read_whole(head_info, encoding) if head_info else None
    columns = dependencies(trees, labels, language, rules)
    text = as_conll(trees.corpus).render(trees.corpus, columns).decode()
    return [sentence + "\n\n" for sentence in text.split("\n\n")[:-1]]


def in_sections(source: BracketSource, sentences: list[str], folder: Path) -> Texts:
    """Mirror the input's numbered folders, or else fill 00, 01 and so on in order."""

    def names() -> Iterator[Path]:
        files = [uncompressed(Path(file)) for file in source.files]
        mirrored = [Path(file.parent.name, f"{file.stem}.dp") for file in files]
        if all(f.parent.name.isdecimal() for f in files) and len(set(mirrored)) == len(files):
            return (mirrored[number] for number in source.file_numbers)
        sections = (number // _SECTION_SENTENCES for number in range(len(sentences)))
        return (Path(f"{section:02}", f"{section:02}.dp") for section in sections)

    groups = groupby(zip(names(), sentences, strict=True), key=lambda pair: pair[0])
    return {folder / name: "".join(text for _, text in pairs) for name, pairs in groups}
