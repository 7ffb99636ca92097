"""Copying a CoNLL corpus with a vector for each token in an 11th column."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.formats.conll import ConllBlock
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Reading, read_blocks
from aiparse_hpc.corpus.vectors.files import Rows
from aiparse_hpc.corpus.vectors.word_vectors import OTHER_SPELLING, canonical, with_canonical_keys
from aiparse_hpc.errors import InputError
from aiparse_hpc.files import make_folder, output_stream


class ByType:
    """Case-sensitive look-up. A missing word gets the first of `unknown_keys`, or zeros."""

    def __init__(self, rows: Iterable[Rows], unknown_keys: Sequence[str] = ()) -> None:
        index: dict[str, tuple[Rows, int]] = {}
        for part in rows:
            index.update((word, (part, row)) for row, word in enumerate(part.words))
        for word, other in OTHER_SPELLING.items():
            if other in index:
                index.setdefault(word, index[other])
        self._index = with_canonical_keys(index)
        defaults = list(filter(None, map(self._text, unknown_keys)))
        if unknown_keys and not defaults:
            raise InputError(
                f"{part.source} has no row for {' or '.join(unknown_keys)}; "
                "name the row for unknown words with --unk_key"
            )
        self._default = defaults[0] if defaults else " ".join(["0.0"] * part.values.shape[1])
        self.missing = 0

    def _text(self, word: str) -> str | None:
        found = self._index.get(word) or self._index.get(canonical(word))
        return found[0].text(found[1]) if found else None

    def texts(self, forms: Column, block: ConllBlock) -> Column:
        found = list(map(self._text, forms.values))
        self.missing += int(np.array([text is None for text in found], bool)[forms.ids].sum())
        return Column([text or self._default for text in found], forms.ids)

    def finish(self) -> None:
        """Rows may be left unused."""


class ByToken:
    """One row for each token, in corpus order."""

    missing = 0

    def __init__(self, rows: Iterable[Rows]) -> None:
        self._rows = (
            (part.source, line, word, part.text(row))
            for part in rows
            for row, (line, word) in enumerate(zip(part.lines, part.words, strict=True))
        )

    def texts(self, forms: Column, block: ConllBlock) -> Column:
        return Column.of(self._matching(forms, block))

    def _matching(self, forms: Column, block: ConllBlock) -> Iterator[str]:
        for index, form in zip(block.word_lines(), forms.tokens(), strict=True):
            if (row := next(self._rows, None)) is None:
                raise InputError(f"{block.where(index)}: the vector file ends before this token")
            source, line, word, text = row
            if canonical(form) not in (canonical(word), OTHER_SPELLING.get(word)):
                raise InputError(
                    f"{block.where(index)} has the word {form!r}, but {source}:{line} has {word!r}"
                )
            yield text

    def finish(self) -> None:
        if row := next(self._rows, None):
            raise InputError(f"{row[0]}:{row[1]}: the corpus ends before this row")


def mirror(source: Path, target: Path) -> list[tuple[Path, Path]]:
    """Each file to read, in corpus order, with the file to write."""
    if not source.is_dir():
        return [(source, target / source.name if target.is_dir() else target)]
    if target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target} lies in the corpus, {source}; choose another target")
    files = find_files([source])
    # What stands beside the sections, such as a README, is no part of the corpus.
    sections = [path for path in files if path.relative_to(source).parts[0].isdecimal()]
    return [(path, target / path.relative_to(source)) for path in sections or files]


def enrich(
    pairs: list[tuple[Path, Path]], vectors: ByType | ByToken, vector_file: Path, encoding: str
) -> int:
    """Write each copy. Returns the number of tokens."""
    tokens, inputs = 0, {path.resolve() for path in [vector_file, *(pair[0] for pair in pairs)]}
    for _, target in pairs:
        if str(target) != "-" and target.resolve() in inputs:
            raise InputError(
                f"{target} is an input and would be overwritten; choose another target"
            )
    for number, (source, target) in enumerate(pairs, 1):
        make_folder(target.parent)
        with output_stream(target, [source]) as stream:
            for block in read_blocks(source, Reading(encoding)):
                corpus, _ = block.parse(["form", "deps"], whole=True).checked()
                assert isinstance(block, ConllBlock)  # Text has no DEPS, and was refused.
                tokens += corpus.tokens
                stream.write(
                    write(corpus.with_columns(vector=vectors.texts(corpus["form"], block)))
                )
            if number == len(pairs):
                vectors.finish()
    return tokens
