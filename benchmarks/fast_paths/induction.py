"""The inducers' explicit vectors against plain Numba or NumPy, for 45 classes and 20,000 words.

Run it from the folder above: `python -m fast_paths.induction`.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import harness
import numpy as np
from numba import njit

from aiparse_hpc.compiled.aligned import aligned_zeros, pad_columns
from aiparse_hpc.compiled.simd import WIDTH, load, load_integers, maximum, splat, store

CLASSES, WORDS, TOKENS, TEMPLATES = 45, 20_480, 20_000, 7
RANDOM = np.random.default_rng(0)
kernel = njit(error_model="numpy", _nrt=False)


def table(rows: int) -> np.ndarray:
    return pad_columns(RANDOM.uniform(0.1, 1, (rows, CLASSES)))


def zipf(*shape: int) -> np.ndarray:
    return (RANDOM.zipf(1.2, shape) % WORDS).astype(np.int32)


def compare(name: str, vectors: Callable[[], object], plain: Callable[[], object]) -> harness.Row:
    """The ratio of the median CPU times, over interleaved repeats."""
    seconds = np.zeros((25, 2))
    for repeat in seconds:
        for index, task in enumerate((vectors, plain)):
            start = time.thread_time()
            task()
            repeat[index] = time.thread_time() - start
    ours, theirs = np.median(seconds, axis=0)
    return name, f"{theirs / ours:.2f}x ({1000 * ours:.2f} ms against {1000 * theirs:.2f} ms)"


@kernel
def copy_rows(source, rows, target):
    for index in range(len(rows)):
        for column in range(0, source.shape[1], WIDTH):
            store(target, index, column, load(source, rows[index], column))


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
    """Loops over whole tables, which need no sum along a row."""
    a, b, rows, sums = table(WORDS), table(WORDS), np.arange(WORDS), table(256)
    yield compare(
        "Copying rows, against np.take",
        partial(copy_rows, a, rows, b),
        partial(np.take, a, rows, 0, b, "clip"),
    )
    yield compare(
        "Column sums by stripe, against NumPy",
        partial(sum_stripes, a, sums),
        partial(np.einsum, "sdk->sk", a.reshape(256, -1, a.shape[1])),
    )
    counts = aligned_zeros(a.shape, np.int32)
    for name, vectors, plain, arguments in [
        ("Normalising emissions", rescale, plain_rescale, (a, np.float32(0.1), table(1))),
        ("Counts to floats", convert, plain_convert, (counts, b)),
        ("Subtracting posteriors", subtract, plain_subtract, (table(512), table(512))),
    ]:
        yield compare(name, partial(vectors, *arguments), partial(plain, *arguments))


if __name__ == "__main__":
    harness.main(tables=tables)
