"""The averaged perceptron in the primal (Collins 2002), over the monomials of one order.

    score(x) = w . phi(x) = m(x) . psi(x),   m(x) = sum over i of x[i] * (row i of w)

phi lists the monomials of x of one order, and psi those of one order less. The weights w stand in
lower-triangle row order: row i holds the monomials whose largest index is i. Since m is linear, it
is taken once for each term of a sentence (see `arcs.vectors`), and not once for each arc.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.aligned import LINE, aligned_zeros, padded
from aiparse_hpc.compiled.jit import inlined, inner, jit
from aiparse_hpc.compiled.simd import WIDTH, element, fma, load, splat, store, total
from aiparse_hpc.interfaces.stage import Arrays, Scores
from aiparse_hpc.models.kernel_perceptron.arcs import vectors
from aiparse_hpc.models.kernel_perceptron.arcs.layout import BETWEEN, CHILD, ArcKernel, ArcLayout
from aiparse_hpc.models.kernel_perceptron.arcs.tokens import TokenTable
from aiparse_hpc.models.kernel_perceptron.decoding import LearningRule, corrections
from aiparse_hpc.models.kernel_perceptron.tiles.registers import Register
from aiparse_hpc.parallel.world import World


class PrimalSpace(NamedTuple):
    layout: ArcLayout
    order: int
    # Row i of the weights is `rows[i]` up to `rows[i + 1]`.
    rows: np.ndarray
    # [term, column]: x and m(x) of each term. The between terms are summed up to each word.
    terms: np.ndarray
    mapped: np.ndarray
    # [0, column]: x and psi(x) of the arc in hand.
    x: np.ndarray
    psi: np.ndarray


class _ArcTerms(NamedTuple):
    """The numbers of an arc's terms. Its `between` is `share * (through - before)`."""

    head: int
    child: int
    geometry: int
    before: int
    through: int
    share: float


class _Weights(NamedTuple):
    """Their average is `raw - timed / time`, as in `hypotheses`."""

    raw: np.ndarray
    timed: np.ndarray


def make_space(layout: ArcLayout, order: int, longest: int) -> PrimalSpace:
    """Space for scoring sentences of up to `longest` words."""
    sizes = np.ones(layout.width, np.int64)
    for _ in range(order - 1):
        sizes = np.cumsum(sizes)
    terms = vectors.term_count(layout.geometry.buckets, longest)
    width, lower = padded(layout.width), padded(sizes[-1])
    x = aligned_zeros((1, width))
    return PrimalSpace(
        layout=layout,
        order=order,
        rows=np.append(0, np.cumsum(sizes)),
        terms=aligned_zeros((terms, width)),
        mapped=aligned_zeros((terms, lower)),
        x=x,
        psi=x if order == 2 else aligned_zeros((1, lower + LINE)),
    )


@inner
def score_arcs(space: PrimalSpace, scores: np.ndarray) -> None:
    """Fill a sentence's [head, child] matrix from its terms, which `space` holds."""
    layout, size = space.layout, len(scores)
    for head in range(size):
        scores[head, 0] = 0
        for child in range(1, size):
            kind = vectors.geometry_class(layout.geometry.buckets, head, child)
            arc = _ArcTerms(
                head=head,
                child=CHILD * size + child,
                geometry=vectors.GEOMETRY * size + kind,
                before=BETWEEN * size + min(head, child),
                through=BETWEEN * size + max(head, child) - 1,
                share=layout.shares[abs(head - child)] * (layout.between >= 0),
            )
            for column in range(0, space.x.shape[1], WIDTH):
                store(space.x, 0, column, _sum_terms(space.terms, arc, column))
            _fill_lower_monomials(space.order, layout.width, space.x, space.psi)
            score = splat(0.0)
            for column in range(0, space.mapped.shape[1], WIDTH):
                mapped = _sum_terms(space.mapped, arc, column)
                score = fma(mapped, load(space.psi, 0, column), score)
            scores[head, child] = total(score)


@inlined
def _sum_terms(terms: np.ndarray, arc: _ArcTerms, column: int) -> Register:
    """Add up an arc's rows of `terms`, for one register of columns."""
    value = load(terms, arc.head, column) + load(terms, arc.child, column)
    value += load(terms, arc.geometry, column)
    if arc.share:
        inside = load(terms, arc.through, column) - load(terms, arc.before, column)
        value = fma(inside, splat(arc.share), value)
    return value


