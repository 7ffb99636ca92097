"""A corpus as a stream of stretches of whole sentences, so that memory does not grow with it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, OtherLines, column_of
from aiparse_hpc.corpus.formats.detection import File, open_file
from aiparse_hpc.corpus.formats.lines import Whole, name_of
from aiparse_hpc.corpus.reading import DEFAULT, Reading, Source, read_parts, refuse_unusable
from aiparse_hpc.errors import InputError, refuse


def stream_source(
    paths: Sequence[Path | File],
    columns: Sequence[str] = ("form",),
    reading: Reading = DEFAULT,
    whole: Whole = False,
    fallback: bool = False,
) -> Iterator[Source]:
    """`read_source` in stretches, none of them empty. `fallback` is that of `open_file`.

    No stretch follows a fault, but the files are read to their end, so as to list every fault.
    """
    names = [name_of(path.path if isinstance(path, File) else path) for path in paths]
    problems: list[str] = []
    kinds: dict[bool, str] = {}
    held: list[Source] = []
    for number, file in enumerate(paths):
        try:
            if not isinstance(file, File):
                file = open_file(file, reading.encoding, reading.format, fallback=fallback)
            for part, faults in read_parts(file, number, columns, reading, whole):
                problems += faults
                if len(part.corpus):
                    kinds[part.is_conll] = names[number]
                if problems or len(kinds) > 1:
                    continue
                # A block of comments alone stays with its neighbour.
                if len(part.corpus) and any(len(earlier.corpus) for earlier in held):
                    yield joined(held)
                    held = []
                held.append(replace(part, files=names))
        except InputError as error:
            problems += error.problems
    refuse_unusable(names, kinds, problems, [])
    yield joined(held)


def joined(stretches: Sequence[Source]) -> Source:
    """Consecutive stretches of one stream, as one."""
    return replace(
        max(stretches, key=lambda stretch: len(stretch.corpus)),
        corpus=Corpus.join([stretch.corpus for stretch in stretches]),
        file_numbers=np.concatenate([stretch.file_numbers for stretch in stretches]),
        lines=np.concatenate([stretch.lines for stretch in stretches]),
    )


def between(source: Source, start: int, stop: int) -> Source:
    """The sentences from `start` up to `stop`, with the other lines around them."""
    corpus, sentences = source.corpus, slice(start, stop)
    if stop - start == len(corpus):
        return source
    first, end = corpus.offsets[[start, stop]]
    places, texts = corpus.other_lines
    kept = (places >= 2 * first) & ((places < 2 * end) | (stop == len(corpus)))
    part = Corpus(
        offsets=corpus.offsets[start : stop + 1] - first,
        columns={n: column_of(c.values, c.ids[first:end]) for n, c in corpus.columns.items()},
        heads=None if corpus.heads is None else corpus.heads[first:end],
        other_lines=OtherLines(places[kept] - 2 * first, texts[kept]),
    )
    numbers, lines = source.file_numbers[sentences], source.lines[sentences]
    return replace(source, corpus=part, file_numbers=numbers, lines=lines)


class DeferredCheck:
    """A check of whole sentences, whose first complaint waits until the stream has ended."""

    def __init__(self, check: Callable[[Corpus], None]) -> None:
        self._check = check
        self.problems: list[str] = []

    def add(self, stretch: Source) -> None:
        try:
            stretch.check(self._check)
        except InputError as error:
            self.problems = self.problems or error.problems

    def refuse(self) -> None:
        refuse(self.problems)
