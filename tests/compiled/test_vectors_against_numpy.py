"""The vector operations against NumPy, at whichever width AIPARSE_LANES chooses."""

import os

import numpy as np
import pytest

from aiparse_hpc.compiled import hashing, shuffles, simd
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.simd import WIDTH, load, store

pytestmark = pytest.mark.lanes


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_the_width_is_the_one_asked_for():
    assert int(os.environ.get("AIPARSE_LANES") or WIDTH) == WIDTH


@inner
def arithmetic(x, out):
    a, b = load(x, 0, 0), load(x, 1, 0)
    store(out, 0, 0, simd.fma(a, b, simd.element(x, 2, 1)) / b - simd.splat(2.0) * a)
    store(out, 1, 0, simd.exp(simd.maximum(a, b)))
    return simd.total(a), simd.largest(a)


def test_arithmetic(random):
    x, out = random.normal(size=(3, WIDTH)).astype("f"), np.zeros((2, WIDTH), "f")
    total, largest = arithmetic(x, out)
    a, b, c = x
    np.testing.assert_allclose(out, [(a * b + c[1]) / b - 2 * a, np.exp(x[:2].max(0))], rtol=1e-4)
    np.testing.assert_allclose(total, a.sum(), atol=1e-5)
    assert largest == a.max()


@inner
def transpose(source, target):
    shuffles.transpose(source, 1, target, 2, 3)


def test_transposition(random):
    source = random.normal(size=(WIDTH, WIDTH + 1)).astype("f")
    target = np.zeros((WIDTH + 2, WIDTH + 3), "f")
    transpose(source, target)
    np.testing.assert_array_equal(target, np.pad(source[:, 1:].T, [(2, 0), (3, 0)]))


@inner
def hash_two_words(shares, values, choices, slots):
    hashing.store_slots(hashing.hash_keys(shares, (2, 0), values, choices, 1), 12, slots, 0)


def test_hashing(random):
    lanes = hashing.LANES
    shares = random.integers(2**32, size=(3, 2, lanes + 1), dtype=np.uint32)
    values, choices = random.integers(lanes, size=(2, lanes + 1), dtype=np.uint32)
    slots = np.zeros(lanes, np.uint32)
    hash_two_words(shares, values, choices, slots)
    keys = (shares[2, 0] + shares[0, 1] + values[choices] * np.uint32(0x9E3779B1))[1:]
    np.testing.assert_array_equal(slots, keys >> 12)
