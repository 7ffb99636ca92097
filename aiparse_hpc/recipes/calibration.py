"""From a parser's scores to the probability that a head is right.

A tree's probability is taken as proportional to exp(its score / temperature). An arc's marginal m
then goes through a rising map of three parameters (beta calibration; Kull et al. 2017):

    logit(probability) = a * log(m) - b * log(1 - m) + c

A model stores the parser's scores and mistakes on held-out sentences, but none of their words. The
temperature and the map are fitted to those when they are wanted, which is quick, so that a run
neither compiles nor loads the kernels of the marginals.
"""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.structures.all_trees.marginals import arc_marginals

# An arc is dropped if its weight is so far below that of the word's chosen arc, in logarithms. In
# a very long sentence a word also keeps only so many heads, which bounds the time.
_REACH, _VERY_LONG, _MOST_HEADS = 9.0, 200, 8
# Marginals are kept this far from 0 and 1, which say more about pruning than about the parser.
_EDGE = 0.01
# The map starts as the identity, and a Gaussian prior of this precision holds it near that.
_IDENTITY, _PRIOR = np.array([1.0, 1.0, 0.0]), 10.0
_NEWTON_STEPS = 10
# Trees are surer than single words, so their temperature is higher, but at most by this factor.
_HOTTEST = 6
# The search for the temperature sums over the trees of about so many words.
_TEMPERATURE_WORDS = 2_000

# A sentence's predicted heads, and its arcs' scores.
Parse = tuple[np.ndarray, np.ndarray]


def calibration_arrays(
    parses: Sequence[Parse],
    gold: np.ndarray,
    projective: bool,
    several_roots: bool,
) -> Arrays:
    """What a model stores, given each held-out sentence's predicted heads and arc scores."""
    heads = np.concatenate([tree for tree, _ in parses])
    outcomes = np.where(gold == NO_HEAD, -1, heads == gold).astype(np.int8)
    temperature = _HOTTEST * _word_temperature([s for _, s in parses], _accuracy(outcomes))
    weights = [arc_weights(scores, tree, temperature).ravel() for tree, scores in parses]
    present = np.isfinite(flat := np.concatenate(weights))
    return {
        # The weights are scores divided by this, which is the highest temperature to be tried.
        "temperature": np.array(temperature),
        "projective": np.array(projective, np.uint8),
        "several_roots": np.array(several_roots, np.uint8),
        "lengths": np.array([len(tree) for tree, _ in parses], np.int16),
        "heads": heads.astype(np.int16),
        # For each word, 1 if its head is right, 0 if it is wrong, and -1 if that is unknown.
        "outcomes": outcomes,
        # The sentences' matrices in a row: a bit for each arc, and the weights of those present.
        "present": np.packbits(present),
        "weights": flat[present].clip(max=np.finfo(np.float16).max).astype(np.float16),
    }


def _word_temperature(matrices: Sequence[np.ndarray], accuracy: float) -> float:
    """That at which, on average, a word's softmax gives its best head the parser's accuracy."""
    rows = [np.where(np.eye(len(m), dtype=bool), -np.inf, m).T[1:] for m in matrices]
    widths = np.repeat([row.shape[1] for row in rows], [len(row) for row in rows])
    scores, words = np.concatenate(rows, axis=None), np.repeat(np.arange(len(widths)), widths)
    bests, is_arc = np.maximum.reduceat(scores, offsets_of(widths)[:-1]), np.isfinite(scores)
    words = words[is_arc]
    lags = scores[is_arc] - bests[words].astype(np.float64)
    typical = float(np.median(-lags[lags < 0])) if (lags < 0).any() else 1.0

    def sureness(temperature: float) -> float:
        return np.mean(1 / np.bincount(words, np.exp(lags / temperature)).clip(1))

    return _crossing(sureness, accuracy, typical / 1e5, typical * 10, steps=10)


def _crossing(
    falling: Callable[[float], float], target: float, low: float, high: float, steps: int
) -> float:
    """Where a function meets its target, by bisection on a logarithmic scale."""
    for _ in range(steps):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if falling(middle) > target else (low, middle)
    return (low * high) ** 0.5


