"""The sentences to be scored, laid end to end so that a register holds neighbouring words."""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH
from aiparse_hpc.corpus.corpus import offsets_of
from aiparse_hpc.models.kernel_perceptron.arcs.layout import Function, Layout
from aiparse_hpc.models.kernel_perceptron.arcs.norms import fill_between_norms, side_norm
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens, dimensions_of

CHUNK = 2 * WIDTH


class Strip(NamedTuple):
    """Word w of the i-th sentence has slot `roots[i] + w`; slots of zeros part the sentences.

    Scores lie in one flat array: the i-th sentence's [head, child] matrix starts at `arcs[i]`.
    They are summed as integers, of which `scales[i]` make 1.
    """

    tokens: Tokens
    sentences: np.ndarray
    lengths: np.ndarray
    roots: np.ndarray
    arcs: np.ndarray
    scales: np.ndarray
    # [chunk * height + dimension, slot in the chunk]. Tags hold their value squared.
    chunks: np.ndarray
    height: int
    # For the Gaussian kernel only: squared lengths by [side, slot], and of `between` by arc.
    side_norms: np.ndarray
    between_norms: np.ndarray


def make_strip(
    function: Function, layout: Layout, tokens: Tokens, sentences: np.ndarray, scales: np.ndarray
) -> Strip:
    lengths = tokens.offsets[sentences + 1] - tokens.offsets[sentences]
    gap = max(layout.reach, 1)
    roots = offsets_of(lengths + gap) + gap - 1
    arcs = offsets_of((lengths + 1) ** 2)
    height = dimensions_of(tokens) + 1
    chunks = aligned_zeros(((roots[-1] // CHUNK + 1) * height, CHUNK))
    side_norms = np.zeros((2, roots[-1] if function.gaussian else 0), np.float32)
    between_norms = np.zeros(arcs[-1] if function.gaussian and function.between else 0, np.float32)
    strip = Strip(
        tokens, sentences, lengths, roots, arcs, scales, chunks, height, side_norms, between_norms
    )
    _fill_chunks(strip)
    if function.gaussian:
        _fill_norms(layout, strip, np.zeros(height))
    return strip


@inner
def _fill_chunks(strip: Strip) -> None:
    tokens = strip.tokens
    dimensions = tokens.vectors.shape[1]
    for i in range(len(strip.sentences)):
        for word in range(strip.lengths[i]):
            row = tokens.rows[tokens.offsets[strip.sentences[i]] + word]
            slot = strip.roots[i] + word + 1
            top, lane = slot // CHUNK * strip.height, slot % CHUNK
            for k in range(dimensions):
                strip.chunks[top + k, lane] = tokens.vectors[row, k]
            for k in range(tokens.tags.shape[1]):
                tag = tokens.tags[row, k]
                value = tokens.tag_values[tag]
                strip.chunks[top + dimensions + tag, lane] = value * value


@inner
def _fill_norms(layout: Layout, strip: Strip, scratch: np.ndarray) -> None:
    for i in range(len(strip.sentences)):
        sentence = strip.sentences[i]
        for side in range(2):
            for word in range(strip.lengths[i] + 1):
                norm = side_norm(layout, strip.tokens, sentence, side, word)
                strip.side_norms[side, strip.roots[i] + word] = norm
        if len(strip.between_norms):
            norms = strip.between_norms[strip.arcs[i] : strip.arcs[i + 1]]
            fill_between_norms(layout.shares, strip.tokens, sentence, norms, scratch)
