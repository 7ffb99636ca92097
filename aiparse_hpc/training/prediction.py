"""Annotating files part by part, on any number of ranks, in the order of the input.

In each round the root deals out the next parts, every rank annotates its own, and the ranks tell
each other the sizes of their results. Each rank reads and writes for itself where the files allow
it. Otherwise the root does: pipes, compressed files, and files that some rank cannot see.

The root also reads raw text, and deals it out in passages. The ranks segment those first and tell
each other how many sentences they found, so that each knows the numbers of its own.
"""

import contextlib
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from aiparse_hpc.corpus.corpus import SENTENCE_LAYERS, Corpus
from aiparse_hpc.corpus.formats.detection import File
from aiparse_hpc.corpus.formats.lines import name_of
from aiparse_hpc.corpus.formats.prose import open_prose
from aiparse_hpc.corpus.formats.raw import Passage, SegmentedBlock, batches
from aiparse_hpc.corpus.formats.text import TextBlock
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.reading import Reading, SentenceBlock, read_blocks
from aiparse_hpc.corpus.shares.spans import Span, is_large, spans_or_blocks
from aiparse_hpc.corpus.shares.writing import write_at
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.files import PARTIAL, output_stream, uncompressed
from aiparse_hpc.interfaces.annotator import Pipeline
from aiparse_hpc.interfaces.segmenting import Segmenter
from aiparse_hpc.interfaces.stage import Scores
from aiparse_hpc.parallel.world import World

# The ranks meet after about so much text each. Smaller parts are dealt to them in turn.
_ROUND_CHARACTERS = 1 << 18
# A round that puts no text on the root is so many times longer, which evens out the ranks' work.
_LONG_ROUND = 8
# Raw text has several times as many words in a character as a table, so its parts are smaller.
_RAW_CHARACTERS = 1 << 17

_Block = SentenceBlock | SegmentedBlock
# A fault in reading takes its turn, so that the first in the file is reported on any ranks.
_Part = Span | _Block | list[Passage] | InputError


class Files(NamedTuple):
    sources: list[Path]
    reading: Reading
    target: Path
    # Other files that the target must not replace.
    protected: list[Path]


def predict_files(
    world: World,
    pipeline: Pipeline,
    files: Files,
    keep: Collection[str] = (),
    segmenter: Segmenter | None = None,
) -> Scores:
    """With a `segmenter`, plain text is raw. Returns what the user should hear."""
    size = pipeline.main.block_characters
    large = world.on_root(lambda: [p.resolve() for p in files.sources if is_large(p, size)])
    parts = _parts(files.sources, files.reading, pipeline, segmenter)
    pending, batch = _portable(parts, _seen_by_all(world, large)), list[_Part]()
    numbering = segmenter and _Numbering(world, segmenter, pipeline.main.longest)

    def next_round() -> int:
        batch.clear()
        room = max(1, _ROUND_CHARACTERS // size) * world.size * _LONG_ROUND
        while room > 0 and (part := next(pending, None)):
            batch.append(part)
            is_light = output.aside and isinstance(part, Span) and part.data is None
            share = raw_block_size(pipeline) / size if isinstance(part, list) else 1
            room -= 1 if is_light else math.ceil(share * _LONG_ROUND)
        return len(batch)

    def refuse(number: int, faults: list[InputError | None]) -> None:
        _fail_with_lines(pipeline, batch[number], keep)
        raise cast(InputError, faults[number % world.size])

    with contextlib.ExitStack() as stack:
        output = _Output(world, files, stack)
        while count := world.on_root(next_round):
            mine = world.scatter([batch[rank :: world.size] for rank in range(world.size)])
            mine = numbering.segmented(mine, count) if numbering else mine
            results, fault = _annotate_parts(pipeline, mine, keep)
            failed = world.rank + len(results) * world.size if fault else count
            sound = int(world.minimum(np.array([failed]))[0])
            output.write(results[: len(range(world.rank, sound, world.size))], sound)
            if sound < count:
                world.on_root(partial(refuse, sound, world.gather(fault)))
        world.on_root(stack.close)
    return pipeline.main.summary(sum(world.gather(pipeline.main.tally()), Counter[str]()))


def annotate_files(
    pipeline: Pipeline,
    paths: list[Path],
    reading: Reading,
    keep: Collection[str] = (),
    segmenter: Segmenter | None = None,
) -> Iterator[Corpus]:
    """The corpora that `predict_files` would write, on this process alone."""
    numbering = segmenter and _Numbering(World(), segmenter, pipeline.main.longest)
    for part in _parts(paths, reading, pipeline, segmenter):
        blocks = _blocks(numbering.segmented([part], 1)[0] if numbering else part)
        try:
            yield from (annotate_block(pipeline, block, keep) for block in blocks)
        except InputError:
            _fail_with_lines(pipeline, part, keep)
            raise


def raw_block_size(pipeline: Pipeline) -> int:
    return min(pipeline.main.block_characters, _RAW_CHARACTERS)


def _parts(
    paths: list[Path], reading: Reading, pipeline: Pipeline, segmenter: Segmenter | None
) -> Iterator[Span | SentenceBlock | list[Passage]]:
    """Short files of raw text share a part."""
    size = pipeline.main.block_characters
    if not segmenter:
        yield from spans_or_blocks(paths, reading, size)
        return

    def items() -> Iterator[Span | SentenceBlock | Passage]:
        for number, path in enumerate(paths, 1):
            opened = open_prose(path, reading.encoding, reading.format, size)
            if isinstance(opened, Path):
                yield from spans_or_blocks([opened], reading, size)
            elif isinstance(opened, File):
                yield from read_blocks(opened, reading, size)
            else:
                for passage in segmenter.passages(opened, name_of(path)):
                    is_followed = passage.is_last and number < len(paths)
                    yield passage._replace(is_named=len(paths) > 1, precedes_document=is_followed)

    for is_raw, some in groupby(items(), lambda item: isinstance(item, Passage)):
        if is_raw:
            passages = cast(Iterator[Passage], some)
            yield from batches(passages, Passage.size, raw_block_size(pipeline))
        else:
            yield from cast(Iterator[Span | SentenceBlock], some)


class _Numbering:
    """Segments each round's raw text, and numbers its sentences on from those of the last."""

    def __init__(self, world: World, segmenter: Segmenter, longest: int | None) -> None:
        self._world, self._segmenter, self._longest, self._next = world, segmenter, longest, 1

    def segmented(self, mine: list[_Part], count: int) -> list[_Part]:
        """The round has `count` parts, of which this rank has these."""
        world, sizes = self._world, np.zeros(count, np.int64)
        parts = dict(zip(range(world.rank, count, world.size), mine, strict=True))
        raw = {
            n: self._segmenter(p, self._longest) for n, p in parts.items() if isinstance(p, list)
        }
        sizes[list(raw)] = list(map(len, raw.values()))
        firsts = self._next + offsets_of(world.sum(sizes))
        self._next = int(firsts[-1])
        for number, found in raw.items():
            parts[number] = self._segmenter.block(found, np.arange(*firsts[number : number + 2]))
        return list(parts.values())


def _portable(parts: Iterable[_Part], are_shared: bool) -> Iterator[_Part]:
    try:
        for part in parts:
            if isinstance(part, Span) and not are_shared:
                part = replace(part, data=part.read())
            yield part
    except InputError as error:
        yield error


def _seen_by_all(world: World, paths: list[Path]) -> bool:
    """Whether all ranks find the root's files by these names. A disk may be one node's own."""
    try:
        found = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]
    except OSError:
        found = None
    is_same = world.broadcast(found) == found and found is not None
    return bool(world.minimum(np.array([int(is_same)]))[0])


