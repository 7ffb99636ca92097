"""The kernel perceptron's explicit vectors against plain Numba, on one tile of the default model.

Run it from the folder above: `python -m fast_paths.kernel_perceptron`.
"""

import time

import harness
import numpy as np
from llvmlite import ir
from numba import njit, types, uint64
from numba.extending import intrinsic

from aiparse_hpc.compiled.aligned import aligned_zeros
from aiparse_hpc.compiled.numba_internals import emit
from aiparse_hpc.compiled.shuffles import _interleave
from aiparse_hpc.compiled.simd import WIDTH, exp, fma, load, maximum, splat, store, total
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.models.kernel_perceptron import primal
from aiparse_hpc.models.kernel_perceptron.arcs.encoder import ArcEncoder
from aiparse_hpc.models.kernel_perceptron.settings import LearningSettings
from aiparse_hpc.models.kernel_perceptron.tiles import factored, power_sums, window_sums
from aiparse_hpc.models.kernel_perceptron.tiles.batch import CHUNK, TILE, TileJob, make_batch
from aiparse_hpc.models.kernel_perceptron.tiles.registers import power, two_to
from aiparse_hpc.models.kernel_perceptron.tiles.tile import WEIGHT, list_members, make_tile

SENTENCES, LENGTH, DIMENSIONS, CALLS = 20, 25, 64, 50
RANDOM = np.random.default_rng(0)
compiled = njit(error_model="numpy", _nrt=False)


@compiled
def repeat(function, arguments):
    for _ in range(CALLS):
        function(*arguments)


def compare(name, ours, theirs, arguments):
    """The ratio of the median CPU times, over interleaved repeats."""
    seconds = np.zeros((25, 2))
    for row in seconds:
        for index, function in enumerate((ours, theirs)):
            start = time.thread_time()
            repeat(function, arguments)
            row[index] = time.thread_time() - start
    fast, plain = 1e6 * np.median(seconds, axis=0) / CALLS
    return name, f"{plain / fast:.2f}x ({fast:.1f} µs against {plain:.1f} µs)"


