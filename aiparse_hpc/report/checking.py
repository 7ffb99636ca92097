"""What `aiparse check` does: read as training would, and write nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from aiparse_hpc.corpus.alignment import check_aligned
from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.corpus.formats.brackets import parse_brackets
from aiparse_hpc.corpus.formats.conll import COLUMNS
from aiparse_hpc.corpus.formats.detection import File, format_by_name, open_file
from aiparse_hpc.corpus.heads import require_heads
from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.profile import require_words
from aiparse_hpc.corpus.reading import (
    Reading,
    Source,
    read_source,
)
from aiparse_hpc.corpus.splits import refuse_overlap, splits_of
from aiparse_hpc.corpus.vectors.files import (
    describe_vectors,
    has_vector_rows,
    read_rows,
    source_vectors,
)
from aiparse_hpc.errors import InputError, attempt_all
from aiparse_hpc.files import uncompressed
from aiparse_hpc.structures.limits import LONGEST_PARSED


def check_run(run: str | None, overrides: Sequence[str]) -> None:
    from aiparse_hpc.training.display import Display
    from aiparse_hpc.training.runfile import load_settings
    from aiparse_hpc.training.table import recipe_for

    settings = load_settings(run, overrides)
    with Display(True, False):
        recipe_for(settings).read()


def check_files(
    paths: list[Path], encoding: str, say: Callable[[str], None], given: str | None = None
) -> None:
    """Describes each good file, and raises one InputError for all that is wrong."""
    texts: dict[str, Source] = {}

    def check_path(path: Path) -> None:
        attempt_all(*(partial(check_file, file) for file in find_files([path])))
        if (splits := splits_of(path)).keys() >= {"train", "dev"}:
            _check_apart(path, [splits["train"], splits["dev"]], encoding, given)

    def check_file(path: Path) -> None:
        vectors = None if given else describe_vectors(path, encoding)
        say(f"{path}: {vectors or _check(open_file(path, encoding, given), texts)}")

    def check_pairs() -> None:
        pairs = [
            (text, texts.get(f"{name[:-4]}.pos"))
            for name, text in texts.items()
            if name.endswith(".eng")
        ]
        attempt_all(*(partial(check_aligned, text, tags) for text, tags in pairs if tags))

    attempt_all(*(partial(check_path, path) for path in paths), check_pairs)


def _check_apart(folder: Path, splits: list[list[Path]], encoding: str, given: str | None) -> None:
    """As training on the folder would."""
    if {format_by_name(file) for files in splits for file in files} == {"conll"}:
        train, dev = (read_source(files, reading=Reading(encoding, given)) for files in splits)
        try:
            refuse_overlap(canonical(train.corpus), canonical(dev.corpus))
        except InputError as error:
            raise InputError(f"{folder}: {error}") from None


def _check(file: File, texts: dict[str, Source]) -> str:
    path, opening = file.path, list(islice(file.blocks, 1))
    file = replace(file, blocks=chain(opening, file.blocks))
    if not path.is_file() and any(has_vector_rows(block.text) for block in opening):
        shapes = [rows.values.shape for rows in read_rows(file.blocks, path)]
        return f"{sum(count for count, _ in shapes):,} vectors of {shapes[0][1]} numbers"
    if file.kind == "brackets":
        if not len(trees := parse_brackets([file.blocks]).trees):
            raise InputError(f"{path}: no trees found")
        return f"brackets, {len(trees):,} trees"
    columns = [f"{name}?" for name in COLUMNS[1:]] if file.layout else ["form"]
    source = read_source([file], columns)
    if has_trees := source.corpus.heads is not None and source.corpus.heads.max() > NO_HEAD:
        source.check(require_heads)
        source.check(lambda corpus: corpus.check_length(LONGEST_PARSED))
    corpus, name = source.corpus, "text" if file.kind == "marked" else file.kind
    if not file.layout:
        texts[str(uncompressed(path)).lower()] = source
    elif not corpus["vector"].is_missing:
        source_vectors(source)
    if not file.layout or corpus["vector"].is_missing:
        source.check(require_words)
    if file.layout:
        name = (
            "CoNLL" if file.layout.is_standard else f"a token a line ({file.layout.name} columns)"
        )
        name += " with trees" if has_trees else " without trees"
    sizes = len(corpus), corpus.tokens, corpus.lengths.max()
    return "{}, {:,} sentences, {:,} tokens, the longest {:,}".format(name, *sizes)
