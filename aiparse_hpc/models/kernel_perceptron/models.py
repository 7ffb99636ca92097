"""Fixed weights, in the dual or in the primal, that score and parse sentences."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.models.kernel_perceptron.arcs.layout import Layout
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens
from aiparse_hpc.models.kernel_perceptron.decoding import Shape, decode
from aiparse_hpc.models.kernel_perceptron.primal import fill_scores, make_space
from aiparse_hpc.models.kernel_perceptron.tiles.scoring import Scorer

# Enough to repay listing a tile's terms, and few enough to stay in the cache.
BATCH_TOKENS = 1024


def batches(sentences: np.ndarray, lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """The sentences in their order, in runs of about so many tokens."""
    run = (np.cumsum(lengths[sentences]) - lengths[sentences]) // tokens
    return np.split(sentences, np.flatnonzero(np.diff(run)) + 1)


def arcs_of(weights: Arrays) -> np.ndarray:
    """[hypothesis, (sentence, head, child)]"""
    return np.stack([weights[f"hypotheses/{name}"] for name in ("sentence", "head", "child")], 1)


class DualModel:
    def __init__(self, scorer: Scorer, weights: Arrays) -> None:
        averaged = weights["hypotheses/averaged"]
        self._scorer = scorer
        self._arcs, self._weights = arcs_of(weights)[averaged != 0], averaged[averaged != 0]
        self._total = 1 + np.abs(averaged).sum(dtype=np.float64)

    def scores(self, tokens: Tokens, runs: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Each sentence's flat [head, child] matrix. All ranks of the scorer take part."""
        bounds = self._scorer.bounds(tokens) * self._total
        for sentences in runs:
            strip = self._scorer.strip(tokens, sentences, bounds[sentences])
            flat = self._scorer.score(strip, self._arcs, self._weights)
            yield from (flat[start:stop] for start, stop in pairwise(strip.arcs.tolist()))


class PrimalModel:
    def __init__(self, layout: Layout, order: int, weights: Arrays) -> None:
        self._layout, self._order, self._weights = layout, order, weights["weights/averaged"]

    def scores(self, tokens: Tokens, runs: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Each sentence's flat [head, child] matrix."""
        sentences = np.concatenate(runs)
        lengths = np.diff(tokens.offsets)[sentences]
        space = make_space(self._layout, self._order, lengths.max())
        for sentence, n in zip(sentences.tolist(), lengths.tolist(), strict=True):
            flat = np.empty((n + 1) ** 2, np.float32)
            fill_scores(self._layout, tokens, sentence, self._weights, space, flat)
            yield flat


def parse(
    model: DualModel | PrimalModel, tokens: Tokens, runs: list[np.ndarray], shape: Shape
) -> np.ndarray:
    """The heads of consecutive sentences."""
    offsets = tokens.offsets[runs[0][0] : runs[-1][-1] + 2] - tokens.offsets[runs[0][0]]
    heads = np.empty(offsets[-1], np.int32)
    spans = pairwise(offsets.tolist())
    for flat, (start, stop) in zip(model.scores(tokens, runs), spans, strict=True):
        decode(flat, shape, heads[:0], 0.0, heads[start:stop])
    return heads
