"""What `aiparse check` does: read as training would, and write nothing."""

import hashlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from aiparse_hpc.corpus.alignment import aligned
from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.corpus.formats.brackets import parse_brackets
from aiparse_hpc.corpus.formats.conll import COLUMNS
from aiparse_hpc.corpus.formats.detection import File, format_by_name, open_file
from aiparse_hpc.corpus.heads import require_heads
from aiparse_hpc.corpus.normal_forms import canonical
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.profile import count_blank_words, refuse_blanks
from aiparse_hpc.corpus.reading import Reading, Source, read_source
from aiparse_hpc.corpus.splits import refuse_overlap, splits_of
from aiparse_hpc.corpus.streams import DeferredCheck, stream_source
from aiparse_hpc.corpus.vectors.files import (
    ColumnCheck,
    describe_vectors,
    has_vector_rows,
    read_rows,
)
from aiparse_hpc.errors import InputError, SentenceError, attempt_all, refuse
from aiparse_hpc.files import uncompressed
from aiparse_hpc.structures.limits import LONGEST_PARSED


def check_run(run: str | None, overrides: Sequence[str]) -> None:
    from aiparse_hpc.parallel.world import World
    from aiparse_hpc.training.display import Display
    from aiparse_hpc.training.runfile import load_settings
    from aiparse_hpc.training.table import recipe_for

    settings = load_settings(run, overrides)
    with Display(True, False):
        recipe_for(settings).read_on_ranks(World())


def check_files(
    paths: list[Path], encoding: str, say: Callable[[str], None], given: str | None = None
) -> None:
    """Describes each good file, and raises one InputError for all that is wrong."""
    reading = Reading(encoding, given)
    texts: dict[str, _Survey] = {}

    def check_path(path: Path) -> None:
        attempt_all(*(partial(check_file, file) for file in find_files([path])))
        if (splits := splits_of(path)).keys() >= {"train", "dev"}:
            _check_apart(path, splits["train"], splits["dev"], reading)

    def check_file(path: Path) -> None:
        vectors = None if given else describe_vectors(path, encoding)
        say(f"{path}: {vectors or _check(open_file(path, encoding, given), texts)}")

    def check_pairs() -> None:
        pairs = [
            (text, texts.get(f"{name[:-4]}.pos"))
            for name, text in texts.items()
            if name.endswith(".eng")
        ]
        attempt_all(*(partial(_check_pair, text, tags, reading) for text, tags in pairs if tags))

    attempt_all(*(partial(check_path, path) for path in paths), check_pairs)


def _check_apart(folder: Path, train: list[Path], dev: list[Path], reading: Reading) -> None:
    """As training on the folder would."""
    if {format_by_name(file) for file in [*train, *dev]} == {"conll"}:
        held_out = canonical(read_source(dev, reading=reading).corpus)
        stretches = (canonical(part.corpus) for part in stream_source(train, reading=reading))
        try:
            refuse_overlap(stretches, held_out)
        except InputError as error:
            raise InputError(f"{folder}: {error}") from None


class _Survey:
    """Reads a file of text or of tables, and keeps what can be judged only at its end."""

    def __init__(self, file: File) -> None:
        self.path = file.path
        self.sentences = self.tokens = self.longest = self._blanks = 0
        self.has_trees, self._start = False, ""
        self._heads, self._vectors = DeferredCheck(require_heads), ColumnCheck()
        self._limit = DeferredCheck(lambda corpus: corpus.check_length(LONGEST_PARSED))
        self.hash_of_lengths = hashlib.sha256()
        columns = [f"{name}?" for name in COLUMNS[1:]] if file.layout else ["form"]
        for stretch in stream_source([file], columns):
            self._add(stretch)

    def _add(self, stretch: Source) -> None:
        corpus = stretch.corpus
        self._start = self._start or stretch.where(0)
        self.sentences += len(corpus)
        self.tokens += corpus.tokens
        self.longest = max(self.longest, int(corpus.lengths.max()))
        self._blanks += count_blank_words(corpus)
        self.hash_of_lengths.update(corpus.lengths.tobytes())
        if corpus.heads is not None:
            self.has_trees |= bool(corpus.heads.max() > NO_HEAD)
            for check in (self._heads, self._limit, self._vectors):
                check.add(stretch)

    def refuse_faults(self) -> None:
        if self.has_trees:
            refuse(self._heads.problems or self._limit.problems)
        if self._vectors.length is not None:
            refuse(self._vectors.problems)
            return
        try:
            refuse_blanks(self._blanks / self.tokens)
        except SentenceError as error:
            raise InputError(f"{self._start}: {error}") from None


def _check_pair(text: _Survey, tags: _Survey, reading: Reading) -> None:
    """Files that differ in their sentences are read again, side by side, to say where."""
    if text.hash_of_lengths.digest() != tags.hash_of_lengths.digest():
        if text.path.is_file() and tags.path.is_file():
            streams = (stream_source([path], reading=reading) for path in (text.path, tags.path))
            deque(aligned(next(streams), next(streams)), maxlen=0)
        raise InputError(f"the sentences of {text.path} and {tags.path} differ in number or length")


def _check(file: File, texts: dict[str, _Survey]) -> str:
    path, opening = file.path, list(islice(file.blocks, 1))
    file = replace(file, blocks=chain(opening, file.blocks))
    if not path.is_file() and any(has_vector_rows(block.text) for block in opening):
        shapes = [rows.values.shape for rows in read_rows(file.blocks, path)]
        return f"{sum(count for count, _ in shapes):,} vectors of {shapes[0][1]} numbers"
    if file.kind == "brackets":
        if not len(trees := parse_brackets([file.blocks]).trees):
            raise InputError(f"{path}: no trees found")
        return f"brackets, {len(trees):,} trees"
    survey, name = _Survey(file), "text" if file.kind == "marked" else file.kind
    if file.layout:
        name = (
            "CoNLL" if file.layout.is_standard else f"a token a line ({file.layout.name} columns)"
        )
        name += " with trees" if survey.has_trees else " without trees"
    else:
        texts[str(uncompressed(path)).lower()] = survey
    survey.refuse_faults()
    sizes = survey.sentences, survey.tokens, survey.longest
    return "{}, {:,} sentences, {:,} tokens, the longest {:,}".format(name, *sizes)
