"""The averaged perceptron in the primal, over the monomials of one order.

Weights stand in lower-triangle row order: row i holds the monomials whose largest index is i. So
the score is `m(x) . psi(x)`, where psi lists the monomials of one order less, and m(x), the sum of
`x[i] * row i`, is linear. m is taken once per head, child, class and prefix, not once per arc.
"""

from typing import Any, NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import LINE, aligned_zeros, padded
from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.compiled.simd import WIDTH, element, fma, load, splat, store, total
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.models.kernel_perceptron.arcs.layout import Layout
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import Tokens
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import (
    add_geometry,
    add_side,
    add_token,
    fill_arc,
    geometry_class,
)
from aiparse_hpc.models.kernel_perceptron.decoding import Rule, decode
from aiparse_hpc.parallel.world import World


class Space(NamedTuple):
    order: int
    # Row i of the weights is `rows[i]` up to `rows[i + 1]`.
    rows: np.ndarray
    # x and m(x) for each term: the heads, the children, the prefixes, the classes.
    terms: np.ndarray
    mapped: np.ndarray
    x: np.ndarray
    psi: np.ndarray


def make_space(layout: Layout, order: int, longest: int) -> Space:
    sizes = np.ones(layout.width, np.int64)
    for _ in range(order - 1):
        sizes = np.cumsum(sizes)
    terms = 3 * (longest + 1) + 2 * layout.buckets[longest] + 2
    width, lower = padded(layout.width), padded(sizes[-1])
    x = aligned_zeros((1, width))
    psi = x if order == 2 else aligned_zeros((1, lower + LINE))
    tables = aligned_zeros((terms, width)), aligned_zeros((terms, lower))
    return Space(order, np.append(0, np.cumsum(sizes)), *tables, x, psi)


@inner
def fill_scores(
    layout: Layout,
    tokens: Tokens,
    sentence: int,
    weights: np.ndarray,
    space: Space,
    scores: np.ndarray,
) -> None:
    """`scores` is the sentence's flat [head, child] matrix."""
    size = tokens.offsets[sentence + 1] - tokens.offsets[sentence] + 1
    _fill_terms(layout, tokens, sentence, size, weights, space)
    for head in range(size):
        scores[head * size] = 0
        for child in range(1, size):
            low, high = min(head, child), max(head, child)
            kind = 3 * size + geometry_class(layout.buckets, head, child)
            share = layout.shares[high - low] * (layout.between >= 0)
            arc = (head, size + child, kind, 2 * size + high - 1, 2 * size + low)
            for column in range(0, space.x.shape[1], WIDTH):
                store(space.x, 0, column, _sum_terms(space.terms, arc, share, column))
            _fill_lower_monomials(space.order, layout.width, space.x, space.psi)
            score = splat(0.0)
            for column in range(0, space.mapped.shape[1], WIDTH):
                mapped = _sum_terms(space.mapped, arc, share, column)
                score = fma(mapped, load(space.psi, 0, column), score)
            scores[head * size + child] = total(score)


@inlined
def _sum_terms(terms: np.ndarray, arc: tuple, share: float, column: int) -> Any:
    value = load(terms, arc[0], column) + load(terms, arc[1], column) + load(terms, arc[2], column)
    if share:
        value = fma(load(terms, arc[3], column) - load(terms, arc[4], column), splat(share), value)
    return value


