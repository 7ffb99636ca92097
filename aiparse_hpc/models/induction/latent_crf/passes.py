"""The passes of a linear-chain CRF over one rank's chunks: free, and clamped to the words."""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.compiled.simd import WIDTH, exp, largest, load, maximum, splat, store
from aiparse_hpc.structures import chain
from aiparse_hpc.structures.chain import POTENTIAL_FLOOR, Scratch, Transitions
from aiparse_hpc.structures.chunks import Chunks
from aiparse_hpc.structures.pair_chain import pair_forward_backward

_LOG_FLOOR = math.log(POTENTIAL_FLOOR)


class Rows(NamedTuple):
    """A Route's arrays: token t reads `table[slots[t]]` and adds to `counts[slots[t]]`."""

    slots: np.ndarray
    table: np.ndarray
    counts: np.ndarray


@inner
def _exponentiate(
    tokens: np.ndarray, features: Rows, mask: np.ndarray, potentials: np.ndarray
) -> float:
    """Each token's potentials, relative to its greatest. Returns the log of the divisors."""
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
    tokens: np.ndarray, potentials: np.ndarray, words: Rows, clamped: np.ndarray
) -> float:
    """The potentials times theta, rescaled as in `_exponentiate`."""
    shift, product = 0.0, 1.0
    for row, token in enumerate(tokens):
        word, top = words.slots[max(token, 0), 0], splat(0)
        for column in range(0, potentials.shape[1], WIDTH):
            lanes = load(potentials, row, column) * load(words.table, word, column)
            store(clamped, row, column, lanes)
            top = maximum(top, lanes)
        greatest = largest(top)
        product *= greatest if token >= 0 else 1.0
        if product < 1e-200:
            shift, product = shift + math.log(product), 1.0
        scale = splat(np.float32(1) / greatest)
        for column in range(0, potentials.shape[1], WIDTH):
            lanes = load(clamped, row, column) * scale
            store(clamped, row, column, maximum(lanes, splat(POTENTIAL_FLOOR)))
    return shift + math.log(product)


@jit
def expect(
    chunks: Chunks,
    transitions: Transitions,
    mask: np.ndarray,
    features: Rows,
    words: Rows,
    free: bool,
    clamp: bool,
    count_words: bool,
    scratch: Scratch,
    tables: np.ndarray,
    edge_counts: np.ndarray,
) -> np.int64:
    """With both passes: log Z - log C, with E_free - E_clamped added to the features' counts.

    With one pass: its own log sum and expectations. `count_words` sends the clamped posteriors to
    the words' counts instead. `edge_counts[0]` is the free pass's and `[1]` the clamped one's.
    """
    potentials, clamped, free_posteriors, posteriors = tables[0], tables[1], tables[2], tables[3]
    by_pair = words.table.shape[1] > potentials.shape[1]
    result = np.int64(0)
    for chunk in range(len(chunks.bounds) - 1):
        start, stop = chunks.bounds[chunk], chunks.bounds[chunk + 1]
        tokens, kinds = chunks.tokens[start:stop], chunks.kinds[start:stop]
        shift = _exponentiate(tokens, features, mask, potentials)
        log_c = log_z = 0.0
        if clamp and by_pair:
            counts = words.counts[: len(words.counts) if count_words else 0]
            log_c = pair_forward_backward(
                potentials,
                tokens,
                kinds,
                transitions.forward,
                words.table,
                words.slots,
                posteriors,
                edge_counts[1],
                counts,
            )
        elif clamp:
            log_c = _reconstruct(tokens, potentials, words, clamped)
            log_c += chain.forward(clamped, kinds, transitions, scratch)
            chain.backward(clamped, kinds, transitions, scratch, posteriors, edge_counts[1])
        if free:
            log_z = chain.forward(potentials, kinds, transitions, scratch)
            chain.backward(potentials, kinds, transitions, scratch, free_posteriors, edge_counts[0])
        if free and clamp:
            for row in range(len(tokens)):
                for column in range(0, potentials.shape[1], WIDTH):
                    lanes = load(free_posteriors, row, column) - load(posteriors, row, column)
                    store(free_posteriors, row, column, lanes)
        result += chain.fixed(log_z - log_c if free and clamp else shift + log_z + log_c)
        if not count_words:
            source = free_posteriors if free else posteriors
            chain.add_posteriors(source, tokens, features.slots, features.counts)
        elif not by_pair:
            chain.add_posteriors(posteriors, tokens, words.slots, words.counts)
    return result
