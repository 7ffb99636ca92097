"""Which rank reads what.

The files are laid end to end, and each rank takes an equal length. A file that lies across several
ranks has them as its team. If it is uncompressed plain text, each member reads its own range of
bytes. Otherwise the first member reads it, and deals its blocks out to the team.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.formats.detection import format_by_name, is_plain_text
from aiparse_hpc.corpus.reading import Reading, Source, read_parts
from aiparse_hpc.corpus.shares.ranges import BadLine, can_cut, can_seek, read_range
from aiparse_hpc.errors import InputError
from aiparse_hpc.files import uncompressed
from aiparse_hpc.parallel.world import World

# About how many bytes of text a compressed byte stands for.
_COMPRESSION = 3
_LARGE_BYTES = 1 << 24
# The columns that plain text has. It leaves the vectors blank.
_PLAIN_COLUMNS = {"form", "vector"}


class Job(NamedTuple):
    """A rank's part in reading a file."""

    file: int
    path: Path
    team: range
    # Where its bytes start and stop, if the file turns out to be plain text.
    own_range: tuple[int, int] | None = None


class Place(NamedTuple):
    """Blocks sort by their places into the order of the text."""

    file: int
    range_start: int
    block: int


class Delivery(NamedTuple):
    """A block on its way to the rank that will hold it: unsplit plain text, or parsed sentences."""

    place: Place
    content: bytes | Source | BadLine | None
    problems: Sequence[str] = ()


def plan(world: World, files: Sequence[Path], reading: Reading) -> list[Job]:
    """This rank's jobs, in the order of the text.

    The root reads alone where a limit calls for counting from the start, or where another rank
    cannot see what the root sees: a pipe, or a file on the root's own disk.
    """
    sizes = world.on_root(lambda: [_size(path) for path in files])
    if not reading.limit and all(size >= 0 for size in sizes):
        jobs = list(_divide(world, files, sizes))
        unseen = sum(_size(job.path) != sizes[job.file] for job in jobs)
        if not world.sum(np.array([unseen]))[0]:
            return jobs
    if not world.is_root:
        return []
    return [Job(number, path, range(world.size)) for number, path in enumerate(files)]


def is_large(jobs: list[Job], reading: Reading) -> bool:
    """Whether a rank with these jobs has enough text to repay loading a compiled kernel."""
    size = sum(_weight(job.path, _size(job.path)) / len(job.team) for job in jobs)
    return not reading.limit and size > _LARGE_BYTES


def _weight(path: Path, size: int) -> int:
    return (size + 1) * (1 if uncompressed(path) == path else _COMPRESSION)


def _size(path: Path) -> int:
    """Negative for anything but a regular file."""
    try:
        return path.stat().st_size if str(path) != "-" and path.is_file() else -1
    except OSError:
        return -1


def _divide(world: World, files: Sequence[Path], sizes: list[int]) -> Iterator[Job]:
    weights = list(map(_weight, files, sizes))
    # Lengths are counted in units of which a rank takes `length`, so that they are integers.
    length, end = sum(weights), 0
    for number, (path, size, weight) in enumerate(zip(files, sizes, weights, strict=True)):
        start, end = end, end + weight * world.size
        team = range(start // length, (end - 1) // length + 1)
        if world.rank in team:
            first, last = max(world.rank * length, start), min((world.rank + 1) * length, end)
            own_range = (
                (first - start) * size // (end - start),
                (last - start) * size // (end - start),
            )
            yield Job(number, path, team, own_range)


def deliveries(
    rank: int, jobs: list[Job], columns: Sequence[str], reading: Reading
) -> Iterator[tuple[int, Delivery]]:
    """Each block that this rank reads, with the rank that is to hold it."""
    room, turn = reading.limit or np.iinfo(int).max, 0
    for job in jobs:
        left = replace(reading, limit=room) if reading.limit else reading
        for is_dealt, delivery in _read(rank, job, columns, left) if room else ():
            yield job.team[turn % len(job.team)] if is_dealt else rank, delivery
            room -= len(delivery.content.corpus) if isinstance(delivery.content, Source) else 0
            turn += 1


def _read(
    rank: int, job: Job, columns: Sequence[str], reading: Reading
) -> Iterator[tuple[bool, Delivery]]:
    """The job's blocks, each with whether it is dealt out. A fault that ends the file is last."""
    start = blocks = 0
    contents: Iterator[tuple[bytes | Source | BadLine, list[str]]]
    try:
        is_plain = _suits_ranges(job.path, columns, reading)
        own_range = job.own_range if is_plain and can_seek(job.path) else None
        if not own_range and rank != job.team[0]:
            return
        if is_plain:
            start, stop = own_range or (0, math.inf)
            contents = ((text, []) for text in read_range(job.path, reading.encoding, start, stop))
        else:
            contents = read_parts(job.path, job.file, columns, reading)
        for content, problems in contents:
            yield not own_range, Delivery(Place(job.file, start, blocks), content, problems)
            blocks += 1
    except InputError as error:
        yield False, Delivery(Place(job.file, start, blocks), None, error.problems)


def _suits_ranges(path: Path, columns: Sequence[str], reading: Reading) -> bool:
    """Whether a file is plain text that can be read as bytes, with no check of its sentences."""
    has_checks = reading.limit or reading.longest or reading.one_tag
    return (
        {*columns} <= _PLAIN_COLUMNS
        and not has_checks
        and can_cut(reading.encoding)
        and _size(path) >= 0
        # Telling the format takes time, and a treebank may be thousands of files.
        and format_by_name(path) in ("text", None)
        and is_plain_text(path, reading.encoding, reading.format)
    )
