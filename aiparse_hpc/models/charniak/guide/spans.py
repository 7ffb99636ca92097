"""The guide's span classifier: for every span, the log odds that each label covers it.

It scores spans independently, as in Gaddy, Stern and Klein (2018), but from hashed features. For
the span from position i to position j, with HIDDEN units and OUTPUTS labels:

    z = sum of ends[f, :HIDDEN] over the features f at i
      + sum of ends[f, HIDDEN:] over the features f at j
      + sum of pairs[p] over the span's length and three pairs p of tags at its edges
      + sum of contents[t] over the distinct tags t inside
    h = max(z, 0)
    odds = h @ output[:HIDDEN] + output[HIDDEN]

Learning is stochastic gradient ascent on the log-likelihood of each label's truth y, 0 or 1:

    gradient at odds = y - sigmoid(odds)
    gradient at z = output[:HIDDEN] @ (gradient at odds) where h > 0, and 0 elsewhere

The ends are summed once per position and the contents grow with j, so a span costs a few dozen
vector operations. Gradients are kept multiplied by the learning rate.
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
# The classifier does not learn from longer sentences, whose cost is quadratic.
_LONGEST = 200
# A span has so many hashed pairs, in a table with room for the pairs of about 50 tags.
_PAIRS, _PAIR_ROWS = 4, 1 << 13
# A span whose outputs are all this near the truth teaches nothing worth the time.
_CONFIDENT = 0.08
# Of the spans that are no constituents, learning sees half of those longer than the first length
# and a quarter past the second. Their odds are shifted to make up for it.
_SHORT, _LONG = 3, 8
# Every span updates the output layer, so that learns at this share of the rate.
_OUTPUT_RATE = 0.2
# Few spans have any one label, so the log odds start this low. The floor prevents overflow.
_FIRST_ODDS, _LEAST_ODDS = -4, -20


class SpanNetwork(NamedTuple):
    """The weights, under the names that they have in a model file."""

    ends: np.ndarray  # (hashed features, 2 HIDDEN)
    pairs: np.ndarray  # (_PAIR_ROWS, HIDDEN)
    contents: np.ndarray  # (tags, HIDDEN)
    output: np.ndarray  # (HIDDEN + 1, OUTPUTS)


class SpanScratch(NamedTuple):
    """Space for one sentence. Vector code works on matrices, so a vector is a single row."""

    ends: np.ndarray  # By position, the sum of its features' rows.
    end_gradients: np.ndarray
    gradients: np.ndarray  # At z, for the spans with one start, by their end.
    running: np.ndarray  # A sum over the spans with one start: of inputs, or of gradients.
    hidden: np.ndarray
    errors: np.ndarray  # The current span's odds, and then the gradient at them.
    pairs: np.ndarray  # The current span's rows in the table of pairs.
    repeats: np.ndarray  # For each token, the last one before it with the same tag, or -1.
    output_by_label: np.ndarray  # The output layer at the start of the sentence, transposed.
    truth: np.ndarray  # By start and end, a bit for each output that is true.


class SpanExamples(NamedTuple):
    """The training sentences, and their constituents in the same order."""

    offsets: np.ndarray  # Each sentence's first token.
    rows: np.ndarray  # The features at each position. A sentence has one more than it has tokens.
    tags: np.ndarray
    span_offsets: np.ndarray  # Each sentence's first constituent.
    starts: np.ndarray  # By constituent, like the next two. Positions count through the corpus.
    ends: np.ndarray
    outputs: np.ndarray


def new_network(rows: int, tags: int, random: np.random.Generator) -> SpanNetwork:
    network = SpanNetwork(
        ends=aligned_zeros((rows, 2 * HIDDEN)),
        pairs=aligned_zeros((_PAIR_ROWS, HIDDEN)),
        contents=aligned_zeros((tags, HIDDEN)),
        output=aligned_zeros((HIDDEN + 1, OUTPUTS)),
    )
    network.contents[:] = random.normal(0, 0.1, network.contents.shape)
    network.output[:] = random.normal(0, 0.3, network.output.shape)
    network.output[HIDDEN] = _FIRST_ODDS
    return network


def new_scratch(longest: int = _LONGEST) -> SpanScratch:
    return SpanScratch(
        ends=aligned_zeros((longest + 1, 2 * HIDDEN)),
        end_gradients=aligned_zeros((longest + 1, 2 * HIDDEN)),
        gradients=aligned_zeros((longest + 1, HIDDEN)),
        running=aligned_zeros((1, HIDDEN)),
        hidden=aligned_zeros((1, HIDDEN)),
        errors=aligned_zeros((1, OUTPUTS)),
        pairs=np.zeros(_PAIRS, np.int64),
        repeats=np.zeros(longest, np.int64),
        output_by_label=aligned_zeros((OUTPUTS, HIDDEN)),
        truth=np.zeros((longest, longest + 1), np.int32),
    )


@inner
def score_spans(
    network: SpanNetwork, scratch: SpanScratch, rows: np.ndarray, tags: np.ndarray, odds: np.ndarray
) -> None:
    """Write the log odds of the span from i to j in row `i * len(rows) + j` of `odds`."""
    _begin_sentence(network, scratch, rows, tags)
    for start in range(len(tags)):
        for end in range(start + 1, len(rows)):
            _extend_span(network, scratch, tags, start, end)
            _hidden_layer(network, scratch, tags, start, end)
            _output_layer(network, scratch, odds, start * len(rows) + end)


@inner
def learn_spans(
    network: SpanNetwork,
    scratch: SpanScratch,
    examples: SpanExamples,
    order: np.ndarray,
    rates: np.ndarray,
) -> float:
    """Learn from the sentences `order`, each at its own rate, and return the squared error."""
    loss = 0.0
    for number in range(len(order)):
        sentence = order[number]
        first, stop = examples.offsets[sentence], examples.offsets[sentence + 1]
        if stop - first > _LONGEST:
            continue
        for start in range(stop - first):
            for end in range(stop - first + 1):
                scratch.truth[start, end] = 0
        for span in range(examples.span_offsets[sentence], examples.span_offsets[sentence + 1]):
            bit = 1 << examples.outputs[span]
            scratch.truth[examples.starts[span] - first, examples.ends[span] - first] |= bit
        rows, tags = (
            examples.rows[first + sentence : stop + sentence + 1],
            examples.tags[first:stop],
        )
        loss += _learn_sentence(network, scratch, rows, tags, rates[number])
    return loss


@inner
def _learn_sentence(
    network: SpanNetwork, scratch: SpanScratch, rows: np.ndarray, tags: np.ndarray, rate: float
) -> float:
    """Learn from the spans of one sentence, and return the squared error."""
    loss, zero, half = 0.0, int64(0), int64(HIDDEN)
    # Each visit has another rate, so a hash of the rate varies which spans are left out.
    phase = slot_of(mix(zero, int64(rate * 2.0**40)), 4)
    _begin_sentence(network, scratch, rows, tags)
    for label in range(OUTPUTS):
        for unit in range(HIDDEN):
            scratch.output_by_label[label, unit] = network.output[unit, label]
    for start in range(len(tags)):
        for end in range(start + 1, len(rows)):
            _extend_span(network, scratch, tags, start, end)
            _clear(scratch.gradients, end)
            truth = scratch.truth[start, end]
            halvings = (end - start > _SHORT) + (end - start > _LONG)
            if truth or not (start + end + phase) & ((1 << halvings) - 1):
                _hidden_layer(network, scratch, tags, start, end)
                _output_layer(network, scratch, scratch.errors, zero)
                error = _output_gradient(scratch.errors, truth, halvings, float32(rate))
                if error >= _CONFIDENT**2:
                    _back_propagate(network, scratch, end)
                loss += error
        # A tag inside belongs to every span that reaches its first occurrence, so it gets the sum
        # of the gradients from there to the last end. The start gets the sum of them all.
        _clear(scratch.running, zero)
        for end in range(len(tags), start, -1):
            _add(scratch.running, zero, zero, scratch.gradients, end, zero)
            _add(scratch.end_gradients, end, half, scratch.gradients, end, zero)
            if scratch.repeats[end - 1] < start:
                _add(network.contents, int64(tags[end - 1]), zero, scratch.running, zero, zero)
        _add(scratch.end_gradients, start, zero, scratch.running, zero, zero)
    for position in range(len(rows)):
        for row in rows[position]:
            _add(network.ends, int64(row), zero, scratch.end_gradients, position, zero)
            _add(network.ends, int64(row), half, scratch.end_gradients, position, half)
        _clear(scratch.end_gradients, position)
    return loss


@inlined
def _add(target: np.ndarray, row: int, at: int, source: np.ndarray, other: int, start: int) -> None:
    """Add HIDDEN values from `source[other, start:]` to `target[row, at:]`."""
    for lane in range(0, HIDDEN, WIDTH):
        total = simd.load(target, row, at + lane) + simd.load(source, other, start + lane)
        simd.store(target, row, at + lane, total)


@inlined
def _clear(target: np.ndarray, row: int) -> None:
    """Set a row to zero."""
    for lane in range(0, target.shape[1], WIDTH):
        simd.store(target, row, lane, simd.splat(np.float32(0)))


@inner
def _begin_sentence(
    network: SpanNetwork, scratch: SpanScratch, rows: np.ndarray, tags: np.ndarray
) -> None:
    """Sum the features at each position, and find where each tag last occurred."""
    for position in range(len(rows)):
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


@inlined
def _extend_span(
    network: SpanNetwork, scratch: SpanScratch, tags: np.ndarray, start: int, end: int
) -> None:
    """Bring the running sum of the span's start and contents up to its last token."""
    zero = int64(0)
    if end == start + 1:
        _clear(scratch.running, zero)
        _add(scratch.running, zero, zero, scratch.ends, start, zero)
    if scratch.repeats[end - 1] < start:
        _add(scratch.running, zero, zero, network.contents, int64(tags[end - 1]), zero)


