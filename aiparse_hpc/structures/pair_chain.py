"""Forward-backward where a word depends on two classes, so each token has transitions of its own.

No matrix product is shared between tokens here, and the potentials span too much for float32.
"""

import math

import numpy as np

from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.structures.chain import FIRST, INSIDE, LANES, PADDING, fixed


@jit
def pair_forward_backward(
    potentials: np.ndarray,
    tokens: np.ndarray,
    kinds: np.ndarray,
    transitions: np.ndarray,
    theta: np.ndarray,
    words: np.ndarray,
    posteriors: np.ndarray,
    edge_counts: np.ndarray,
    pair_counts: np.ndarray,
) -> float:
    """Like `chain.forward` and `chain.backward` with `theta[word, j * width + k]` on edge j -> k.

    Edge posteriors are also added to the word's row of `pair_counts`, unless that is empty.
    """
    classes, width = len(transitions) - 1, transitions.shape[1]
    rows = len(tokens)
    alpha, beta = np.zeros((rows, width)), np.ones((rows, width))
    scales, ahead, edges = np.zeros(rows), np.zeros(width), np.zeros((classes + 1, width))
    log_total = 0.0
    for row in range(rows):
        if kinds[row] == PADDING:
            continue
        word, first = words[tokens[row], 0], kinds[row] == FIRST
        for j in range(classes, classes + 1) if first else range(classes):
            before, emitted = 1.0 if first else alpha[row - LANES, j], theta[word, j * width :]
            for k in range(width):
                alpha[row, k] += before * transitions[j, k] * emitted[k]
        for k in range(width):
            alpha[row, k] *= potentials[row, k]
            scales[row] += alpha[row, k]
        for k in range(width):
            alpha[row, k] /= scales[row]
        log_total += math.log(scales[row])
    flows = np.zeros((classes + 1, width))
    for row in range(rows - 1, -1, -1):
        if kinds[row] == PADDING:
            continue
        word, first = words[tokens[row], 0], kinds[row] == FIRST
        for k in range(width):
            posteriors[row, k] = alpha[row, k] * beta[row, k]
            ahead[k] = potentials[row, k] * beta[row, k] / scales[row]
        for j in range(classes, classes + 1) if first else range(classes):
            before, emitted = 1.0 if first else alpha[row - LANES, j], theta[word, j * width :]
            for k in range(width):
                flows[j, k] = ahead[k] * transitions[j, k] * emitted[k]
                edges[j, k] += before * flows[j, k]
            if len(pair_counts):
                counts = pair_counts[word, j * width :]
                for k in range(width):
                    counts[k] += fixed(before * flows[j, k])
        if kinds[row] == INSIDE:
            earlier = beta[row - LANES]
            for j in range(classes):
                earlier[j] = flows[j, 0]
            for k in range(1, classes):
                for j in range(classes):
                    earlier[j] += flows[j, k]
    for j in range(classes + 1):
        for k in range(width):
            edge_counts[j, k] += fixed(edges[j, k])
    return log_total
