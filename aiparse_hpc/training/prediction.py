"""Labelling a file block by block, on any number of ranks, in the order of the input."""

import contextlib
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from aiparse_hpc.corpus.conll import as_conll
from aiparse_hpc.corpus.reading import SentenceBlock, read_blocks
from aiparse_hpc.corpus.text import TextBlock, join_lines
from aiparse_hpc.errors import InputError, SentenceError, refuse
from aiparse_hpc.files import output_stream
from aiparse_hpc.parallel.world import World
from aiparse_hpc.stage import Predictor

if TYPE_CHECKING:
    from aiparse_hpc.training.model import Model


def predict_file(
    world: World, model: "Model", source: Path, target: Path, encoding: str
) -> dict[str, int]:
    """The root reads and writes; every rank labels. Returns the predictors' tallies on the root."""
    predictor = model.predictor
    blocks = read_blocks(source, encoding, predictor.block_characters)
    batch: list[SentenceBlock | None] = []
    streams: list[BinaryIO] = []
    inputs = [source, *(model.path.glob("*.h5") if model.path.is_dir() else [model.path])]

    def read_batch() -> bool:
        batch[:] = islice(blocks, world.size)
        return bool(batch)

    def write(results: list[bytes | InputError]) -> None:
        for result in results:
            if isinstance(result, InputError):
                raise result
            streams[0].write(result)

    with contextlib.ExitStack() as stack:
        world.on_root(lambda: streams.append(stack.enter_context(output_stream(target, inputs))))
        while world.on_root(read_batch):
            block = world.scatter(batch + [None] * (world.size - len(batch)))
            results = world.gather(_label(predictor, block))
            world.on_root(lambda: write(results))  # noqa: B023
        world.on_root(stack.close)
    return dict(sum(map(Counter, world.gather(predictor.tally())), Counter[str]()))


def _label(predictor: Predictor, block: SentenceBlock | None) -> bytes | InputError:
    if block is None:
        return b""
    try:
        problems: list[str] = []
        corpus, lines = block.parse(predictor.columns, problems)
        refuse(problems)
        if not len(corpus):
            kept = block.lines if isinstance(block, TextBlock) else filter(None, block.lines)
            return join_lines(kept).encode()
        predicted = predictor.predict(corpus)
    except SentenceError as error:
        return InputError(f"{block.where(lines[error.sentence])}: {error}")
    except InputError as error:
        return error
    if isinstance(block, TextBlock) and "head" in predicted:
        block = as_conll(corpus)
    return block.render(corpus, predicted).encode()
