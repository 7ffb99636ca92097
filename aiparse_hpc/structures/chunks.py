"""One rank's sentences, laid out for the chain recursion.

The corpus is cut into chunks of whole sentences. A chunk's sentences are laid end to end in STREAMS
streams that advance in step: row `t * STREAMS + i` is step t of stream i.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import Corpus, offsets_of
from aiparse_hpc.parallel.sharding import balanced_bounds
from aiparse_hpc.parallel.world import World

# The matrix product of one step keeps this many rows of its result in registers.
STREAMS = 4
# A row is a token inside a sentence, the first token of one, or padding at the end of a stream.
INSIDE, FIRST, PADDING = 0, 1, 2
# A chunk's tables fit in the second-level cache. Changing this changes how sums round.
CHUNK_TOKENS = 512


class Chunk(NamedTuple):
    """What each row of a chunk stands for."""

    tokens: np.ndarray  # The row's token within the share, or -1 for padding.
    kinds: np.ndarray  # INSIDE, FIRST or PADDING.


class Chunks(NamedTuple):
    """Chunk c is the part of `rows` from `bounds[c]` up to `bounds[c + 1]`."""

    bounds: np.ndarray
    rows: Chunk


@jit
def chunk_at(chunks: Chunks, index: int) -> Chunk:
    """Return the rows of one chunk."""
    start, stop = chunks.bounds[index], chunks.bounds[index + 1]
    return Chunk(tokens=chunks.rows.tokens[start:stop], kinds=chunks.rows.kinds[start:stop])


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
    filled = np.zeros((len(cuts) - 1, STREAMS), np.int64)
    first_rows = np.empty_like(lengths)
    _fill_streams(np.lexsort((-lengths, chunk)), lengths, chunk, filled, first_rows)
    bounds = offsets_of(filled.max(axis=1) * STREAMS)
    first_rows += bounds[chunk]
    numbers = np.arange(offsets[-1])
    rows = np.repeat(first_rows - STREAMS * offsets[:-1], lengths) + STREAMS * numbers
    tokens, kinds = np.full(bounds[-1], -1, np.int32), np.full(bounds[-1], PADDING, np.int8)
    tokens[rows], kinds[rows] = numbers, INSIDE
    kinds[first_rows] = FIRST
    return Chunks(bounds=bounds, rows=Chunk(tokens=tokens, kinds=kinds))


@inner
def _fill_streams(
    order: np.ndarray, lengths: np.ndarray, chunk: np.ndarray, filled: np.ndarray, rows: np.ndarray
) -> None:
    """Put each sentence of `order` at the end of its chunk's shortest stream, and note its row.

    If the longest sentences come first, this leaves little padding.
    """
    for sentence in order:
        streams, shortest = filled[chunk[sentence]], 0
        for stream in range(1, STREAMS):
            if streams[stream] < streams[shortest]:
                shortest = stream
        rows[sentence] = streams[shortest] * STREAMS + shortest
        streams[shortest] += lengths[sentence]
