"""One file from the shares of all ranks, in order."""

import contextlib
import os
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus, OtherLines
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.shares.checksums import joint_crc
from aiparse_hpc.corpus.shares.share import TextShare, count_values
from aiparse_hpc.errors import AiparseError
from aiparse_hpc.files import replacing
from aiparse_hpc.parallel.world import World

# The root alone writes a file of up to this size, or one that lies on a disk of its own.
SMALL_BYTES = 1 << 23


class Output(NamedTuple):
    """One rank's part of a file: how many bytes it has, and those bytes, a block at a time."""

    size: int
    blocks: Iterable[bytes]


def label_lines(share: TextShare, labels: np.ndarray) -> Output:
    """A number for each token of the share, on lines that align with those of the text."""
    classes = int(labels.max(initial=0)) + 1  # In the labels' own type, 255 + 1 may be 0.
    column = Column(list(map(str, range(classes))), labels)
    widths = np.array([len(value) + 1 for value in column.values])
    empty = (share.line_breaks() - 1).clip(0).sum()
    return Output(int(count_values(column) @ widths + empty), _lines(share, column))


def _lines(share: TextShare, column: Column) -> Iterator[bytes]:
    for start, stretch in share.stretches():
        breaks = share.line_breaks(start, start + len(stretch) + 1)
        empty = np.repeat(stretch.offsets[:-1], (breaks[:-1] - 1).clip(0))
        ids = column.ids[share.corpus.offsets[start] :][: stretch.tokens]
        lines = Corpus(
            stretch.offsets[np.concatenate([[True], breaks[1:-1] > 0, [True]])],
            {"label": Column(column.values, ids)},
            other_lines=OtherLines(2 * empty, np.full(len(empty), "", object)),
        )
        text = write(lines, "label")
        yield text if breaks[-1] else text[:-1] + b" "


def write_in_order(
    world: World, path: Path, output: Output, announce: Callable[[int], object] = int
) -> int:
    """Write every rank's output as one file, which appears whole or not at all.

    Returns the file's CRC-32. Every rank passes that to `announce` before the file takes its name.
    """
    sizes, crc = world.gather_everywhere(output.size), 0

    def blocks() -> Iterator[bytes]:
        nonlocal crc
        for block in output.blocks:
            crc = zlib.crc32(block, crc)
            yield block

    with contextlib.ExitStack() as stack:
        opened: list[BinaryIO] = []

        def create() -> str:
            opened.append(stack.enter_context(replacing(path)))
            return opened[0].name

        aside = world.on_root(create, "checkpoint")
        if sum(sizes) > SMALL_BYTES and all(world.gather_everywhere(os.path.exists(aside))):
            world.on_each(lambda: write_at(aside, sum(sizes[: world.rank]), blocks(), path))
        else:
            arriving = world.in_turn([world.on_each(lambda: b"".join(blocks()))])
            world.on_each(lambda: _write_on_root(world, aside, arriving, path))
        crc = joint_crc(world, crc, output.size)
        announce(crc)
        world.on_root(stack.close, "checkpoint")
    return crc


def _write_on_root(world: World, aside: str, arriving: Iterator[bytes], path: Path) -> None:
    try:
        if world.is_root:
            write_at(aside, 0, arriving, path)
    finally:
        deque(arriving, maxlen=0)  # The other ranks send their parts even if writing fails.


def write_at(aside: str, position: int, blocks: Iterable[bytes], path: Path) -> None:
    """Write part of the file that is to become `path`, while other ranks write other parts."""
    try:
        # Unless writes are synchronous, an NFS client may widen them to whole pages, and so
        # overwrite the end of a neighbour's part.
        with open(os.open(aside, os.O_WRONLY | os.O_DSYNC), "wb") as stream:
            stream.seek(position)
            stream.writelines(blocks)
    except OSError as error:
        raise AiparseError(f"cannot write {path}: {error.strerror}") from None
