"""The guide's span classifier: for every span, the log odds that each label covers it.

One hidden layer sums embeddings of the features at the span's two ends, of a few tag pairs and its
length, and of the set of tags inside. The ends are summed once per position, so a span costs a few
dozen vector operations.
"""

import math
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled import simd
from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.casts import float32, int64
from aiparse_hpc.compiled.jit import inlined, inner
from aiparse_hpc.compiled.simd import WIDTH
from aiparse_hpc.models.charniak.guide.features import mix, parse_templates, slot_of

HIDDEN = 64
# The commonest labels have an output each, and the others share the last.
OUTPUTS = 16
TEMPLATES = parse_templates(
    """entry-1, entry, entry-2, entry+1, tag-3, tag-2, tag-1, tag, tag+1, tag+2,
    tag-1 tag, tag-2 tag-1, tag tag+1, suffix2-1 shape-1, suffix2 shape"""
)
_PAIRS = 4
# A span whose outputs are all this near the truth teaches nothing worth the time.
_CONFIDENT = 0.08
# Of the spans that are no constituents, learning sees half of those longer than the first length
# and a quarter past the second. Their odds are shifted to make up for it.
_SHORT, _LONG = 3, 8
_OUTPUT_RATE = 0.2


class Network(NamedTuple):
    # A row's first half is for a span that starts at the feature, the second for one that ends.
    ends: np.ndarray
    pairs: np.ndarray
    contents: np.ndarray
    # Hidden units by outputs. The last row is the bias.
    output: np.ndarray


class Scratch(NamedTuple):
    ends: np.ndarray
    end_steps: np.ndarray
    # By the span's end, for one start.
    steps: np.ndarray
    # Rows: the start and the tags inside, the hidden layer, and the outputs' errors.
    span: np.ndarray
    pairs: np.ndarray
    # For each token, the last one before it with the same tag, or -1.
    repeats: np.ndarray
    output_by_label: np.ndarray


def new_network(rows: int, tags: int, random: np.random.Generator) -> Network:
    shapes = (rows, 2 * HIDDEN), (1 << 13, HIDDEN), (tags, HIDDEN), (HIDDEN + 1, OUTPUTS)
    network = Network(*map(aligned_zeros, shapes))
    network.contents[:] = random.normal(0, 0.1, network.contents.shape)
    network.output[:] = random.normal(0, 0.3, network.output.shape)
    network.output[HIDDEN] = -4
    return network


def new_scratch(longest: int) -> Scratch:
    return Scratch(
        aligned_zeros((longest + 1, 2 * HIDDEN)),
        aligned_zeros((longest + 1, 2 * HIDDEN)),
        aligned_zeros((longest + 1, HIDDEN)),
        aligned_zeros((3, HIDDEN)),
        np.zeros(_PAIRS, np.int64),
        np.zeros(longest, np.int64),
        aligned_zeros((OUTPUTS, HIDDEN)),
    )


@inlined
def _add(target: np.ndarray, row: int, at: int, source: np.ndarray, other: int, start: int) -> None:
    for lane in range(0, HIDDEN, WIDTH):
        total = simd.load(target, row, at + lane) + simd.load(source, other, start + lane)
        simd.store(target, row, at + lane, total)


@inlined
def _clear(target: np.ndarray, row: int) -> None:
    for lane in range(0, target.shape[1], WIDTH):
        simd.store(target, row, lane, simd.splat(np.float32(0)))


@inner
def sweep(
    network: Network,
    scratch: Scratch,
    rows: np.ndarray,
    tags: np.ndarray,
    rate: float,
    spans: np.ndarray,
) -> float:
    """Visit the spans of one sentence. Span i to j has row `i * (n + 1) + j` of `spans`.

    At `rate` 0 the log odds are written there. Otherwise it holds the truth, as ones and zeros,
    to learn from, and the squared error is returned.
    """
    n, loss, zero = len(tags), 0.0, int64(0)
    phase = slot_of(mix(zero, int64(rate * 2.0**40)), 4)
    _begin(network, scratch, rows, tags)
    for start in range(n):
        _clear(scratch.span, zero)
        _add(scratch.span, zero, zero, scratch.ends, start, zero)
        for end in range(start + 1, n + 1):
            if scratch.repeats[end - 1] < start:
                _add(scratch.span, zero, zero, network.contents, int64(tags[end - 1]), zero)
            place = start * (n + 1) + end
            if not rate:
                _hide(network, scratch, tags, start, end)
                _output(network, scratch, spans, place)
                continue
            halvings = (end - start > _SHORT) + (end - start > _LONG)
            if (start + end + phase) & ((1 << halvings) - 1) and _is_blank(spans, place):
                _clear(scratch.steps, end)
                continue
            _hide(network, scratch, tags, start, end)
            _output(network, scratch, scratch.span, int64(2))
            loss += _learn(network, scratch, spans, place, end, halvings, float32(rate))
        if rate:
            _learn_start(network, scratch, tags, start)
    if rate:
        for position in range(n + 1):
            for row in rows[position]:
                _add(network.ends, int64(row), zero, scratch.end_steps, position, zero)
                half = int64(HIDDEN)
                _add(network.ends, int64(row), half, scratch.end_steps, position, half)
    return loss


@inlined
def _is_blank(truth: np.ndarray, place: int) -> bool:
    marks = simd.splat(np.float32(0))
    for lane in range(0, OUTPUTS, WIDTH):
        marks += simd.load(truth, place, lane)
    return simd.total(marks) == 0


