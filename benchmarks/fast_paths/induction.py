"""The inducers' explicit vectors against plain Numba or NumPy, for 45 classes and 20,000 words.

Where the vectors did not pay, they are here and the plain form is in the package.
Run it from the folder above: `python -m fast_paths.induction`.
"""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import harness
import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from aiparse_hpc.compiled import simd
from aiparse_hpc.compiled.aligned import aligned_zeros, pad_columns
from aiparse_hpc.compiled.numba_internals import emit
from aiparse_hpc.compiled.simd import WIDTH, fma, load, maximum, splat, store, total
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.learning import lbfgs
from aiparse_hpc.models.induction.feature_hmm import softmaxes
from aiparse_hpc.models.induction.latent_crf import passes
from aiparse_hpc.parallel.rows import SlotTables
from aiparse_hpc.parallel.sharding import FIXED_ONE
from aiparse_hpc.structures import chain
from aiparse_hpc.structures.chunks import FIRST, INSIDE, STREAMS, ChunkedShare
from aiparse_hpc.structures.viterbi import NEVER, viterbi

CLASSES, WORDS, TEMPLATES = 45, 20_480, 7
# One chunk: 24 sentences of 21 tokens.
SENTENCES, LENGTH = 24, 21
TOKENS = SENTENCES * LENGTH
RANDOM = np.random.default_rng(0)
kernel = njit(error_model="numpy", _nrt=False)


def table(rows: int) -> np.ndarray:
    return pad_columns(RANDOM.uniform(0.1, 1, (rows, CLASSES)))


def zipf(*shape: int) -> np.ndarray:
    return (RANDOM.zipf(1.2, shape) % WORDS).astype(np.int32)


@intrinsic
def load_integers(typing, array, row, column):
    def write(call):
        integers = call.builder.load(simd._cell(call, simd.INTEGERS), align=4)
        return call.builder.sitofp(integers, simd.FLOATS)

    return simd._REGISTER(array, types.intp, types.intp), emit(write)


@intrinsic
def add_rounded(typing, array, row, column, lanes):
    def write(call):
        builder, address = call.builder, simd._cell(call, simd.INTEGERS)
        rounded = builder.fptosi(simd._lanewise(call, "rint", call.args[3]), simd.INTEGERS)
        builder.store(builder.add(builder.load(address, align=4), rounded), address, align=4)

    return types.void(array, types.intp, types.intp, simd._REGISTER), emit(write)


@kernel
def copy_rows(source, rows, target):
    for index in range(len(rows)):
        for column in range(0, source.shape[1], WIDTH):
            store(target, index, column, load(source, rows[index], column))


@kernel
def plain_copy_rows(source, rows, target):
    for index in range(len(rows)):
        row = np.uintp(rows[index])
        for k in range(source.shape[1]):
            target[index, k] = source[row, k]