class _Output:
    """The target, which the root opens and closes. `aside` names it if every rank may write."""

    def __init__(self, world: World, files: Files, stack: contextlib.ExitStack) -> None:
        self._world, self._target, self._position = world, files.target, 0
        self._stream: BinaryIO

        def create() -> str:
            inputs = [*files.sources, *files.protected]
            self._stream = stack.enter_context(output_stream(files.target, inputs))
            is_plain = uncompressed(files.target) == files.target
            return str(getattr(self._stream, "name", "")) if is_plain else ""

        name = world.on_root(create)
        is_shared = world.size > 1 and name.endswith(PARTIAL) and _seen_by_all(world, [Path(name)])
        self.aside = name if is_shared else None

    def write(self, mine: list[bytes], count: int) -> None:
        """Write the first `count` results of a round, of which this rank has these."""
        world = self._world
        if not self.aside:
            hands = world.gather(mine)
            ordered = (hands[n % world.size][n // world.size] for n in range(count))
            world.on_root(lambda: self._stream.writelines(ordered))
            return
        sizes = np.zeros(count, np.int64)
        sizes[world.rank :: world.size] = list(map(len, mine))
        offsets = self._position + offsets_of(world.sum(sizes))
        self._position = int(offsets[-1])

        def write_own() -> None:
            for position, text in zip(offsets[world.rank :: world.size], mine, strict=False):
                write_at(str(self.aside), int(position), [text], self._target)

        world.on_each(write_own)


def annotate_block(pipeline: Pipeline, block: _Block, keep: Collection[str] = ()) -> Corpus:
    given = block.columns if isinstance(block, TextBlock | SegmentedBlock) else pipeline.requires
    if needed := {*pipeline.requires} - {*given}:
        raise InputError(
            f"{block.source} is plain text, but CoNLL with {', '.join(sorted(needed)).upper()} is "
            "needed here. Tag the text, or train a model with tags=predicted"
        )
    if isinstance(block, SegmentedBlock) and not block.is_tokenised:
        pipeline = replace(pipeline, check=replace(pipeline.check, is_segmented=True))
    corpus, lines = block.parse(pipeline.requires, whole=True).checked()
    try:
        return pipeline(corpus, keep)
    except SentenceError as error:
        raise InputError(f"{block.where(lines[error.sentence])}: {error}") from None


def _blocks(part: _Part) -> Iterable[_Block]:
    """Those of a part that is no longer raw."""
    if isinstance(part, InputError):
        raise part
    return part.blocks() if isinstance(part, Span) else [cast(_Block, part)]


def _fail_with_lines(pipeline: Pipeline, part: _Part, keep: Collection[str]) -> None:
    """A span that has failed is annotated again, now with the numbers of its lines."""
    for block in part.blocks(numbered=True) if isinstance(part, Span) else ():
        annotate_block(pipeline, block, keep)


def _annotate_parts(
    pipeline: Pipeline, parts: Iterable[_Part], keep: Collection[str]
) -> tuple[list[bytes], InputError | None]:
    """The output of each part up to the first fault, and that fault."""
    results: list[bytes] = []
    try:
        for part in parts:
            results.append(b"".join(_output_of(pipeline, block, keep) for block in _blocks(part)))
    except InputError as error:
        return results, error
    return results, None


def _output_of(pipeline: Pipeline, block: _Block, keep: Collection[str]) -> bytes:
    corpus = annotate_block(pipeline, block, keep)
    # Text is answered line by line, if a line can hold all that the model provides.
    layer, *others = pipeline.provides
    by_line = layer in SENTENCE_LAYERS or (isinstance(block, TextBlock) and layer != "head")
    if others or not by_line:
        return write(corpus)
    return write(corpus, layer if len(corpus) else "form")