@inner
def _begin(network: Network, scratch: Scratch, rows: np.ndarray, tags: np.ndarray) -> None:
    for position in range(len(tags) + 1):
        _clear(scratch.end_steps, position)
        for lane in range(0, 2 * HIDDEN, WIDTH):
            total = simd.splat(np.float32(0))
            for row in rows[position]:
                total += simd.load(network.ends, row, lane)
            simd.store(scratch.ends, position, lane, total)
    for token in range(len(tags)):
        earlier = token - 1
        while earlier >= 0 and tags[earlier] != tags[token]:
            earlier -= 1
        scratch.repeats[token] = earlier
    for label in range(OUTPUTS):
        for unit in range(HIDDEN):
            scratch.output_by_label[label, unit] = network.output[unit, label]


@inlined
def _hide(network: Network, scratch: Scratch, tags: np.ndarray, start: int, end: int) -> None:
    length, slots = end - start, len(network.pairs)
    size = length if length < 6 else 6 + (length > 7) + (length > 11) + (length > 19)
    before = int64(tags[start - 1]) if start else -1
    after = int64(tags[end]) if end < len(tags) else -1
    first, last, pairs = int64(tags[start]), int64(tags[end - 1]), scratch.pairs
    pairs[0] = slot_of(mix(size, size), slots)
    pairs[1] = slot_of(mix(mix(first, 1 << 10), last), slots)
    pairs[2] = slot_of(mix(mix(before, 2 << 10), after), slots)
    pairs[3] = slot_of(mix(mix(first, 3 << 10), after), slots)
    for lane in range(0, HIDDEN, WIDTH):
        total = simd.load(scratch.span, 0, lane) + simd.load(scratch.ends, end, HIDDEN + lane)
        for pair in range(_PAIRS):
            total += simd.load(network.pairs, pairs[pair], lane)
        simd.store(scratch.span, 1, lane, simd.maximum(total, simd.splat(np.float32(0))))


@inlined
def _output(network: Network, scratch: Scratch, into: np.ndarray, row: int) -> None:
    span, output = scratch.span, network.output
    for lane in range(0, OUTPUTS, WIDTH):
        a = simd.load(output, HIDDEN, lane)
        b = c = d = simd.splat(np.float32(0))
        for unit in range(0, HIDDEN, 4):
            a = simd.fma(simd.element(span, 1, unit), simd.load(output, unit, lane), a)
            b = simd.fma(simd.element(span, 1, unit + 1), simd.load(output, unit + 1, lane), b)
            c = simd.fma(simd.element(span, 1, unit + 2), simd.load(output, unit + 2, lane), c)
            d = simd.fma(simd.element(span, 1, unit + 3), simd.load(output, unit + 3, lane), d)
        simd.store(into, row, lane, a + b + (c + d))


@inlined
def _learn(
    network: Network,
    scratch: Scratch,
    truth: np.ndarray,
    place: int,
    end: int,
    halvings: int,
    rate: float,
) -> float:
    """Update the output layer and the pairs, and keep the hidden layer's step for the rest."""
    span, zero, one = scratch.span, simd.splat(np.float32(0)), simd.splat(np.float32(1))
    squares, sampling = zero, simd.splat(np.float32(halvings * math.log(2)))
    for lane in range(0, OUTPUTS, WIDTH):
        against = simd.maximum(simd.load(span, 2, lane) + sampling, simd.splat(np.float32(-20)))
        simd.store(span, 2, lane, one + simd.exp(zero - against))
    for label in range(OUTPUTS):
        span[2, label] = np.float32(1) / span[2, label]
    for lane in range(0, OUTPUTS, WIDTH):
        error = simd.load(truth, place, lane) - simd.load(span, 2, lane)
        simd.store(span, 2, lane, error * simd.splat(rate))
        squares = simd.fma(error, error, squares)
    loss = simd.total(squares)
    if loss < _CONFIDENT**2:
        _clear(scratch.steps, end)
        return loss
    huge = simd.splat(np.float32(1e15))
    for lane in range(0, HIDDEN, WIDTH):
        step = zero
        for label in range(OUTPUTS):
            weights = simd.load(scratch.output_by_label, label, lane)
            step = simd.fma(simd.element(span, 2, label), weights, step)
        is_active = one - simd.maximum(one - simd.load(span, 1, lane) * huge, zero)
        simd.store(scratch.steps, end, lane, step * is_active)
    for pair in range(_PAIRS):
        _add(network.pairs, scratch.pairs[pair], int64(0), scratch.steps, end, int64(0))
    for lane in range(0, OUTPUTS, WIDTH):
        step = simd.load(span, 2, lane) * simd.splat(np.float32(_OUTPUT_RATE))
        for unit in range(HIDDEN):
            weights = simd.load(network.output, unit, lane)
            simd.store(
                network.output, unit, lane, simd.fma(simd.element(span, 1, unit), step, weights)
            )
        simd.store(network.output, HIDDEN, lane, simd.load(network.output, HIDDEN, lane) + step)
    return loss


@inner
def _learn_start(network: Network, scratch: Scratch, tags: np.ndarray, start: int) -> None:
    """A tag inside belongs to every span that reaches its first occurrence."""
    zero = int64(0)
    _clear(scratch.span, zero)
    for end in range(len(tags), start, -1):
        _add(scratch.span, zero, zero, scratch.steps, end, zero)
        _add(scratch.end_steps, end, int64(HIDDEN), scratch.steps, end, zero)
        if scratch.repeats[end - 1] < start:
            _add(network.contents, int64(tags[end - 1]), zero, scratch.span, zero, zero)
    _add(scratch.end_steps, start, zero, scratch.span, zero, zero)