@inlined
def _hidden_layer(
    network: SpanNetwork, scratch: SpanScratch, tags: np.ndarray, start: int, end: int
) -> None:
    """Compute h from the running sum, the span's end and its pairs."""
    length, slots = end - start, len(network.pairs)
    # The lengths from 6 on fall into four classes.
    size = length if length < 6 else 6 + (length > 7) + (length > 11) + (length > 19)
    before = int64(tags[start - 1]) if start else -1
    after = int64(tags[end]) if end < len(tags) else -1
    first, last, pairs = int64(tags[start]), int64(tags[end - 1]), scratch.pairs
    # Each kind of pair mixes in a number of its own, which exceeds every tag.
    pairs[0] = slot_of(mix(size, size), slots)
    pairs[1] = slot_of(mix(mix(first, 1 << 10), last), slots)
    pairs[2] = slot_of(mix(mix(before, 2 << 10), after), slots)
    pairs[3] = slot_of(mix(mix(first, 3 << 10), after), slots)
    for lane in range(0, HIDDEN, WIDTH):
        total = simd.load(scratch.running, 0, lane) + simd.load(scratch.ends, end, HIDDEN + lane)
        for pair in range(_PAIRS):
            total += simd.load(network.pairs, pairs[pair], lane)
        simd.store(scratch.hidden, 0, lane, simd.maximum(total, simd.splat(np.float32(0))))


