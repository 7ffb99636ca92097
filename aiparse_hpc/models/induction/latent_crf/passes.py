"""The two passes of the CRF autoencoder over one rank's chunks (see `autoencoder`).

The free pass sums over classes with the potentials phi[t, k] = exp(sum of token t's weights for k),
which gives Z. The clamped pass has phi[t, k] * theta[word at t, k], which gives C.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import pad_columns
from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.compiled.simd import WIDTH, exp, largest, load, maximum, splat, store
from aiparse_hpc.parallel.rows import SlotTables
from aiparse_hpc.structures import chain
from aiparse_hpc.structures.chain import (
    ALL_COUNTS,
    POSTERIORS,
    POTENTIAL_FLOOR,
    Transitions,
    Trellis,
)
from aiparse_hpc.structures.chunks import Chunks, chunk_at
from aiparse_hpc.structures.pair_chain import pair_forward_backward
from aiparse_hpc.structures.viterbi import NEVER

# Which passes to run.
FREE, CLAMPED, BOTH = 0, 1, 2
# What a mini-batch wants: ALL_COUNTS for the features, and the POSTERIORS for the words.
EVERYTHING = ALL_COUNTS + 1
_LOG_FLOOR = math.log(POTENTIAL_FLOOR)
# A running product saves a logarithm per token. It is cashed in long before float64 underflows.
_LEAST_PRODUCT = 1e-200


class CrfTables(NamedTuple):
    """All that the passes read and write on one rank."""

    features: SlotTables  # The weights of each token's attributes.
    words: SlotTables  # Theta for each token's word.
    free: Trellis
    clamped: Trellis
    mask: np.ndarray  # One row of scores that rules out the classes in the padding.

    @classmethod
    def of(cls, features: SlotTables, words: SlotTables, rows: int, classes: int) -> "CrfTables":
        free, mask = Trellis.of(rows, classes), pad_columns(np.zeros((1, classes)), NEVER)
        # The passes take turns, and a shared alpha leaves more room in the cache.
        clamped = Trellis.of(rows, classes)._replace(alpha=free.alpha)
        return cls(features=features, words=words, free=free, clamped=clamped, mask=mask)


@jit
def expect(chunks: Chunks, tables: CrfTables, edges: Transitions, passes: int, want: int) -> int:
    """Return log Z, log C or, for BOTH passes, log Z - log C, in fixed point.

    If ALL_COUNTS are wanted, the features' counts gain their expectations under that pass, or the
    free less the clamped ones. If POSTERIORS are, the words' counts gain the clamped posteriors.
    """
    free, clamped, words = tables.free, tables.clamped, tables.words
    by_pair = words.table.shape[1] > free.potentials.shape[1]
    counts_words = want == EVERYTHING or (want == POSTERIORS and not by_pair)
    result, want = 0, min(want, ALL_COUNTS)
    for index in range(len(chunks.bounds) - 1):
        chunk = chunk_at(chunks, index)
        shift = _exponentiate(chunk.tokens, tables.features, tables.mask, free.potentials)
        log_c = log_z = 0.0
        if passes != FREE and by_pair:
            log_c = pair_forward_backward(free.potentials, clamped, chunk, edges, words, want)
        elif passes != FREE:
            log_c = _reconstruct(chunk.tokens, free.potentials, words, clamped.potentials)
            log_c += chain.forward_backward(clamped, chunk, edges, want)
        if passes != CLAMPED:
            log_z = chain.forward_backward(free, chunk, edges, want)
        result += chain.fixed(log_z - log_c if passes == BOTH else shift + log_z + log_c)

        posteriors = clamped.posteriors if passes == CLAMPED else free.posteriors
        if want == ALL_COUNTS:
            if passes == BOTH:
                _subtract(posteriors[: len(chunk.tokens)], clamped.posteriors)
            chain.add_posteriors(posteriors, chunk, tables.features)
        if counts_words:
            chain.add_posteriors(clamped.posteriors, chunk, words)
    return result


@inner
def _exponentiate(
    tokens: np.ndarray, features: SlotTables, mask: np.ndarray, potentials: np.ndarray
) -> float:
    """Set each token's potentials, divided by its greatest. Return the log of all the divisors."""
    shift = 0.0
    for row, token in enumerate(tokens):
        top = splat(-np.inf)
        for column in range(0, potentials.shape[1], WIDTH):
            lanes = load(mask, 0, column)
            for index in range(features.slots.shape[1]):
                lanes += load(features.table, features.slots[max(token, 0), index], column)
            store(potentials, row, column, lanes)
            top = maximum(top, lanes)
        greatest = largest(top)
        shift += greatest if token >= 0 else 0.0
        for column in range(0, potentials.shape[1], WIDTH):
            lanes = load(potentials, row, column) - splat(greatest)
            store(potentials, row, column, exp(maximum(lanes, splat(_LOG_FLOOR))))
    return shift


@inner
def _reconstruct(
    tokens: np.ndarray, potentials: np.ndarray, words: SlotTables, clamped: np.ndarray
) -> float:
    """Set `clamped` to the potentials times theta, and rescale it as `_exponentiate` does."""
    shift, product = 0.0, 1.0
    for row, token in enumerate(tokens):
        word, top = words.slots[max(token, 0), 0], splat(0)
        for column in range(0, potentials.shape[1], WIDTH):
            lanes = load(potentials, row, column) * load(words.table, word, column)
            store(clamped, row, column, lanes)
            top = maximum(top, lanes)
        greatest = largest(top)
        product *= greatest if token >= 0 else 1.0
        if product < _LEAST_PRODUCT:
            shift, product = shift + math.log(product), 1.0
        scale = splat(np.float32(1) / greatest)
        for column in range(0, potentials.shape[1], WIDTH):
            lanes = load(clamped, row, column) * scale
            store(clamped, row, column, maximum(lanes, splat(POTENTIAL_FLOOR)))
    return shift + math.log(product)


@inner
def _subtract(free: np.ndarray, clamped: np.ndarray) -> None:
    """Take the clamped posteriors from the free ones, in place."""
    for row in range(len(free)):
        for k in range(free.shape[1]):
            free[row, k] -= clamped[row, k]
