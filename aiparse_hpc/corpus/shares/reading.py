"""Reading a text into the shares of all ranks, none of which reads or holds all of it.

`jobs` says who reads what. A rank keeps the blocks that it gets in a `holding`, with a vocabulary
of its own. `stitching` then places each block in the whole text, and `assembly` merges the
vocabularies and evens out the shares. The result is that of `read_source`, whatever the ranks.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.formats.lines import name_of
from aiparse_hpc.corpus.reading import DEFAULT, Reading, refuse_unusable
from aiparse_hpc.corpus.shares.assembly import assemble
from aiparse_hpc.corpus.shares.holding import Holding
from aiparse_hpc.corpus.shares.jobs import Delivery, deliveries, is_large, plan
from aiparse_hpc.corpus.shares.share import TextShare, count_values
from aiparse_hpc.corpus.shares.stitching import Stitching
from aiparse_hpc.errors import InputError, Stopped
from aiparse_hpc.parallel.world import World

log = logging.getLogger(__name__)

# The ranks meet after each has read so much, or for so long.
_ROUND_BYTES, _ROUND_SECONDS = 1 << 23, 0.25
_LOG_SECONDS = 5.0
# A short read is finished even after a signal, so that the run gets as far as a checkpoint.
_PATIENCE_SECONDS = 2.0


def read_share(
    world: World,
    files: Sequence[Path],
    reading: Reading = DEFAULT,
    columns: Sequence[str] = ("form",),
    stop: Callable[[], str] = str,
) -> TextShare:
    """This rank's share of the files. Every rank calls this, and any error is raised on all.

    `columns` include "form". `stop` is asked now and then whether the rank has a reason to give
    up, such as a signal. If any has, all raise Stopped.
    """
    holding = Holding(columns)
    stitching = read_into(world, holding, files, reading, columns, stop)
    mine = assemble(world, holding, stitching)
    return TextShare(
        corpus=mine.corpus,
        word_counts=world.sum(count_values(mine.corpus["form"])),
        first_token=int(mine.token_bounds[world.rank]),
        first_sentence=int(mine.sentence_bounds[world.rank]),
        tokens=stitching.tokens,
        sentences=int(mine.sentence_bounds[-1]),
        files=list(map(name_of, files)),
        origins=mine.origins,
        is_conll=True in stitching.kinds,
        skipped=stitching.skipped,
    ).with_fingerprint(world)


def read_into(
    world: World,
    holding: Holding,
    files: Sequence[Path],
    reading: Reading,
    columns: Sequence[str],
    stop: Callable[[], str] = str,
) -> Stitching:
    """Fill every rank's holding with its blocks, and return where they stand in the whole text."""
    jobs, names = plan(world, files, reading), list(map(name_of, files))
    if is_large(jobs, reading):
        from aiparse_hpc.corpus.shares.compiled_vocabulary import CompiledVocabulary

        holding.vocabularies["form"] = CompiledVocabulary()
    _read_in_rounds(world, deliveries(world.rank, jobs, columns, reading), holding, stop)
    outlines = list(chain(*world.gather_everywhere(holding.outlines)))
    stitching = Stitching(outlines, names, reading.encoding)
    try:
        refuse_unusable(names, stitching.kinds, stitching.problems, stitching.skipped)
    except InputError as error:
        error.on_all_ranks = True
        raise
    return stitching


def _read_in_rounds(
    world: World, blocks: Iterator[tuple[int, Delivery]], holding: Holding, stop: Callable[[], str]
) -> None:
    started = logged = time.monotonic()
    while True:
        outgoing = _read_a_round(blocks)
        for delivery in chain(*world.send_each(outgoing).values()):
            holding.add(delivery)
        now = time.monotonic()
        reason = stop() if now - started >= _PATIENCE_SECONDS else ""
        news = np.array([len(outgoing), len(reason), holding.tokens])
        is_unfinished, has_reason, tokens = world.sum(news).tolist()
        if not is_unfinished:
            return
        if has_reason:
            reason = max(world.gather_everywhere(reason))
            raise Stopped(f"stopped by {reason} while reading; run the same command again")
        if world.is_root and now - logged >= _LOG_SECONDS:
            log.info(f"reading: {tokens:,} tokens after {now - started:.0f} s")
            logged = now


def _read_a_round(blocks: Iterator[tuple[int, Delivery]]) -> dict[int, list[Delivery]]:
    """The next blocks, by the rank that is to hold them."""
    outgoing: dict[int, list[Delivery]] = defaultdict(list)
    size, deadline = 0, time.monotonic() + _ROUND_SECONDS
    for rank, delivery in blocks:
        outgoing[rank].append(delivery)
        size += len(delivery.content) if isinstance(delivery.content, bytes) else 0
        if size >= _ROUND_BYTES or time.monotonic() > deadline:
            break
    return outgoing