@kernel
def plain_sum_stripes(values, sums):
    depth = np.uintp(len(values) // len(sums))
    for row in range(len(values)):
        stripe = np.uintp(row) // depth
        for k in range(values.shape[1]):
            sums[stripe, k] += values[row, k]


@kernel
def sum_stripes(values, sums):
    depth = len(values) // len(sums)
    for stripe in range(len(sums)):
        for column in range(0, values.shape[1], WIDTH):
            lanes = splat(0)
            for row in range(stripe * depth, (stripe + 1) * depth):
                lanes += load(values, row, column)
            store(sums, stripe, column, lanes)


@kernel
def rescale(values, extra, scales):
    for row in range(len(values)):
        for column in range(0, values.shape[1], WIDTH):
            lanes = (load(values, row, column) + splat(extra)) * load(scales, 0, column)
            store(values, row, column, maximum(lanes, splat(1e-16)))


@kernel
def plain_rescale(values, extra, scales):
    for row in range(len(values)):
        for k in range(values.shape[1]):
            values[row, k] = max((values[row, k] + extra) * scales[0, k], np.float32(1e-16))


@kernel
def convert(counts, sums):
    for row in range(len(sums)):
        for column in range(0, sums.shape[1], WIDTH):
            store(sums, row, column, load_integers(counts, row, column) * splat(0.5))


@kernel
def plain_convert(counts, sums):
    for row in range(len(sums)):
        for k in range(sums.shape[1]):
            sums[row, k] = np.float32(counts[row, k]) * np.float32(0.5)


@kernel
def subtract(a, b):
    for row in range(len(a)):
        for column in range(0, a.shape[1], WIDTH):
            store(a, row, column, load(a, row, column) - load(b, row, column))


@kernel
def plain_subtract(a, b):
    for row in range(len(a)):
        for k in range(a.shape[1]):
            a[row, k] -= b[row, k]


def tables(_: Path) -> Iterator[harness.Row]:
    """Loops that treat all columns alike. The package has the plain form of each."""
    a, b, rows, sums = table(WORDS), table(WORDS), np.arange(WORDS), table(256)
    yield harness.compare(
        "Copying rows, against np.take",
        partial(copy_rows, a, rows, b),
        partial(np.take, a, rows, 0, b, "clip"),
    )
    yield harness.compare(
        "Column sums by stripe, against NumPy",
        partial(sum_stripes, a, sums),
        partial(np.einsum, "sdk->sk", a.reshape(256, -1, a.shape[1])),
    )
    counts = aligned_zeros(a.shape, np.int32)
    for name, vectors, plain, arguments in [
        ("Looking up potentials", copy_rows, plain_copy_rows, (a, zipf(TOKENS), b)),
        ("Column sums by stripe", sum_stripes, plain_sum_stripes, (a, sums)),
        ("Normalising emissions", rescale, plain_rescale, (a, np.float32(0.1), table(1))),
        ("Counts to floats", convert, plain_convert, (counts, b)),
        ("Subtracting posteriors", subtract, plain_subtract, (table(512), table(512))),
    ]:
        yield harness.compare(name, partial(vectors, *arguments), partial(plain, *arguments))


@kernel
def plain_forward(potentials, kinds, transitions, alpha):
    log_z = 0.0
    for row in range(len(kinds)):
        for k in range(alpha.shape[1]):
            alpha[row, k] = transitions[CLASSES, k] if kinds[row] == FIRST else 0
        if kinds[row] == INSIDE:
            for j in range(CLASSES):
                before = alpha[row - STREAMS, j]
                for k in range(alpha.shape[1]):
                    alpha[row, k] += before * transitions[j, k]
        mass = np.float32(0)
        for k in range(alpha.shape[1]):
            alpha[row, k] *= potentials[row, k]
            mass += alpha[row, k]
        scale, log_z = np.float32(1) / mass, log_z + math.log(mass)
        for k in range(alpha.shape[1]):
            alpha[row, k] *= scale
    return log_z


@kernel
def plain_viterbi(transitions, emissions, words, best):
    """Only the maxima; the walk back is left out, which favours this side."""
    for t in range(len(words)):
        for k in range(best.shape[1]):
            best[t, k] = NEVER if t % LENGTH else transitions[CLASSES, k]
        for j in range(CLASSES if t % LENGTH else 0):
            before = best[t - 1, j]
            for k in range(best.shape[1]):
                best[t, k] = max(best[t, k], before + transitions[j, k])
        for k in range(best.shape[1]):
            best[t, k] += emissions[np.uintp(words[t]), k]


@kernel
def add_posteriors(posteriors, chunk, target):
    for row, token in enumerate(chunk.tokens):
        if token >= 0:
            for column in range(0, posteriors.shape[1], WIDTH):
                lanes = load(posteriors, row, column) * splat(FIXED_ONE)
                for index in range(target.slots.shape[1]):
                    add_rounded(target.counts, target.slots[np.uintp(token), index], column, lanes)


@kernel
def plain_exponentiate(tokens, features, mask, potentials):
    for row, token in enumerate(tokens):
        for k in range(potentials.shape[1]):
            potentials[row, k] = mask[0, k]
        for index in range(features.slots.shape[1]):
            slot = np.uintp(features.slots[token, index])
            for k in range(potentials.shape[1]):
                potentials[row, k] += features.table[slot, k]
        top = np.float32(-np.inf)
        for k in range(CLASSES):
            top = max(top, potentials[row, k])
        for k in range(CLASSES):
            potentials[row, k] = np.exp(potentials[row, k] - top)


@kernel
def plain_reconstruct(tokens, potentials, words, clamped):
    shift, product = 0.0, 1.0
    for row, token in enumerate(tokens):
        word, greatest = np.uintp(words.slots[max(token, 0), 0]), np.float32(0)
        for k in range(clamped.shape[1]):
            clamped[row, k] = potentials[row, k] * words.table[word, k]
        for k in range(clamped.shape[1]):
            greatest = max(greatest, clamped[row, k])
        product *= greatest if token >= 0 else 1.0
        if product < 1e-200:
            shift, product = shift + math.log(product), 1.0
        scale = np.float32(1) / greatest
        for k in range(clamped.shape[1]):
            clamped[row, k] = max(clamped[row, k] * scale, np.float32(1e-16))
    return shift + math.log(product)


def chains(_: Path) -> Iterator[harness.Row]:
    """The work on one chunk."""
    text = TextShare.of(Corpus.of(form=[["a"] * LENGTH] * SENTENCES))
    chunk = ChunkedShare(text).batch(range(1), 1).chunks.rows
    trellis, transitions = chain.Trellis.of(TOKENS, CLASSES), table(CLASSES + 1)
    potentials, weights, out = trellis.potentials, table(WORDS), table(TOKENS)
    potentials[:] = table(TOKENS)
    counts, mask = aligned_zeros(weights.shape, np.int32), aligned_zeros((1, weights.shape[1]))
    features = SlotTables(slots=zipf(TOKENS, TEMPLATES), table=weights, counts=counts)
    yield harness.compare(
        "Forward pass",
        partial(chain._forward, trellis, chunk.kinds, transitions),
        partial(plain_forward, potentials, chunk.kinds, transitions, out),
    )
    words, offsets = zipf(TOKENS), np.arange(0, TOKENS + 1, LENGTH)
    yield harness.compare(
        "Viterbi",
        partial(viterbi, offsets, transitions[:, :CLASSES], weights, words),
        partial(plain_viterbi, transitions, weights, words, out),
    )
    tokens = chunk.tokens
    for name, vectors, plain, arguments in [
        ("Adding posteriors", add_posteriors, chain.add_posteriors, (out, chunk, features)),
        ("CRF potentials", passes._exponentiate, plain_exponentiate, (tokens, features, mask, out)),
        ("Clamping", passes._reconstruct, plain_reconstruct, (tokens, potentials, features, out)),
    ]:
        yield harness.compare(name, partial(vectors, *arguments), partial(plain, *arguments))


def numpy_softmax(weights, words, _):
    scores = words.log_emissions
    np.take(weights, words.attributes[:, 0], 0, scores, "clip")
    for column in words.attributes.T[1:]:
        scores += np.take(weights, column, 0, words.emissions, "clip")
    scores -= scores.max(axis=0)
    scores -= np.log(np.exp(scores, out=words.emissions).sum(axis=0, dtype=np.float64)).astype("f")
    np.exp(scores, out=words.emissions)


@kernel
def add_gradients(words, counts, totals, gradient):
    value = 0.0
    for word in range(len(counts)):
        if words.is_word[word]:
            sums = splat(0)
            for column in range(0, gradient.shape[1], WIDTH):
                seen = load(counts, word, column)
                sums = fma(seen, load(words.log_emissions, word, column), sums)
                lanes = load(words.emissions, word, column) * load(totals, 0, column) - seen
                for index in range(words.attributes.shape[1]):
                    row = words.attributes[word, index]
                    store(gradient, row, column, load(gradient, row, column) + lanes)
            value += total(sums)
    return value


@kernel
def plain_dots(a, b, sums):
    for stripe in range(len(a)):
        dot = np.float32(0)
        for i in range(a.shape[1]):
            dot += a[stripe, i] * b[stripe, i]
        sums[stripe, 0] = dot


def weights(_: Path) -> Iterator[harness.Row]:
    """The feature HMM's emissions, and the optimiser's sums."""
    values, totals = table(WORDS), table(1)
    words = softmaxes._WordTables(
        attributes=zipf(WORDS, TEMPLATES),
        is_word=np.ones(WORDS, bool),
        emissions=table(WORDS),
        log_emissions=table(WORDS),
    )
    stripes = (values.reshape(256, -1), table(WORDS).reshape(256, -1), np.zeros((256, 1)))
    gradients = (words, values, totals, table(WORDS))
    for name, vectors, plain, arguments in [
        ("Softmax, against NumPy", softmaxes._softmax, numpy_softmax, (values, words, table(1))),
        ("Softmax gradient", add_gradients, softmaxes._add_gradients, gradients),
        ("L-BFGS dot products", lbfgs._stripe_dots, plain_dots, stripes),
        ("The same, against BLAS", lbfgs._stripe_dots, lambda a, b, _: np.vecdot(a, b), stripes),
    ]:
        yield harness.compare(name, partial(vectors, *arguments), partial(plain, *arguments))


if __name__ == "__main__":
    harness.main(tables=tables, chains=chains, weights=weights)
