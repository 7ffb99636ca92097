"""Annotating files part by part, on any number of ranks, in the order of the input.

In each round the root deals out the next parts, every rank annotates its own, and the ranks tell
each other the sizes of their results. Each rank reads and writes for itself where the files allow
it. Otherwise the root does: pipes, compressed files, and files that some rank cannot see.
"""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from aiparse_hpc.corpus.corpus import SENTENCE_LAYERS, Corpus, offsets_of
from aiparse_hpc.corpus.formats.text import TextBlock
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.reading import Reading, SentenceBlock
from aiparse_hpc.corpus.shares.spans import Span, is_large, spans_or_blocks
from aiparse_hpc.corpus.shares.writing import write_at
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.files import PARTIAL, output_stream, uncompressed
from aiparse_hpc.interfaces.annotator import Pipeline
from aiparse_hpc.interfaces.stage import Scores
from aiparse_hpc.parallel.world import World

# The ranks meet after about so much text each. Smaller parts are dealt to them in turn.
_ROUND_CHARACTERS = 1 << 18
# A round that puts no text on the root is so many times longer, which evens out the ranks' work.
_LONG_ROUND = 8

# A fault in reading takes its turn, so that the first in the file is reported on any ranks.
_Part = Span | SentenceBlock | InputError


class Files(NamedTuple):
    sources: list[Path]
    reading: Reading
    target: Path
    # Other files that the target must not replace.
    protected: list[Path]


def predict_files(
    world: World, pipeline: Pipeline, files: Files, keep: Collection[str] = ()
) -> Scores:
    """Returns what the user should hear."""
    size = pipeline.main.block_characters
    large = world.on_root(lambda: [p.resolve() for p in files.sources if is_large(p, size)])
    pending, batch = _parts(files, size, _seen_by_all(world, large)), list[_Part]()

    def next_round() -> int:
        batch.clear()
        room = max(1, _ROUND_CHARACTERS // size) * world.size * _LONG_ROUND
        while room > 0 and (part := next(pending, None)):
            batch.append(part)
            is_light = output.aside and isinstance(part, Span) and part.data is None
            room -= 1 if is_light else _LONG_ROUND
        return len(batch)

    def refuse(number: int, faults: list[InputError | None]) -> None:
        """A span is annotated again, now with the numbers of its lines."""
        if isinstance(span := batch[number], Span):
            for block in span.blocks(numbered=True):
                annotate_block(pipeline, block, keep)
        raise cast(InputError, faults[number % world.size])

    with contextlib.ExitStack() as stack:
        output = _Output(world, files, stack)
        while count := world.on_root(next_round):
            mine = world.scatter([batch[rank :: world.size] for rank in range(world.size)])
            results, fault = _annotate_parts(pipeline, mine, keep)
            failed = world.rank + len(results) * world.size if fault else count
            sound = int(world.minimum(np.array([failed]))[0])
            output.write(results[: len(range(world.rank, sound, world.size))], sound)
            if sound < count:
                world.on_root(partial(refuse, sound, world.gather(fault)))
        world.on_root(stack.close)
    return pipeline.main.summary(sum(world.gather(pipeline.main.tally()), Counter[str]()))


def _parts(files: Files, size: int, are_shared: bool) -> Iterator[_Part]:
    try:
        for part in spans_or_blocks(files.sources, files.reading, size):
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


def annotate_block(pipeline: Pipeline, block: SentenceBlock, keep: Collection[str] = ()) -> Corpus:
    if isinstance(block, TextBlock) and (needed := {*pipeline.requires} - {*block.columns}):
        raise InputError(
            f"{block.source} is plain text, but CoNLL with {', '.join(sorted(needed)).upper()} is "
            "needed here. Tag the text, or train a model with tags=predicted"
        )
    corpus, lines = block.parse(pipeline.requires, whole=True).checked()
    try:
        return pipeline(corpus, keep)
    except SentenceError as error:
        raise InputError(f"{block.where(lines[error.sentence])}: {error}") from None


def _annotate_parts(
    pipeline: Pipeline, parts: Iterable[_Part], keep: Collection[str]
) -> tuple[list[bytes], InputError | None]:
    """The output of each part up to the first fault, and that fault."""
    results: list[bytes] = []
    try:
        for part in parts:
            if isinstance(part, InputError):
                raise part
            blocks = part.blocks() if isinstance(part, Span) else [part]
            results.append(b"".join(_output_of(pipeline, block, keep) for block in blocks))
    except InputError as error:
        return results, error
    return results, None


def _output_of(pipeline: Pipeline, block: SentenceBlock, keep: Collection[str]) -> bytes:
    corpus = annotate_block(pipeline, block, keep)
    # Text is answered line by line, if a line can hold all that the model provides.
    layer, *others = pipeline.provides
    by_line = layer in SENTENCE_LAYERS or (isinstance(block, TextBlock) and layer != "head")
    if others or not by_line:
        return write(corpus)
    return write(corpus, layer if len(corpus) else "form")
