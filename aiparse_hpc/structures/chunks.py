"""Batches of one rank's sentences, laid out for the chain recursion.

The text is cut into chunks of whole sentences. A chunk's sentences are laid end to end in STREAMS
streams that advance in step: row `t * STREAMS + i` is step t of stream i.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.corpus.shares.share import CHUNK_TOKENS, TextShare

# The matrix product of one step keeps this many rows of its result in registers.
STREAMS = 4
# A row is a token inside a sentence, the first token of one, or padding at the end of a stream.
INSIDE, FIRST, PADDING = 0, 1, 2


class Chunk(NamedTuple):
    """What each row of a chunk stands for."""

    tokens: np.ndarray  # The row's token within the batch, or -1 for padding.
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


class Batch(NamedTuple):
    """Some chunks of a share, as a text of their own."""

    tokens: np.ndarray  # Where each of its tokens stands in the share.
    offsets: np.ndarray  # Of its sentences.
    chunks: Chunks

    @property
    def most_rows(self) -> int:
        return int(np.diff(self.chunks.bounds).max(initial=0))


class ChunkedShare:
    """A rank's run of whole chunks. Their bounds and their numbers depend on the text alone."""

    def __init__(self, text: TextShare) -> None:
        self._offsets, self._cuts = text.corpus.offsets, text.chunk_cuts()
        # These rise, but skip some where a sentence is longer than a chunk.
        self._numbers = (text.first_token + self._offsets[self._cuts[:-1]]) // CHUNK_TOKENS

    def batch(self, remainders: range, modulus: int) -> Batch:
        """The chunks whose numbers leave one of these remainders."""
        first, last = self._numbers[[0, -1]] if len(self._numbers) else (0, -1)
        multiples = np.arange(first - first % modulus, last + 1, modulus)
        bounds = np.searchsorted(
            self._numbers, multiples[:, None] + [remainders.start, remainders.stop]
        )
        chosen, _ = spans(bounds.ravel(), 2 * np.arange(len(bounds)))
        sentences, sizes = spans(self._cuts, chosen)
        starts = self._offsets[sentences]
        offsets, cuts = offsets_of(self._offsets[sentences + 1] - starts), offsets_of(sizes)
        first_rows, rows = np.empty_like(starts), np.zeros_like(cuts)
        _fill_streams(offsets, cuts, first_rows, rows)
        empty = Chunk(
            tokens=np.full(rows[-1], -1, np.int32), kinds=np.full(rows[-1], PADDING, np.int8)
        )
        batch = Batch(np.empty(offsets[-1], np.int64), offsets, Chunks(bounds=rows, rows=empty))
        _place_tokens(starts, first_rows, batch)
        return batch


@jit
def _fill_streams(
    offsets: np.ndarray, cuts: np.ndarray, first_rows: np.ndarray, bounds: np.ndarray
) -> None:
    """Put each sentence at the end of its chunk's shortest stream. Note its row, and the bounds.

    The longest sentences go first, which leaves little padding. NumPy's reductions are avoided:
    loading a kernel that has one imports SciPy, which takes longer than a small run's training.
    """
    streams, order = np.zeros(STREAMS, np.int64), np.empty(len(offsets), np.int64)
    lengths = offsets[1:] - offsets[:-1]
    for chunk in range(len(cuts) - 1):
        for sentence in range(cuts[chunk], cuts[chunk + 1]):
            place = sentence
            while place > cuts[chunk] and lengths[order[place - 1]] < lengths[sentence]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = sentence
        streams[:] = steps = 0
        for sentence in order[cuts[chunk] : cuts[chunk + 1]]:
            shortest = 0
            for stream in range(1, STREAMS):
                shortest = stream if streams[stream] < streams[shortest] else shortest
            first_rows[sentence] = bounds[chunk] + streams[shortest] * STREAMS + shortest
            streams[shortest] += lengths[sentence]
            steps = max(steps, streams[shortest])
        bounds[chunk + 1] = bounds[chunk] + steps * STREAMS


@inner
def _place_tokens(starts: np.ndarray, first_rows: np.ndarray, batch: Batch) -> None:
    """Note each token's row and its place in the share, from those of its sentence's first."""
    rows = batch.chunks.rows
    for sentence in range(len(starts)):
        first = batch.offsets[sentence]
        for i in range(batch.offsets[sentence + 1] - first):
            row = np.uintp(first_rows[sentence] + STREAMS * i)
            rows.tokens[row], rows.kinds[row] = first + i, INSIDE if i else FIRST
            batch.tokens[np.uintp(first + i)] = starts[sentence] + i
