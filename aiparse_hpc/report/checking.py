"""What `aiparse check` does: read as training would, and write nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice, tee
from pathlib import Path

from aiparse_hpc.corpus.alignment import check_aligned
from aiparse_hpc.corpus.brackets import parse_brackets
from aiparse_hpc.corpus.conll import COLUMNS, ConllBlock
from aiparse_hpc.corpus.corpus import LONGEST_SENTENCE
from aiparse_hpc.corpus.formats import sniff
from aiparse_hpc.corpus.lines import Block, read_lines
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import SentenceBlock, Source, sentence_blocks, source_of
from aiparse_hpc.corpus.tagged import read_two_columns
from aiparse_hpc.corpus.vector_files import NUMERIC, read_rows, source_vectors
from aiparse_hpc.dependency.inputs import LONGEST_PARSED
from aiparse_hpc.errors import InputError, attempt_all


def check_run(run: str | None, overrides: Sequence[str]) -> None:
    from aiparse_hpc.training.display import Display
    from aiparse_hpc.training.recipe import recipe_class
    from aiparse_hpc.training.runfile import load_settings

    settings = load_settings(run, overrides)
    with Display(True, False):
        recipe_class(settings.model)(settings).read()


def check_files(paths: list[Path], encoding: str, say: Callable[[str], None]) -> None:
    """Describes each good file, and raises one InputError for all that is wrong."""
    texts: dict[str, Source] = {}

    def check_path(path: Path) -> None:
        attempt_all(*(partial(check_file, file) for file in find_files([path])))

    def check_file(path: Path) -> None:
        say(f"{path}: {_check(path, encoding, texts)}")

    def check_pairs() -> None:
        pairs = [
            (text, texts.get(f"{name[:-4]}.pos"))
            for name, text in texts.items()
            if name.endswith(".eng")
        ]
        attempt_all(*(partial(check_aligned, text, tags) for text, tags in pairs if tags))

    attempt_all(*(partial(check_path, path) for path in paths), check_pairs)


def _holds_vectors(opening: list[Block]) -> bool:
    """Most lines are a word, then numbers."""
    rows = [row.split() for block in opening for row in block.text.split("\n", 50)[:-1] if row]
    numeric = [[bool(NUMERIC.fullmatch(field)) for field in row[:20]] for row in rows]
    return 2 * sum(len(row) > 2 and not row[0] and all(row[2:]) for row in numeric) > len(rows)


def _look_for_trees(blocks: Iterator[SentenceBlock]) -> tuple[bool, Iterator[SentenceBlock]]:
    """Text that is yet to be parsed has no heads at all. Returns all the blocks again.

    Only copies are read, for a block would keep its large index of fields.
    """
    ahead, again = tee(blocks)
    heads = (replace(b).column("head") for b in ahead if isinstance(b, ConllBlock))
    return any(column.values and not column.is_missing for column in heads), map(replace, again)


def _check(path: Path, encoding: str, texts: dict[str, Source]) -> str:
    kind, stream = sniff(path, read_lines(path, encoding))
    opening = list(islice(stream, 1))
    lines = chain(opening, stream)
    if kind != "conll" and _holds_vectors(opening):
        shapes = [rows.values.shape for rows in read_rows(lines, path)]
        return f"{sum(count for count, _ in shapes):,} vectors of {shapes[0][1]} numbers"
    if kind == "brackets":
        if not len(trees := parse_brackets([lines]).trees):
            raise InputError(f"{path}: no trees found")
        return f"brackets, {len(trees):,} trees"
    if kind == "columns":
        return f"words and tags in columns, {len(read_two_columns(lines)):,} sentences"
    has_trees, blocks = _look_for_trees(sentence_blocks(kind, lines))
    columns = [name for name in COLUMNS[1:] if name != "head" or has_trees]
    longest = LONGEST_PARSED if has_trees else LONGEST_SENTENCE
    source = source_of([(path, blocks)], columns if kind == "conll" else ["form"], longest=longest)
    corpus, name = source.corpus, "CoNLL with trees" if has_trees else "CoNLL without trees"
    if kind == "text":
        texts[str(path).lower().removesuffix(".gz")], name = source, "text"
    elif not corpus["vector"].is_missing:
        source_vectors(source)
    sizes = len(corpus), corpus.tokens, corpus.lengths.max()
    return "{}, {:,} sentences, {:,} tokens, the longest {:,}".format(name, *sizes)
