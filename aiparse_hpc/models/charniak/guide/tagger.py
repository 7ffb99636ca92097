"""The guide's tagger: a log-linear model of each token's tag, given the words around it.

    p(tag k | token) = softmax over k of (sum over the token's features f of weights[f, k])

After Ratnaparkhi (1996), but without the previous tags, and trained by stochastic gradient descent.
`weights` is (hashed features, tags), with padded rows. The supervised tagger cannot stand in: the
search needs probabilities, which a perceptron does not give, and stored guides hold these weights.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled import simd
from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH
from aiparse_hpc.models.charniak.guide.features import parse_templates

TEMPLATES = parse_templates(
    """word, entry, suffix1, suffix2, suffix3, suffix4, prefix1, prefix2, prefix3, shape,
    entry-1, entry+1, entry-2, entry+2, suffix3-1, suffix3+1, suffix1+1 shape+1,
    shape-1 shape shape+1, entry-1 entry, entry entry+1, entry-1 suffix2"""
)
# A token whose tag is already this probable teaches nothing worth the time.
_CONFIDENT = 0.98
# No tag's score falls further below the best, so that the log of its probability is finite.
_LOWEST_SCORE = np.float32(-30)


class Tagging(NamedTuple):
    """A text to tag, as `feature_rows` and the sentences' offsets, and space for the results."""

    rows: np.ndarray
    offsets: np.ndarray
    best: np.ndarray
    # By token and tag. Learning needs only one row.
    posteriors: np.ndarray


@inner
def tag(weights: np.ndarray, tags: int, text: Tagging) -> None:
    """Fill in each token's posteriors and best tag."""
    for sentence in range(len(text.offsets) - 1):
        for token in range(text.offsets[sentence], text.offsets[sentence + 1]):
            features = text.rows[token + sentence]
            text.best[token] = _softmax(weights, tags, features, text.posteriors, token)


@inner
def learn(
    weights: np.ndarray,
    tags: int,
    text: Tagging,
    gold: np.ndarray,
    sentences: np.ndarray,
    rates: np.ndarray,
) -> float:
    """Take a step for each token of the sentences, at their rates, and return the loss.

    `text.best` gets the guesses that were made before each step.
    """
    loss, gradient = 0.0, text.posteriors
    for number in range(len(sentences)):
        sentence, rate = sentences[number], rates[number]
        for token in range(text.offsets[sentence], text.offsets[sentence + 1]):
            features = text.rows[token + sentence]
            text.best[token] = _softmax(weights, tags, features, gradient, int64(0))
            if rate and gradient[0, gold[token]] < _CONFIDENT:
                loss -= math.log(gradient[0, gold[token]])
                # The loss's gradient by the scores is the posteriors, less 1 at the gold tag.
                gradient[0, gold[token]] -= 1
                for lane in range(0, weights.shape[1], WIDTH):
                    step = simd.load(gradient, 0, lane) * simd.splat(np.float32(rate))
                    for row in features:
                        simd.store(weights, row, lane, simd.load(weights, row, lane) - step)
    return loss


@inner
def _softmax(
    weights: np.ndarray, tags: int, features: np.ndarray, into: np.ndarray, out: int
) -> int:
    """Put one token's posteriors in row `out` of `into`, and return its best tag."""
    for lane in range(0, weights.shape[1], WIDTH):
        scores = simd.splat(np.float32(0))
        for row in features:
            scores += simd.load(weights, row, lane)
        simd.store(into, out, lane, scores)
    best, highest = 0, into[out, 0]
    for tag in range(1, tags):
        if into[out, tag] > highest:
            best, highest = tag, into[out, tag]
    for lane in range(0, weights.shape[1], WIDTH):
        lowered = simd.load(into, out, lane) - simd.splat(highest)
        simd.store(into, out, lane, simd.exp(simd.maximum(lowered, simd.splat(_LOWEST_SCORE))))
    total = np.float32(0)
    for tag in range(tags):
        total += into[out, tag]
    for tag in range(weights.shape[1]):
        into[out, tag] = into[out, tag] / total if tag < tags else 0
    return best
