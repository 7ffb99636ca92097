"""What a call scores: a batch of sentences, against some tiles of hypothesis vectors.

The sentences are laid end to end, one word to a slot, so that a register holds neighbouring words.
Slots of zeros part them, so a window that leaves its sentence needs no special case.
"""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.models.kernel_perceptron.arcs.layout import ArcKernel, ArcLayout
from aiparse_hpc.models.kernel_perceptron.arcs.norms import extend_sum, side_norm
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable, dimensions_of

# The hypothesis vectors in a tile. A sentence's terms against so many stay in the cache.
TILE = 256
# The slots in a chunk, which fills two registers.
CHUNK = 2 * WIDTH


class TileJob(NamedTuple):
    """Score a batch's sentences from `start` up to `stop`, against every `tile_step`-th tile."""

    arcs: np.ndarray  # [hypothesis, (sentence, head, child)]
    weights: np.ndarray  # [hypothesis]
    first_tile: int
    tile_step: int
    start: int
    stop: int


class SentenceBatch(NamedTuple):
    """Word w of the i-th sentence has slot `roots[i] + w`.

    Scores lie in one flat array: the i-th sentence's [head, child] matrix starts at `arcs[i]`.
    They are summed as integers, of which `scales[arc]` make 1.
    """

    tokens: TokenTable
    sentences: np.ndarray
    lengths: np.ndarray
    roots: np.ndarray
    arcs: np.ndarray
    scales: np.ndarray
    # [chunk, dimension, slot in the chunk]. Tags hold their value squared.
    chunks: np.ndarray
    # For the Gaussian kernel only: squared lengths by [side, slot], and of `between` by arc.
    side_norms: np.ndarray
    between_norms: np.ndarray


def make_batch(
    kernel: ArcKernel, tokens: TokenTable, sentences: np.ndarray, scales: np.ndarray
) -> SentenceBatch:
    """`scales` has an entry for each of the `sentences`."""
    lengths = tokens.offsets[sentences + 1] - tokens.offsets[sentences]
    gap, gaussian = max(kernel.layout.reach, 1), kernel.function.gaussian
    roots, arcs = offsets_of(lengths + gap) + gap - 1, offsets_of((lengths + 1) ** 2)
    words = np.arange(lengths.sum()) - np.repeat(offsets_of(lengths)[:-1], lengths)
    rows = tokens.rows[np.repeat(tokens.offsets[sentences], lengths) + words]
    chunk, lane = np.divmod(np.repeat(roots[:-1], lengths) + words + 1, CHUNK)
    chunks = aligned_zeros((roots[-1] // CHUNK + 1, dimensions_of(tokens) + 1, CHUNK))
    dense, tags = tokens.vectors.shape[1], tokens.tags[rows].T
    chunks[chunk, :dense, lane] = tokens.vectors[rows]
    chunks[chunk, dense + tags, lane] = tokens.tag_values[tags] ** 2
    batch = SentenceBatch(
        tokens=tokens,
        sentences=sentences,
        lengths=lengths,
        roots=roots,
        arcs=arcs,
        scales=np.repeat(scales, np.diff(arcs)),
        chunks=chunks,
        side_norms=np.zeros((2, roots[-1] if gaussian else 0), np.float32),
        between_norms=np.zeros(arcs[-1] if gaussian else 0, np.float32),
    )
    if gaussian:
        _fill_norms(kernel.layout, batch, np.zeros(chunks.shape[1]))
    return batch


@inner
def _fill_norms(layout: ArcLayout, batch: SentenceBatch, total: np.ndarray) -> None:
    """Fill `side_norms`, and `between_norms` for the rightward arcs. `total` is scratch space."""
    for i, sentence in enumerate(batch.sentences):
        size, start = batch.lengths[i] + 1, batch.tokens.offsets[sentence]
        for low in range(size):
            for side in range(2):
                norm = side_norm(layout, batch.tokens, sentence, side, low)
                batch.side_norms[side, batch.roots[i] + low] = norm
            if layout.between >= 0:
                total[:] = norm = 0.0
                for high in range(low + 2, size):
                    norm += extend_sum(batch.tokens, start + high - 2, total)
                    arc = batch.arcs[i] + low * size + high
                    batch.between_norms[arc] = norm * layout.shares[high - low] ** 2