def _accuracy(outcomes: np.ndarray) -> float:
    """One more word counts as right and one as wrong, so that no parser seems infallible."""
    return (np.count_nonzero(outcomes == 1) + 1) / (np.count_nonzero(outcomes >= 0) + 2)


def arc_weights(scores: np.ndarray, tree: np.ndarray, temperature: float) -> np.ndarray:
    """The scores as logarithms of weights, with the arcs of the chosen `tree` at 0."""
    words = np.arange(1, len(scores))
    weights = np.divide(scores, temperature, dtype=np.float64)
    weights[:, 0] = weights[words, words] = -np.inf
    own = weights[tree, words]
    if own.min() == -np.inf:  # The parser had to take an arc that it gave no chance.
        bests = np.nan_to_num(weights[:, 1:].max(0), neginf=0)
        own = np.where(own == -np.inf, bests - _REACH, own)
    weights[:, 1:] -= own
    weights[weights < -_REACH] = -np.inf
    if len(tree) > _VERY_LONG:
        worse = np.argpartition(-weights, _MOST_HEADS, axis=0)[_MOST_HEADS:]
        np.put_along_axis(weights, worse, -np.inf, axis=0)
    weights[tree, words] = 0
    return weights


class Calibration:
    def __init__(self, stored: Arrays) -> None:
        sentences, outcomes = _stored_sentences(stored), stored["outcomes"]
        kind = bool(stored["projective"]), bool(stored["several_roots"])
        # The temperature is that at which the mean marginal of the chosen arcs is their accuracy.
        few = np.arange(len(sentences)) % -(-len(outcomes) // _TEMPERATURE_WORDS) == 0
        some, target = list(compress(sentences, few)), _accuracy(outcomes)
        share = _crossing(lambda t: _marginals(some, t, *kind).mean(), target, 1 / 16, 1, steps=5)
        self.temperature = share * float(stored["temperature"])
        marginals, is_known = _marginals(sentences, share, *kind), outcomes >= 0
        self._map = _fitted_map(_features(marginals[is_known]), outcomes[is_known])

    def __call__(self, marginals: np.ndarray) -> np.ndarray:
        """The probabilities that the heads with these marginals are right."""
        return _logistic(_features(marginals), self._map)


def _stored_sentences(stored: Arrays) -> list[Parse]:
    sizes = stored["lengths"].astype(np.int64) + 1
    flat = np.full(np.sum(sizes**2), -np.inf)
    flat[np.flatnonzero(np.unpackbits(stored["present"]))] = stored["weights"]
    trees = np.split(stored["heads"], np.cumsum(sizes - 1)[:-1])
    parts = zip(trees, np.split(flat, np.cumsum(sizes**2)[:-1]), strict=True)
    return [(tree, weights.reshape(len(tree) + 1, -1)) for tree, weights in parts]


def _marginals(
    parses: Sequence[Parse], temperature: float, projective: bool, several_roots: bool
) -> np.ndarray:
    """Those of the chosen arcs."""
    found = []
    for tree, scores in parses:
        marginals = arc_marginals(scores / temperature, projective, several_roots)
        found.append(marginals[tree, np.arange(1, len(scores))])
    return np.concatenate(found)


def _features(marginals: np.ndarray) -> np.ndarray:
    inner = _EDGE + (1 - 2 * _EDGE) * marginals.clip(0, 1)
    return np.stack([np.log(inner), -np.log1p(-inner), np.ones_like(inner)], axis=1)


def _logistic(features: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh((features * parameters).sum(1) / 2)


def _fitted_map(features: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Logistic regression. A slope that would make the map fall is held at 0."""
    is_free = np.ones(3, bool)
    while True:
        parameters, used = np.zeros(3), features * is_free
        for _ in range(_NEWTON_STEPS):
            fitted = _logistic(used, parameters)
            gradient = used.T @ (outcomes - fitted) + _PRIOR * (_IDENTITY - parameters) * is_free
            curvature = (used.T * fitted * (1 - fitted)) @ used + _PRIOR * np.eye(3)
            parameters += np.linalg.solve(curvature, gradient)
        if parameters[:2].min() >= 0:
            return parameters
        is_free[parameters[:2].argmin()] = False
