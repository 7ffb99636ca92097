"""Annotating a file block by block, on any number of ranks, in the order of the input."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice
from typing import BinaryIO

from aiparse_hpc.corpus.corpus import SENTENCE_LAYERS, Corpus
from aiparse_hpc.corpus.formats.text import TextBlock
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.reading import SentenceBlock
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.interfaces.annotator import Pipeline
from aiparse_hpc.interfaces.stage import Scores
from aiparse_hpc.parallel.world import World

# The ranks meet after about so much text each. Smaller blocks are dealt to them in turn.
_ROUND_CHARACTERS = 1 << 18


def predict_blocks(
    world: World,
    pipeline: Pipeline,
    blocks: Iterable[SentenceBlock],
    output: contextlib.AbstractContextManager[BinaryIO],
    keep: Collection[str] = (),
) -> Scores:
    """The root reads and writes, and every rank annotates. Returns what the user should hear."""
    each = max(1, _ROUND_CHARACTERS // pipeline.main.block_characters)
    pending, batch, streams = iter(blocks), list[SentenceBlock](), list[BinaryIO]()

    def read_batch() -> bool:
        batch[:] = islice(pending, each * world.size)
        return bool(batch)

    def write_batch(hands: list[list[bytes | InputError]]) -> None:
        for number in range(len(batch)):
            result = hands[number % world.size][number // world.size]
            if isinstance(result, InputError):
                raise result
            streams[0].write(result)

    with contextlib.ExitStack() as stack:
        world.on_root(lambda: streams.append(stack.enter_context(output)))
        while world.on_root(read_batch):
            mine = world.scatter([batch[rank :: world.size] for rank in range(world.size)])
            hands = world.gather([_output_of(pipeline, block, keep) for block in mine])
            world.on_root(lambda: write_batch(hands))  # noqa: B023
        world.on_root(stack.close)
    return pipeline.main.summary(sum(world.gather(pipeline.main.tally()), Counter[str]()))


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


def _output_of(
    pipeline: Pipeline, block: SentenceBlock, keep: Collection[str]
) -> bytes | InputError:
    """A fault is returned, so that the root can report the first in the file."""
    try:
        corpus = annotate_block(pipeline, block, keep)
    except InputError as error:
        return error
    # Text is answered line by line, if a line can hold all that the model provides.
    layer, *others = pipeline.provides
    by_line = layer in SENTENCE_LAYERS or (isinstance(block, TextBlock) and layer != "head")
    if others or not by_line:
        return write(corpus)
    return write(corpus, layer if len(corpus) else "form")
