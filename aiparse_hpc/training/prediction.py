"""Labelling a file block by block, on any number of ranks, in the order of the input."""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.conll import as_conll
from aiparse_hpc.corpus.formats.lines import join_lines
from aiparse_hpc.corpus.formats.text import TextBlock
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import SentenceBlock, read_blocks
from aiparse_hpc.corpus.sentences import Sentence, corpus_of, read_batches
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.files import output_stream
from aiparse_hpc.interfaces.stage import Arrays, Scores, SentencePredictor
from aiparse_hpc.parallel.world import World

if TYPE_CHECKING:
    from aiparse_hpc.training.model import Model

Write = Callable[[bytes], object]


def predict_file(
    world: World,
    model: "Model",
    source: Path,
    target: Path,
    encoding: str,
    given: str | None = None,
    keep: Collection[str] = (),
) -> Scores:
    """The root reads and writes; every rank labels. Returns the predictors' tallies on the root."""
    predictor, files = model.predictor, world.on_root(lambda: find_files([source]))
    streams: list[BinaryIO] = []
    inputs = [*files, *(model.path.glob("*.h5") if model.path.is_dir() else [model.path])]
    size = predictor.block_characters

    def write(text: bytes) -> None:
        streams[0].write(text)

    with contextlib.ExitStack() as stack:
        world.on_root(lambda: streams.append(stack.enter_context(output_stream(target, inputs))))
        if isinstance(predictor, SentencePredictor):
            reading = predictor.columns, encoding, given, size * world.size
            batches = (batch for file in files for batch in read_batches(file, *reading) if batch)
            _by_sentences(world, model, predictor, batches, write)
        else:
            blocks = (block for file in files for block in read_blocks(file, encoding, given, size))
            _by_blocks(world, partial(_label, model, keep), blocks, write)
        world.on_root(stack.close)
    tally = dict(sum(map(Counter, world.gather(predictor.tally())), Counter[str]()))
    return predictor.summary(tally) if isinstance(predictor, SentencePredictor) else dict(tally)


def _by_blocks(
    world: World,
    label: Callable[[SentenceBlock | None], bytes | InputError],
    blocks: Iterator[SentenceBlock],
    write: Write,
) -> None:
    batch: list[SentenceBlock | None] = []

    def read_batch() -> bool:
        batch[:] = islice(blocks, world.size)
        return bool(batch)

    def write_all(results: list[bytes | InputError]) -> None:
        for result in results:
            if isinstance(result, InputError):
                raise result
            write(result)

    while world.on_root(read_batch):
        block = world.scatter(batch + [None] * (world.size - len(batch)))
        results = world.gather(label(block))
        world.on_root(lambda: write_all(results))  # noqa: B023


def predict_block(model: "Model", block: SentenceBlock) -> tuple[Corpus, Arrays]:
    predictor = model.predictor
    if isinstance(block, TextBlock) and (needed := {*predictor.columns} - {*block.columns}):
        raise InputError(
            f"{block.source} is plain text, but CoNLL with {', '.join(sorted(needed)).upper()} is "
            f"needed here. Tag the text, or {predictor.remedy}"
        )
    corpus, lines = block.parse(predictor.columns).checked()
    try:
        return corpus, predictor.predict(model.respell(corpus)) if len(corpus) else {}
    except SentenceError as error:
        raise InputError(f"{block.where(lines[error.sentence])}: {error}") from None


def _label(
    model: "Model", keep: Collection[str], block: SentenceBlock | None
) -> bytes | InputError:
    if block is None:
        return b""
    try:
        corpus, predicted = predict_block(model, block)
    except InputError as error:
        return error
    if isinstance(block, TextBlock):
        if "head" not in predicted:
            return block.render(corpus, predicted) if predicted else block.text.encode()
        block = as_conll(block.parse(block.columns).corpus if block.mark else corpus)
    return block.render(corpus, predicted, keep)


def _by_sentences(
    world: World,
    model: "Model",
    predictor: SentencePredictor,
    batches: Iterator[list[Sentence]],
    write: Write,
) -> None:
    """A sentence's cost grows steeply with its length, so they are dealt out, longest first."""
    batch: list[Sentence] = []

    def read_batch() -> bool:
        batch[:] = next(batches, [])
        return bool(batch)

    def write_all(hands: list[list[int]], results: list[list[str]]) -> None:
        texts = [""] * len(batch)
        for hand, result in zip(hands, results, strict=True):
            for place, text in zip(hand, result, strict=True):
                texts[place] = text
        write(join_lines(texts).encode())

    while world.on_root(read_batch):
        order = sorted(
            (n for n, s in enumerate(batch) if s.form), key=lambda n: -len(batch[n].form)
        )
        # There and back again, so that no rank always gets the longest of a round.
        turn = 2 * world.size
        hands = [sorted(order[r::turn] + order[turn - 1 - r :: turn]) for r in range(world.size)]
        own = world.scatter([[batch[place] for place in hand] for hand in hands])
        corpus = model.respell(corpus_of(own, predictor.columns))
        texts = predictor.render(predictor.predict(corpus)) if own else []
        results = world.gather(texts)
        world.on_root(lambda: write_all(hands, results))  # noqa: B023
