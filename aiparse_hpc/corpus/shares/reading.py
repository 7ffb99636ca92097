"""Reading a text into the shares of all ranks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.reading import DEFAULT, Reading, read_source
from aiparse_hpc.corpus.shares.origins import origins_of
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.parallel.world import World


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

    def read() -> TextShare:
        source = read_source(files, columns, reading)
        share = TextShare.of(source.corpus)
        lines = np.searchsorted(source.corpus.offsets, share.corpus.offsets[:-1], "right") - 1
        breaks = np.diff(lines, prepend=-1) * (1 + source.empty_lines()[lines])
        origins = origins_of(source.file_numbers[lines], source.lines[lines], breaks)
        found = {"files": source.files, "is_conll": source.is_conll, "skipped": source.skipped}
        return replace(share, origins=origins, **found)

    return world.on_root(read).part(world)