@inlined
def _fill_lower_monomials(order: int, width: int, x: np.ndarray, psi: np.ndarray) -> None:
    """Write psi(x). For order 2 it is x itself, and shares its memory."""
    if order == 1:
        psi[0, 0] = 1
    elif order == 3:
        # A row's last register runs over into the next row, which is written after it.
        for i in range(width):
            for j in range(0, i + 1, WIDTH):
                store(psi, 0, i * (i + 1) // 2 + j, element(x, 0, i) * load(x, 0, j))


@inner
def fill_scores(
    space: PrimalSpace, tokens: TokenTable, sentence: int, weights: np.ndarray, scores: np.ndarray
) -> None:
    """Compute x and m(x) of a sentence's terms, and from them its [head, child] matrix."""
    layout, size = space.layout, len(scores)
    for term in range(vectors.term_count(layout.geometry.buckets, size - 1)):
        side, word = divmod(term, size)
        if side == BETWEEN and layout.between < 0:
            continue
        x, mapped = space.terms[term], space.mapped[term]
        x[:] = mapped[:] = 0
        vectors.add_term(layout, tokens, sentence, term, x)
        for i in range(layout.width):
            if x[i]:
                _add_scaled(mapped, x[i], weights[space.rows[i] : space.rows[i + 1]])
        if side == BETWEEN and word:
            _add_scaled(x, np.float32(1), space.terms[term - 1])
            _add_scaled(mapped, np.float32(1), space.mapped[term - 1])
    score_arcs(space, scores)


@inlined
def _add_scaled(target: np.ndarray, scale: np.floating, source: np.ndarray) -> None:
    """Add `scale * source` to the start of `target`."""
    for k in range(len(source)):
        target[k] += scale * source[k]


@inner
def _update(space: PrimalSpace, change: float, time: int, weights: _Weights) -> None:
    """Add `change` times the monomials of `space.x` to the weights."""
    _fill_lower_monomials(space.order, space.layout.width, space.x, space.psi)
    for i in range(space.layout.width):
        step = np.float32(change) * space.x[0, i]
        if step != 0:
            start, stop = space.rows[i], space.rows[i + 1]
            raw, timed = weights.raw[start:stop], weights.timed[start:stop]
            for k in range(len(raw)):
                value = space.psi[0, k]
                raw[k] += step * value
                timed[k] += np.float64(step) * time * value


@jit
def _learn(
    space: PrimalSpace,
    tokens: TokenTable,
    rule: LearningRule,
    sentences: np.ndarray,
    time: int,
    weights: _Weights,
) -> int:
    """Learn from each sentence in turn, and return the number of wrong heads."""
    mistakes = 0
    for i, sentence in enumerate(sentences):
        size = vectors.length_of(tokens, sentence) + 1
        scores = np.empty((size, size), np.float32)
        fill_scores(space, tokens, sentence, weights.raw, scores)
        for arc, change in corrections(scores, rule, tokens.offsets, sentence):
            vectors.fill_arc(space.layout, tokens, arc, space.x[0])
            _update(space, change, time + i, weights)
            mistakes += change < 0
    return mistakes


class PrimalModel:
    """Fixed weights, which score sentences."""

    def __init__(self, layout: ArcLayout, order: int, weights: Arrays) -> None:
        self._layout, self._order, self._weights = layout, order, weights["weights/averaged"]

    def scores(self, tokens: TokenTable, runs: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Each sentence's [head, child] matrix."""
        sentences = np.concatenate(runs)
        lengths = np.diff(tokens.offsets)[sentences]
        space = make_space(self._layout, self._order, lengths.max())
        for sentence, n in zip(sentences.tolist(), lengths.tolist(), strict=True):
            scores = np.empty((n + 1, n + 1), np.float32)
            fill_scores(space, tokens, sentence, self._weights, scores)
            yield scores


class PrimalLearner:
    """A sentence takes microseconds, less than sharing it out would, so the root learns alone."""

    has_ended = False

    def __init__(
        self,
        kernel: ArcKernel,
        rule: LearningRule,
        blocks: list[np.ndarray],
        world: World,
        start: np.ndarray | None,
    ) -> None:
        """The root may have weights to `start` from."""
        self._tokens, self._rule, self._blocks, self._world = kernel.training, rule, blocks, world
        longest = np.diff(kernel.training.offsets).max()
        self._space = make_space(kernel.layout, kernel.function.order, longest)
        size = self._space.rows[-1] if world.is_root else 0
        raw = np.zeros(size, np.float32) if start is None else start
        self._weights = _Weights(raw=raw, timed=np.zeros(size))
        self._time = 1

    def settle(self, pause: Callable[[], None]) -> None:
        """There is no budget to keep."""

    def learn(self, block: int, visited: np.ndarray) -> int:
        """Returns the number of wrong heads."""
        sentences, time = self._blocks[block][visited], self._time
        self._time += len(sentences)
        return self._world.on_root(
            lambda: _learn(self._space, self._tokens, self._rule, sentences, time, self._weights)
        )

    def sizes(self) -> Scores:
        return {}

    def weights(self) -> Arrays:
        averaged = (self._weights.raw - self._weights.timed / self._time).astype(np.float32)
        return {"weights/raw": self._weights.raw.copy(), "weights/averaged": averaged}

    def model(self, weights: Arrays) -> PrimalModel:
        return PrimalModel(self._space.layout, self._space.order, weights)

    def state(self) -> Arrays:
        return self._weights._asdict() | {"time": np.array(self._time)}

    def restore(self, state: Arrays) -> None:
        if self._world.is_root:
            self._weights = _Weights(raw=np.array(state["raw"]), timed=np.array(state["timed"]))
        self._time = self._world.broadcast(int(state.get("time", 0)))
