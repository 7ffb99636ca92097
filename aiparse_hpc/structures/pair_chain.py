"""Forward-backward where a word depends on two classes, so each token has transitions of its own.

The recursion is that of `chain`, with A[j, k] * theta[word at t, j * width + k] for each A[j, k].
No matrix product is shared between tokens here, and the potentials span too much for float32.
"""

import math

import numpy as np

from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.parallel.rows import SlotTables
from aiparse_hpc.structures.chain import LOG_Z, POSTERIORS, Transitions, Trellis, fixed
from aiparse_hpc.structures.chunks import FIRST, INSIDE, PADDING, STREAMS, Chunk


@jit
def pair_forward_backward(
    phi: np.ndarray, trellis: Trellis, chunk: Chunk, a: Transitions, words: SlotTables, want: int
) -> float:
    """Do the work of `chain.forward_backward` on the potentials `phi`, which stay as they are.

    Theta is the table of `words`. If POSTERIORS are wanted, those of each token's pairs of classes
    are added to its word's counts.
    """
    transitions, kinds, theta = a.forward, chunk.kinds, words.table
    rows, classes, width = len(kinds), len(transitions) - 1, transitions.shape[1]
    alpha, beta = np.zeros((rows, width)), np.ones((rows, width))
    scales, ahead, edges = np.zeros(rows), np.zeros(width), np.zeros((classes + 1, width))
    log_z = 0.0
    for row in range(rows):
        if kinds[row] == PADDING:
            continue
        word, first = words.slots[chunk.tokens[row], 0], kinds[row] == FIRST
        for j in range(classes, classes + 1) if first else range(classes):
            before, emitted = 1.0 if first else alpha[row - STREAMS, j], theta[word, j * width :]
            for k in range(width):
                alpha[row, k] += before * transitions[j, k] * emitted[k]
        for k in range(width):
            alpha[row, k] *= phi[row, k]
            scales[row] += alpha[row, k]
        for k in range(width):
            alpha[row, k] /= scales[row]
        log_z += math.log(scales[row])
    if want == LOG_Z:
        return log_z
    flows = np.zeros((classes + 1, width))
    for row in range(rows - 1, -1, -1):
        if kinds[row] == PADDING:
            continue
        word, first = words.slots[chunk.tokens[row], 0], kinds[row] == FIRST
        for k in range(width):
            trellis.posteriors[row, k] = alpha[row, k] * beta[row, k]
            ahead[k] = phi[row, k] * beta[row, k] / scales[row]
        for j in range(classes, classes + 1) if first else range(classes):
            before, emitted = 1.0 if first else alpha[row - STREAMS, j], theta[word, j * width :]
            for k in range(width):
                flows[j, k] = ahead[k] * transitions[j, k] * emitted[k]
                edges[j, k] += before * flows[j, k]
            if want == POSTERIORS:
                counts = words.counts[word, j * width :]
                for k in range(width):
                    counts[k] += fixed(before * flows[j, k])
        if kinds[row] == INSIDE:
            earlier = beta[row - STREAMS]
            for j in range(classes):
                earlier[j] = flows[j, 0]
            for k in range(1, classes):
                for j in range(classes):
                    earlier[j] += flows[j, k]
    for j in range(classes + 1):
        for k in range(width):
            trellis.edge_counts[j, k] += fixed(edges[j, k])
    return log_z
