"""The hashed perceptrons' fast paths against plain Numba or NumPy, at the sizes of EWT.

Run it from the folder above: `python -m fast_paths.sparse_perceptron`.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import harness
import numpy as np
from llvmlite import ir
from numba import njit, types, uint32, uint64
from numba.extending import intrinsic

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.hashing import LANES, hash_keys, store_slots
from aiparse_hpc.compiled.numba_internals import Call, emit
from aiparse_hpc.compiled.simd import WIDTH
from aiparse_hpc.compiled.windows import WINDOW, prefetch
from aiparse_hpc.structures.eisner import fill_width

BITS, WORDS, PARTS = 22, 20, 20_000
RANDOM = np.random.default_rng(0)
kernel = njit(error_model="numpy", _nrt=False)


def some_slots(*shape: int) -> np.ndarray:
    """Slots whose frequencies follow Zipf's law, as those of features do."""
    keys = RANDOM.zipf(1.1, shape).astype(np.uint32) * np.uint32(0x9E3779B1)
    return keys >> 32 - BITS


def weights() -> np.ndarray:
    return RANDOM.integers(-99, 99, (1 << BITS) + 2 * WINDOW, np.int16)


@kernel
def hash_vectors(parts, shares, pair, choices, templates, slots):
    for part in parts:
        for t in range(0, templates, LANES):
            keys = hash_keys(shares, (part[0], part[1], part[2], part[3]), pair, choices, t)
            store_slots(keys, 32 - BITS, slots, t)


@kernel
def hash_plainly(parts, shares, pair, choices, templates, slots):
    for part in parts:
        h, c, s, g = uint64(part[0]), uint64(part[1]), uint64(part[2]), uint64(part[3])
        for t in range(uint64(templates)):
            key = shares[h, 0, t] + shares[c, 1, t] + shares[s, 2, t] + shares[g, 3, t]
            slots[t] = uint32(key + pair[choices[t]] * uint32(0x9E3779B1)) >> uint32(32 - BITS)


def hashing(_: Path) -> Iterator[harness.Row]:
    parts = RANDOM.integers(WORDS, size=(PARTS, 4))
    shares = RANDOM.integers(1 << 32, size=(WORDS, 4, 80), dtype=np.uint32)
    pair, choices = RANDOM.integers(LANES, size=(2, 80), dtype=np.uint32)
    for templates in (12, 74):  # The filter's, and the first-order parser's.
        given = parts, shares, pair, choices, templates, np.zeros(80, np.uint32)
        tasks = partial(hash_vectors, *given), partial(hash_plainly, *given)
        yield harness.compare(f"Hashing {templates} templates in vectors", *tasks)


@intrinsic
def add_window(typing, sums, at, table, slot):
    """`sums.flat[at:][:WINDOW] += table.flat[slot:][:WINDOW]`, in int32 and int16, unchecked."""

    def write(call: Call) -> None:
        builder = call.builder

        def window(argument: int, bits: int) -> ir.Value:
            first = builder.gep(call.address(argument), [call.args[argument + 1]])
            return builder.bitcast(first, ir.VectorType(ir.IntType(bits), WINDOW).as_pointer())

        target = window(0, 32)
        total = builder.load(target, align=4)
        weights = builder.sext(builder.load(window(2, 16), align=2), total.type)
        builder.store(builder.add(total, weights), target, align=4)

    if (sums.dtype, sums.layout, table.dtype, table.layout) == (types.int32, "C", types.int16, "C"):
        return types.void(sums, types.intp, table, types.intp), emit(write)


@kernel
def add_windows(table, slots, sums):
    for row in slots:
        for at in range(0, len(sums), WINDOW):
            for slot in row:
                add_window(sums, at, table, slot + at)


@kernel
def add_plainly(table, slots, sums):
    for row in slots:
        for slot in row:
            for label in range(uint64(len(sums))):
                sums[label] += table[slot + label]


