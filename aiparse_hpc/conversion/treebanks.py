"""What `aiparse convert` writes, as text by file name."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from aiparse_hpc.constituency.labels import Labels
from aiparse_hpc.constituency.rooting import rooted
from aiparse_hpc.corpus.brackets import BracketSource, read_brackets
from aiparse_hpc.corpus.conll import as_conll
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.lines import join_lines, read_whole
from aiparse_hpc.corpus.tagged import as_text
from aiparse_hpc.errors import InputError

Texts = dict[Path, str]
_SECTION_SENTENCES = 2000


def to_text(corpus: Corpus, output: Path) -> Texts:
    packed = ".gz" if output.suffix == ".gz" else ""
    stem = str(output).removesuffix(packed).removesuffix(".eng").removesuffix(".pos")
    columns = {".eng": "form", ".pos": "xpos"}
    return {Path(stem + end + packed): as_text(corpus, name) for end, name in columns.items()}


def read_trees(files: Sequence[Path], encoding: str) -> BracketSource:
    source = read_brackets(files, encoding).without_empty_elements()
    if not len(source.trees):
        raise InputError(f"{', '.join(map(str, files))}: no trees found")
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
    from aiparse_hpc.constituency.dependencies import dependencies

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
        files = [Path(file.removesuffix(".gz")) for file in source.files]
        mirrored = [Path(file.parent.name, f"{file.stem}.dp") for file in files]
        if all(f.parent.name.isdecimal() for f in files) and len(set(mirrored)) == len(files):
            return (mirrored[number] for number in source.file_numbers)
        sections = (number // _SECTION_SENTENCES for number in range(len(sentences)))
        return (Path(f"{section:02}", f"{section:02}.dp") for section in sections)

    groups = groupby(zip(names(), sentences, strict=True), key=lambda pair: pair[0])
    return {folder / name: "".join(text for _, text in pairs) for name, pairs in groups}