def random_kernel(**settings):
    """A kernel over random sentences, and a tile of their arcs in the order of training."""
    corpus = Corpus.of(form=[["word"] * LENGTH] * SENTENCES)
    rows = RANDOM.integers(corpus.tokens, size=corpus.tokens).astype(np.int32)
    values = RANDOM.normal(size=(corpus.tokens, DIMENSIONS)).astype(np.float32)
    encoder = ArcEncoder.fit(LearningSettings(vectors={"tags": []}, **settings), corpus, DIMENSIONS)
    children = RANDOM.integers(1, LENGTH + 1, TILE)
    heads = np.maximum(children - RANDOM.geometric(0.3, TILE), 0)
    arcs = np.stack([np.arange(TILE) * SENTENCES // TILE, heads, children], 1).astype(np.int32)
    return encoder.kernel(encoder.tokens(corpus, TokenVectors(rows, values))), arcs


@compiled
def plain_members(training, chunk, members, tile):
    for place in range(1, members):
        gram = tile.gram[0, place * (tile.halo + CHUNK) :]
        vector, products = training.vectors[tile.members[place]], gram[tile.halo :]
        for j in range(uint64(tile.halo)):
            gram[j] = gram[j + uint64(CHUNK)]
        products[:CHUNK] = 0
        for k in range(len(vector)):
            value = vector[k]
            for j in range(CHUNK):
                products[j] += value * chunk[k, j]


@compiled
def plain_windows(sides, row, lanes, tile):
    sums = tile.staged[0]
    for side in range(sides):
        for s in range(lanes):
            sums[:CHUNK] = 0
            for k in range(uint64(tile.starts[side, s]), uint64(tile.starts[side + 1, s])):
                factor, start = tile.factors[0, k], uint64(tile.addends[k])
                for j in range(uint64(CHUNK)):
                    sums[j] += factor * tile.gram[0, start + j]
            for j in range(uint64(CHUNK)):
                tile.terms[uint64(side * tile.ring + row) + j, s] = sums[j]


@njit(inline="always")
def fold(values, size):
    """A sum in halves, which the compiler may vectorise without fastmath."""
    while size > 8 and size % 2 == 0:
        size //= 2
        low, high = values[:size], values[size : 2 * size]
        for k in range(size):
            low[k] += high[k]
    result = np.float32(0)
    for k in range(size):
        result += values[k]
    return result


@compiled
def plain_arcs(kernel, batch, i, lanes, tile, sums):
    terms, ring, values, weights = tile.terms, tile.ring, tile.factors[0], tile.facts[WEIGHT]
    for head in range(LENGTH + 1):
        for child in range(1, LENGTH + 1):
            low, high = min(head, child), max(head, child)
            heads, children = terms[head], terms[ring + child]
            before, through = terms[2 * ring + low], terms[2 * ring + high - 1]
            kind = terms[3 * ring + 2 * kernel.layout.geometry.buckets[high - low] + (head > child)]
            share = kernel.layout.shares[high - low]
            for s in range(lanes):
                product = heads[s] + children[s] + kind[s] + (through[s] - before[s]) * share
                values[s] = (product * product) * (product * product) * weights[s]
            sums[head * (LENGTH + 1) + child] += np.int64(fold(values, lanes) * batch.scales[0])


def tiles(_):
    kernel, arcs = random_kernel()
    batch = make_batch(kernel, kernel.training, np.arange(1), np.ones(1))
    tile, sums = make_tile(kernel, LENGTH), np.zeros(batch.arcs[-1], np.int64)
    weights = np.ones(TILE, np.float32)
    job = TileJob(arcs=arcs, weights=weights, first_tile=0, tile_step=1, start=0, stop=1)
    factored.add_factored(kernel, job, batch, tile, sums)
    members = list_members(kernel.layout, kernel.training, arcs, tile)
    arguments = kernel.training, batch.chunks[0], members, tile
    yield compare("Words times members", window_sums.multiply_members, plain_members, arguments)
    yield compare("Window sums", window_sums.sum_windows, plain_windows, (3, 0, TILE, tile))
    arguments = kernel, batch, 0, TILE, tile, sums
    yield compare("Arcs from their terms", factored._add_arcs, plain_arcs, arguments)


@intrinsic
def totals(typing, a, b, c, d):
    """The sum of the lanes of each of four registers, in a third of the operations of `total`."""

    def write(call):
        def merge(one, other, bit):
            halves = (_interleave(call.builder, one, other, bit, high) for high in (0, 1))
            return call.builder.fadd(*halves)

        half, quarter = WIDTH // 2, WIDTH // 4
        lanes = merge(merge(*call.args[0::2], half), merge(*call.args[1::2], half), quarter)
        for k in range(quarter.bit_length() - 1):
            lanes = merge(lanes, lanes, 1 << k)
        places = (ir.IntType(32)(k * quarter) for k in range(4))
        return call.result_tuple([call.builder.extract_element(lanes, at) for at in places])

    return types.UniTuple(types.float32, 4)(a, b, c, d), emit(write)


def arc_loop(kernel_value, add_lanes):
    """The inner loop of `factored`, for four arcs, with two of its steps replaceable."""

    @compiled
    def loop(terms, scores):
        for row in range(len(terms) - 10):
            a = b = c = d = splat(0.0)
            for s in range(0, TILE, WIDTH):
                head, child = load(terms, row, s), load(terms, row + 1, s)
                weight = load(terms, row + 2, s)
                near, far = load(terms, row + 3, s), load(terms, row + 4, s)
                a = fma(kernel_value(fma(near, weight, head + load(terms, row + 5, s))), weight, a)
                b = fma(kernel_value(fma(near, weight, child + load(terms, row + 6, s))), weight, b)
                c = fma(kernel_value(fma(far, weight, head + load(terms, row + 7, s))), weight, c)
                d = fma(kernel_value(fma(far, weight, child + load(terms, row + 8, s))), weight, d)
            for k, value in enumerate(add_lanes(a, b, c, d)):
                scores[row, k] = value

    return loop


@compiled
def plain_exponentials(terms, scores):
    for row in range(len(terms) - 10):
        for k in range(4):
            score = np.float32(0)
            for s in range(TILE):
                weight = terms[row + 2, s]
                exponent = terms[row + 3, s] * weight + terms[row, s] + terms[row + 5 + k, s]
                score += np.exp(exponent) * weight
            scores[row, k] = score


def registers(_):
    inlined = njit(forceinline=True)
    fourth = inlined(lambda x: power(x, 4))
    own, general = (
        inlined(lambda x: two_to(x, -99.0)),
        inlined(lambda x: exp(maximum(x, splat(-70)))),
    )
    together = inlined(lambda a, b, c, d: totals(a, b, c, d))
    apart = inlined(lambda a, b, c, d: (total(a), total(b), total(c), total(d)))
    terms = aligned_zeros((100, TILE + 16))
    terms[:] = RANDOM.random(terms.shape)
    arguments, ours = (terms, np.zeros((100, 4), np.float32)), arc_loop(own, apart)
    yield compare(
        "Four sums at once", arc_loop(fourth, together), arc_loop(fourth, apart), arguments
    )
    yield compare("2 ** x, against plain Numba", ours, plain_exponentials, arguments)
    yield compare("2 ** x, against simd.exp", ours, arc_loop(general, apart), arguments)


@compiled
def vector_power_sums(term, lanes, tile):
    """It is told that x's first entries are those that are not zero."""
    for s in range(0, lanes, WIDTH):
        p1 = p2 = p3 = splat(0.0)
        for column in range(DIMENSIONS):
            u = splat(tile.x[column]) * load(tile.hypotheses, column, s)
            p1, p2, p3 = p1 + u, fma(u, u, p2), fma(u * u, u, p3)
        for k, power_sum in enumerate((p1, p2, p3)):
            store(tile.sums, 3 * term + k, s, power_sum)


@njit(inline="always")
def plain_sum_terms(terms, size, head, child, kind, share, out):
    heads, children, geometry = terms[head], terms[size + child], terms[3 * size + kind]
    for k in range(len(heads)):
        out[k] = heads[k] + children[k] + geometry[k]
    if share:
        before, through = terms[2 * size + min(head, child)], terms[2 * size + max(head, child) - 1]
        for k in range(len(heads)):
            out[k] += share * (through[k] - before[k])


@compiled
def plain_primal(space, scores):
    layout, size, x, values = space.layout, len(scores), space.x[0], space.mapped[-1]
    for head in range(size):
        for child in range(1, size):
            kind = 2 * layout.geometry.buckets[abs(head - child)] + (head > child)
            share = layout.shares[abs(head - child)] * (layout.between >= 0)
            plain_sum_terms(space.terms, size, head, child, kind, share, x)
            plain_sum_terms(space.mapped, size, head, child, kind, share, values)
            for k in range(len(values)):
                values[k] *= space.psi[0, k]
            scores[head, child] = fold(values, len(values))


def transforms(_):
    kernel = random_kernel(pattern="p0v_c0v_tl", transform="quadratic")[0]
    tile = power_sums.make_power_tile(kernel, LENGTH)
    tile.x[:DIMENSIONS] = tile.hypotheses[:] = 0.5
    yield compare("Power sums", vector_power_sums, power_sums._fill_power_sums, (0, TILE, tile))
    space = primal.make_space(kernel.layout, 2, 2 * LENGTH)  # The last row is scratch space.
    arguments = space, np.zeros((LENGTH + 1, LENGTH + 1), np.float32)
    yield compare("Quadratic primal scores", primal.score_arcs, plain_primal, arguments)


if __name__ == "__main__":
    harness.main(tiles=tiles, registers=registers, transforms=transforms)