@inlined
def _output_layer(network: SpanNetwork, scratch: SpanScratch, odds: np.ndarray, row: int) -> None:
    """Compute `odds[row]` from h, in four sums that need not wait for each other."""
    hidden, output = scratch.hidden, network.output
    for lane in range(0, OUTPUTS, WIDTH):
        a = simd.load(output, HIDDEN, lane)
        b = c = d = simd.splat(np.float32(0))
        for unit in range(0, HIDDEN, 4):
            a = simd.fma(simd.element(hidden, 0, unit), simd.load(output, unit, lane), a)
            b = simd.fma(simd.element(hidden, 0, unit + 1), simd.load(output, unit + 1, lane), b)
            c = simd.fma(simd.element(hidden, 0, unit + 2), simd.load(output, unit + 2, lane), c)
            d = simd.fma(simd.element(hidden, 0, unit + 3), simd.load(output, unit + 3, lane), d)
        simd.store(odds, row, lane, a + b + (c + d))


@inlined
def _output_gradient(errors: np.ndarray, truth: int, halvings: int, rate: float) -> float:
    """Replace the odds in `errors` with the gradient at them, and return the squared error."""
    zero, one = simd.splat(np.float32(0)), simd.splat(np.float32(1))
    squares, sampling = zero, simd.splat(np.float32(halvings * math.log(2)))
    for lane in range(0, OUTPUTS, WIDTH):
        odds = simd.load(errors, 0, lane) + sampling
        odds = simd.maximum(odds, simd.splat(np.float32(_LEAST_ODDS)))
        simd.store(errors, 0, lane, one / (one + simd.exp(zero - odds)))
    for label in range(OUTPUTS):
        errors[0, label] = np.float32(truth >> label & 1) - errors[0, label]
    for lane in range(0, OUTPUTS, WIDTH):
        error = simd.load(errors, 0, lane)
        simd.store(errors, 0, lane, error * simd.splat(rate))
        squares = simd.fma(error, error, squares)
    return simd.total(squares)


@inlined
def _back_propagate(network: SpanNetwork, scratch: SpanScratch, end: int) -> None:
    """Update the output layer and the pairs, and keep the gradient at z for the other weights."""
    errors, hidden, output = scratch.errors, scratch.hidden, network.output
    for lane in range(0, HIDDEN, WIDTH):
        gradient = simd.splat(np.float32(0))
        for label in range(OUTPUTS):
            weights = simd.load(scratch.output_by_label, label, lane)
            gradient = simd.fma(simd.element(errors, 0, label), weights, gradient)
        simd.store(scratch.gradients, end, lane, gradient)
    # The derivative of max(z, 0) is 1 where the unit is active, and 0 elsewhere.
    for unit in range(HIDDEN):
        scratch.gradients[end, unit] *= np.float32(hidden[0, unit] > 0)
    for pair in range(_PAIRS):
        _add(network.pairs, scratch.pairs[pair], int64(0), scratch.gradients, end, int64(0))
    for lane in range(0, OUTPUTS, WIDTH):
        step = simd.load(errors, 0, lane) * simd.splat(np.float32(_OUTPUT_RATE))
        for unit in range(HIDDEN):
            weights = simd.load(output, unit, lane)
            simd.store(output, unit, lane, simd.fma(simd.element(hidden, 0, unit), step, weights))
        simd.store(output, HIDDEN, lane, simd.load(output, HIDDEN, lane) + step)