def windows(_: Path) -> Iterator[harness.Row]:
    for classes in (WINDOW, 2 * WINDOW):
        given = weights(), some_slots(PARTS // 4, 58), np.zeros(classes, np.int32)
        tasks = partial(add_windows, *given), partial(add_plainly, *given)
        yield harness.compare(f"Adding the weights of {classes} classes in vectors", *tasks)


@njit
def eisner_vectors(lengths):
    for n in lengths:
        chart = np.zeros((4 * n, n + WIDTH), np.float32)
        for width in range(1, n):
            fill_width(chart, n, width)


@njit
def eisner_plainly(lengths):
    one = uint64(1)
    for n in lengths:
        chart = np.zeros((4, n, n), np.float32)
        first, last, arc_first, arc_last = chart[0], chart[1], chart[2], chart[3]
        for w in range(one, uint64(n)):
            for s in range(uint64(n) - w):
                facing = last[w - one, s + one]
                left = right = np.float32(-np.inf)
                for k in range(one, w):
                    facing = max(facing, first[k, s] + last[w - k - one, s + k + one])
                    left = max(left, arc_first[k, s] + first[w - k, s + k])
                    right = max(right, last[k, s] + arc_last[w - k, s + k])
                arc_first[w, s] += facing
                arc_last[w, s] += facing
                first[w, s], last[w, s] = max(left, arc_first[w, s]), max(right, arc_last[w, s])


def eisner(_: Path) -> Iterator[harness.Row]:
    lengths = np.ceil(RANDOM.gamma(1.7, 9.6, 2000)).astype(np.int64)  # The mean is 17 words.
    tasks = partial(eisner_vectors, lengths), partial(eisner_plainly, lengths)
    yield harness.compare("Eisner's chart in vectors", *tasks)


@kernel
def score_queued(table, slots, scores, queue):
    for first in range(0, len(slots), len(queue)):
        for part in range(len(queue)):
            for t in range(slots.shape[1]):
                queue[part, t] = slots[first + part, t]
                prefetch(table, queue[part, t])
        score_directly(table, queue, scores[first:])


@kernel
def score_directly(table, slots, scores):
    for part in range(len(slots)):
        total = 0
        for slot in slots[part]:
            total += table[slot] + table[slot ^ uint32(5)]
        scores[part] = total


def lookups(_: Path) -> Iterator[harness.Row]:
    given = weights(), some_slots(PARTS, 64), np.zeros(PARTS, np.float32)
    queued = partial(score_queued, *given, np.zeros((16, 64), np.uint32))
    yield harness.compare("A queue of prefetched look-ups", queued, partial(score_directly, *given))


@kernel
def take_steps(sums, batches, ahead):
    for slots in batches:
        for k, slot in enumerate(slots):
            if ahead:
                prefetch(sums, slots[min(k + ahead, len(slots) - 1)])
            sums[slot, 3] += 1
        for k, slot in enumerate(slots):
            if ahead:
                prefetch(sums, slots[min(k + ahead, len(slots) - 1)])
            gradient, sums[slot, 3] = sums[slot, 3], 0
            sums[slot, 1] += gradient * gradient
            sums[slot, 0] += gradient / np.sqrt(np.float32(1) + sums[slot, 1])


@kernel
def count_and_sort(updates, scale, ends, ordered):
    for update in updates:
        ends[uint64((update + 0.5) * scale) + uint64(1)] += 1
    for rank in range(1, len(ends)):
        ends[rank] += ends[rank - 1]
    for update in updates:
        rank = uint64((update + 0.5) * scale)
        ordered[ends[rank]] = update
        ends[rank] += uint64(1)


def updates(_: Path) -> Iterator[harness.Row]:
    step = partial(take_steps, aligned_zeros((1 << BITS, 4)), some_slots(10, 100_000))
    yield harness.compare("Prefetching in the AdaGrad step", partial(step, 48), partial(step, 0))
    batch, ranks = some_slots(50_000).astype(np.int32), 2
    yield harness.compare(
        "A counting sort of updates by owner",
        lambda: count_and_sort(
            batch, ranks / (1 << BITS), np.zeros(ranks + 1, np.uint64), np.empty_like(batch)
        ),
        partial(np.sort, batch),
    )


if __name__ == "__main__":
    harness.main(hashing=hashing, windows=windows, eisner=eisner, lookups=lookups, updates=updates)