@inlined
def _fill_lower_monomials(order: int, width: int, x: np.ndarray, psi: np.ndarray) -> None:
    """psi(x). Of order 2 it is x itself, and shares its memory."""
    if order == 1:
        psi[0, 0] = 1
    elif order == 3:
        # A row's last register runs over into the next row, which is written after it.
        for i in range(width):
            for j in range(0, i + 1, WIDTH):
                store(psi, 0, i * (i + 1) // 2 + j, element(x, 0, i) * load(x, 0, j))


@inner
def _fill_terms(
    layout: Layout, tokens: Tokens, sentence: int, size: int, weights: np.ndarray, space: Space
) -> None:
    for term in range(3 * size + 2 * layout.buckets[size - 1] + 2):
        part, word = divmod(term, size)
        if part == 2 and layout.between < 0:
            continue
        x, mapped = space.terms[term], space.mapped[term]
        x[:] = 0
        mapped[:] = 0
        if part < 2:
            add_side(layout, tokens, sentence, part, word, x)
        elif part > 2:
            add_geometry(layout, term - 3 * size, x)
        elif word:
            add_token(tokens, tokens.offsets[sentence] + word - 1, np.float32(1), x, layout.between)
        for i in range(layout.width):
            if x[i]:
                _add_scaled(mapped, x[i], weights[space.rows[i] : space.rows[i + 1]])
        if part == 2 and word:
            _add_scaled(x, np.float32(1), space.terms[term - 1])
            _add_scaled(mapped, np.float32(1), space.mapped[term - 1])


@inlined
def _add_scaled(target: np.ndarray, scale: np.floating, source: np.ndarray) -> None:
    for k in range(len(source)):
        target[k] += scale * source[k]


@inner
def _update(
    width: int, space: Space, change: float, time: int, raw: np.ndarray, timed: np.ndarray
) -> None:
    """Add the monomials of `space.x`."""
    _fill_lower_monomials(space.order, width, space.x, space.psi)
    for i in range(width):
        step = np.float32(change) * space.x[0, i]
        if step != 0:
            start, stop = space.rows[i], space.rows[i + 1]
            _add_scaled(raw[start:stop], step, space.psi[0, : stop - start])
            _add_scaled(timed[start:stop], np.float64(step) * time, space.psi[0, : stop - start])


@jit
def _learn(
    layout: Layout,
    tokens: Tokens,
    rule: Rule,
    sentences: np.ndarray,
    time: int,
    space: Space,
    raw: np.ndarray,
    timed: np.ndarray,
) -> int:
    mistakes = 0
    for i, sentence in enumerate(sentences):
        gold = rule.gold[tokens.offsets[sentence] : tokens.offsets[sentence + 1]]
        scores, heads = np.empty((len(gold) + 1) ** 2, np.float32), np.empty_like(gold)
        fill_scores(layout, tokens, sentence, raw, space, scores)
        decode(scores, rule.shape, gold, rule.margin, heads)
        for word in range(len(gold)):
            if heads[word] != gold[word]:
                mistakes += 1
                for head, change in ((heads[word], -1.0), (gold[word], 1.0)):
                    fill_arc(layout, tokens, sentence, head, word + 1, space.x[0])
                    _update(layout.width, space, change, time + i, raw, timed)
    return mistakes


class PrimalLearner:
    """A sentence takes microseconds, less than sharing it out would, so the root learns alone."""

    is_full = False

    def __init__(
        self,
        layout: Layout,
        order: int,
        tokens: Tokens,
        rule: Rule,
        blocks: list[np.ndarray],
        world: World,
    ) -> None:
        self._task, self._blocks, self._world = (layout, tokens, rule), blocks, world
        self._space = make_space(layout, order, int(np.diff(tokens.offsets).max()))
        size = self._space.rows[-1] if world.is_root else 0
        self._raw, self._timed, self._time = np.zeros(size, np.float32), np.zeros(size), 1

    def learn(self, block: int) -> int:
        """Returns the number of wrong heads."""
        sentences, time = self._blocks[block], self._time
        self._time += len(sentences)
        return self._world.on_root(
            lambda: _learn(*self._task, sentences, time, self._space, self._raw, self._timed)
        )

    def sizes(self) -> Scores:
        return {}

    def weights(self) -> Arrays:
        averaged = (self._raw - self._timed / self._time).astype(np.float32)
        return {"weights/raw": self._raw.copy(), "weights/averaged": averaged}

    def state(self) -> Arrays:
        return {"raw": self._raw, "timed": self._timed, "time": np.array(self._time)}

    def restore(self, state: Arrays) -> None:
        if self._world.is_root:
            self._raw, self._timed = np.array(state["raw"]), np.array(state["timed"])
        self._time = self._world.broadcast(int(state.get("time", 0)))
