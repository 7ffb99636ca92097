"""The span classifier's explicit vectors against plain Numba, and packed sorting against NumPy.

Run it from the folder above: `python -m fast_paths.charniak`.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
from numba import float32, njit

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.models.charniak.grammar.counts import number_keys
from aiparse_hpc.models.charniak.guide import spans
from aiparse_hpc.models.charniak.guide.features import mix, slot_of
from aiparse_hpc.models.charniak.guide.spans import HIDDEN, OUTPUTS

SENTENCES, LENGTH, TAGS, FEATURES = 200, 25, 46, 1 << 14
RANDOM = np.random.default_rng(0)
kernel = njit(error_model="numpy", _nrt=False, forceinline=True)


@kernel
def add(target, source):
    for unit in range(HIDDEN):
        target[unit] += source[unit]


@kernel
def plain_begin(network, scratch, rows, tags):
    for position in range(len(rows)):
        ends = scratch.ends[position]
        ends[:] = 0
        for row in rows[position]:
            weights = network.ends[row]
            for unit in range(2 * HIDDEN):
                ends[unit] += weights[unit]
    for token in range(len(tags)):
        earlier = token - 1
        while earlier >= 0 and tags[earlier] != tags[token]:
            earlier -= 1
        scratch.repeats[token] = earlier


@kernel
def plain_extend(network, scratch, tags, start, end):
    if end == start + 1:
        scratch.running[0, :] = 0
        add(scratch.running[0], scratch.ends[start])
    if scratch.repeats[end - 1] < start:
        add(scratch.running[0], network.contents[tags[end - 1]])


@kernel
def plain_forward(network, scratch, tags, start, end, odds):
    length, first, pairs = end - start, tags[start], scratch.pairs
    size = length if length < 6 else 6 + (length > 7) + (length > 11) + (length > 19)
    before, after = tags[start - 1] if start else -1, tags[end] if end < len(tags) else -1
    pairs[0] = slot_of(mix(size, size), len(network.pairs))
    pairs[1] = slot_of(mix(mix(first, 1 << 10), tags[end - 1]), len(network.pairs))
    pairs[2] = slot_of(mix(mix(before, 2 << 10), after), len(network.pairs))
    pairs[3] = slot_of(mix(mix(first, 3 << 10), after), len(network.pairs))
    hidden, output, table = scratch.hidden[0], network.output, network.pairs
    a, b, c, d = table[pairs[0]], table[pairs[1]], table[pairs[2]], table[pairs[3]]
    for unit in range(HIDDEN):
        total = scratch.running[0, unit] + scratch.ends[end, HIDDEN + unit]
        hidden[unit] = max(total + a[unit] + b[unit] + c[unit] + d[unit], float32(0))
    for label in range(OUTPUTS):
        odds[label] = output[HIDDEN, label]
    for unit in range(HIDDEN):
        value, weights = hidden[unit], output[unit]
        for label in range(len(odds)):
            odds[label] += value * weights[label]


@kernel
def plain_score(network, scratch, rows, tags, odds):
    plain_begin(network, scratch, rows, tags)
    for start in range(len(tags)):
        for end in range(start + 1, len(rows)):
            plain_extend(network, scratch, tags, start, end)
            plain_forward(network, scratch, tags, start, end, odds[start * len(rows) + end])


@kernel
def plain_backward(network, scratch, end, truth, halvings, rate):
    errors, gradient, squares = scratch.errors[0], scratch.gradients[end], float32(0)
    for label in range(OUTPUTS):
        odds = max(errors[label] + float32(halvings * math.log(2)), float32(-20))
        error = float32(truth >> label & 1) - float32(1) / (float32(1) + math.exp(-odds))
        errors[label], squares = error * float32(rate), squares + error * error
    if squares < 0.08**2:
        return
    for label in range(OUTPUTS):
        error, weights = errors[label], scratch.output_by_label[label]
        for unit in range(len(gradient)):
            gradient[unit] += error * weights[unit]
    for unit in range(HIDDEN):
        gradient[unit] *= float32(scratch.hidden[0, unit] > 0)
    for pair in scratch.pairs:
        add(network.pairs[pair], gradient)
    for unit in range(HIDDEN + 1):
        step = float32(0.2) * (scratch.hidden[0, unit] if unit < HIDDEN else float32(1))
        weights = network.output[unit]
        for label in range(len(weights)):
            weights[label] += step * errors[label]


@kernel
def plain_learn(network, scratch, rows, tags, rate):
    phase = slot_of(mix(0, int(rate * 2.0**40)), 4)
    plain_begin(network, scratch, rows, tags)
    for label in range(OUTPUTS):
        for unit in range(HIDDEN):
            scratch.output_by_label[label, unit] = network.output[unit, label]
    for start in range(len(tags)):
        for end in range(start + 1, len(rows)):
            plain_extend(network, scratch, tags, start, end)
            scratch.gradients[end, :] = 0
            truth, halvings = scratch.truth[start, end], (end - start > 3) + (end - start > 8)
            if truth or not (start + end + phase) & ((1 << halvings) - 1):
                plain_forward(network, scratch, tags, start, end, scratch.errors[0])
                plain_backward(network, scratch, end, truth, halvings, rate)
        scratch.running[0, :] = 0
        for end in range(len(tags), start, -1):
            add(scratch.running[0], scratch.gradients[end])
            add(scratch.end_gradients[end, HIDDEN:], scratch.gradients[end])
            if scratch.repeats[end - 1] < start:
                add(network.contents[tags[end - 1]], scratch.running[0])
        add(scratch.end_gradients[start], scratch.running[0])
    for position in range(len(rows)):
        for row in rows[position]:
            add(network.ends[row], scratch.end_gradients[position])
            add(network.ends[row, HIDDEN:], scratch.end_gradients[position, HIDDEN:])
        scratch.end_gradients[position, :] = 0


def classifier(_: Path) -> Iterator[harness.Row]:
    """Both versions start from the same weights, and see the same random sentences."""
    tags = RANDOM.integers(TAGS, size=(SENTENCES, LENGTH), dtype=np.int32)
    rows = RANDOM.zipf(1.2, (SENTENCES, LENGTH + 1, len(spans.TEMPLATES))) % FEATURES
    sentences = list(zip(rows.astype(np.int32), tags, strict=True))
    ours, plain = (spans.new_network(FEATURES, TAGS, np.random.default_rng(1)) for _ in range(2))
    scratch, odds = spans.new_scratch(), aligned_zeros((2, LENGTH * (LENGTH + 1), OUTPUTS))
    yield harness.compare(
        "Scoring the spans of 200 sentences",
        lambda: [spans.score_spans(ours, scratch, *each, odds[0]) for each in sentences],
        lambda: [plain_score(plain, scratch, *each, odds[1]) for each in sentences],
    )
    np.testing.assert_allclose(odds[0], odds[1], atol=1e-4)
    scratch.truth[:] = (RANDOM.random(scratch.truth.shape) < 0.06) << RANDOM.integers(4, size=201)
    yield harness.compare(
        "Learning from the spans of 200 sentences",
        lambda: [spans._learn_sentence(ours, scratch, *each, 0.01) for each in sentences],
        lambda: [plain_learn(plain, scratch, *each, 0.01) for each in sentences],
    )


def numbering(_: Path) -> Iterator[harness.Row]:
    keys = RANDOM.zipf(1.2, 200_000) * 2654435761 % (1 << 30)
    yield harness.compare(
        "Numbering 200,000 keys, against `np.unique`",
        lambda: number_keys(keys),
        lambda: np.unique(keys, return_index=True, return_inverse=True),
    )


if __name__ == "__main__":
    harness.main(classifier=classifier, numbering=numbering)
