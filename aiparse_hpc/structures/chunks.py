"""One rank's sentences, laid out for the chain recursion."""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.corpus.corpus import Corpus, offsets_of
from aiparse_hpc.parallel.sharding import balanced_bounds
from aiparse_hpc.parallel.world import World
from aiparse_hpc.structures.chain import FIRST, INSIDE, LANES, PADDING

# A chunk's tables fit in the second-level cache. Changing this changes how sums round.
CHUNK_TOKENS = 512


class Chunks(NamedTuple):
    """Chunk c is rows `bounds[c]` up to `bounds[c + 1]`."""

    bounds: np.ndarray
    tokens: np.ndarray  # Each row's token within the share, or -1 for padding.
    kinds: np.ndarray  # INSIDE, FIRST or PADDING.


class Share:
    """A rank's run of whole chunks. Where the chunks begin depends on the corpus alone."""

    def __init__(self, corpus: Corpus, world: World) -> None:
        cuts = np.searchsorted(corpus.offsets, np.arange(0, corpus.tokens, CHUNK_TOKENS))
        cuts = np.unique(np.append(cuts, len(corpus)))
        first, last = balanced_bounds(np.diff(corpus.offsets[cuts]), world.size)[world.rank :][:2]
        cuts = cuts[first : last + 1]
        offsets = corpus.offsets[cuts[0] : cuts[-1] + 1]
        self.tokens = slice(int(offsets[0]), int(offsets[-1]))
        self.offsets = offsets - offsets[0]
        self.chunks = _lay_out(self.offsets, cuts - cuts[0])
        self.most_rows = int(np.diff(self.chunks.bounds).max(initial=0))


def _lay_out(offsets: np.ndarray, cuts: np.ndarray) -> Chunks:
    lengths = np.diff(offsets)
    chunk = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
    filled = np.zeros((len(cuts) - 1, LANES), np.int64)
    first_rows = np.empty_like(lengths)
    _fill_lanes(np.lexsort((-lengths, chunk)), lengths, chunk, filled, first_rows)
    bounds = offsets_of(filled.max(axis=1) * LANES)
    first_rows += bounds[chunk]
    numbers = np.arange(offsets[-1])
    rows = np.repeat(first_rows - LANES * offsets[:-1], lengths) + LANES * numbers
    tokens, kinds = np.full(bounds[-1], -1, np.int32), np.full(bounds[-1], PADDING, np.int8)
    tokens[rows], kinds[rows] = numbers, INSIDE
    kinds[first_rows] = FIRST
    return Chunks(bounds, tokens, kinds)


@inner
def _fill_lanes(
    order: np.ndarray, lengths: np.ndarray, chunk: np.ndarray, filled: np.ndarray, rows: np.ndarray
) -> None:
    """Longest first, each into its chunk's shortest stream, which leaves little padding."""
    for sentence in order:
        streams, shortest = filled[chunk[sentence]], 0
        for lane in range(1, LANES):
            if streams[lane] < streams[shortest]:
                shortest = lane
        rows[sentence] = streams[shortest] * LANES + shortest
        streams[shortest] += lengths[sentence]
