"""The guide's tagger: a log-linear model of each token's tag, given the words around it."""

import math

import numpy as np

from aiparse_hpc.compiled import simd
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH
from aiparse_hpc.models.charniak.guide.features import parse_templates

TEMPLATES = parse_templates(
    """word[0] entry[0] e1[0] e2[0] e3[0] e4[0] s1[0] s2[0] s3[0] shape[0]
    entry[-1] entry[1] entry[-2] entry[2] e3[-1] e3[1] e1[1]shape[1] shape[-1]shape[0]shape[1]
    entry[-1]entry[0] entry[0]entry[1] entry[-1]e2[0]"""
)
# A token whose tag is already this probable teaches nothing worth the time.
_CONFIDENT = 0.98


@inner
def tag_sentences(
    weights: np.ndarray,
    tags: int,
    rows: np.ndarray,
    offsets: np.ndarray,
    sentences: np.ndarray,
    rates: np.ndarray,
    gold: np.ndarray,
    best: np.ndarray,
    posteriors: np.ndarray,
) -> float:
    """Fill `best` and `posteriors` by token, or learn from `gold` at each sentence's rate.

    In learning, one row of `posteriors` will do. Returns the loss.
    """
    loss = 0.0
    for number in range(len(sentences)):
        sentence, rate = sentences[number], rates[number]
        for token in range(offsets[sentence], offsets[sentence + 1]):
            features, out = rows[token + sentence], token % len(posteriors)
            best[token] = _softmax(weights, tags, features, posteriors, out)
            if rate and posteriors[out, gold[token]] < _CONFIDENT:
                loss -= math.log(posteriors[out, gold[token]])
                posteriors[out, gold[token]] -= 1
                for lane in range(0, weights.shape[1], WIDTH):
                    step = simd.load(posteriors, out, lane) * simd.splat(np.float32(rate))
                    for row in features:
                        simd.store(weights, row, lane, simd.load(weights, row, lane) - step)
    return loss


@inner
def _softmax(
    weights: np.ndarray, tags: int, features: np.ndarray, into: np.ndarray, out: int
) -> int:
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
        simd.store(into, out, lane, simd.exp(simd.maximum(lowered, simd.splat(np.float32(-30)))))
    total = np.float32(0)
    for tag in range(tags):
        total += into[out, tag]
    for tag in range(weights.shape[1]):
        into[out, tag] = into[out, tag] / total if tag < tags else 0
    return best
