"""The kernel perceptron written plainly, arc by arc in float64, and random text for it."""

import re
from itertools import combinations_with_replacement

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.models.kernel_perceptron.arcs.encoder import ArcEncoder
from aiparse_hpc.models.kernel_perceptron.settings import LearningSettings

KERNELS = {
    "polynomial": {"type": "polynomial", "degree": 4, "bias": 0.5},
    "rbf": {"type": "rbf", "gamma": 0.05},
    "linear": {"type": "linear"},
}
TAGS = {"feats:A=1": 0.5, "feats:B=2": 0.5, "upos:N": 1, "upos:V": 1}


class RandomText:
    """Random sentences, as the product reads them and as a plain vector for each word."""

    def __init__(self, lengths, seed):
        chance = np.random.default_rng(seed)
        choices = {"form": ["w"], "upos": ["N", "V"], "feats": ["_", "A=1", "A=1|B=2"]}
        self.corpus = Corpus.of(
            **{k: [chance.choice(v, n).tolist() for n in lengths] for k, v in choices.items()}
        )
        rows = chance.integers(40, size=sum(lengths)).astype(np.int32)
        self.vectors = TokenVectors(rows, chance.normal(0, 0.4, (40, 2)).astype(np.float32))
        names = zip(self.corpus["upos"].tokens(), self.corpus["feats"].tokens(), strict=True)
        tags = [[w * (t.partition(":")[2] in u + f) for t, w in TAGS.items()] for u, f in names]
        whole = np.hstack([self.vectors.values[rows], 0.7 * np.array(tags)])
        self.sentences = np.split(whole, self.corpus.offsets[1:-1])


TRAINING = RandomText([1, 2, 9, 45, 17, 6], seed=1)


def set_up(pattern, kernel, transform="linear"):
    vectors = {"normalise": False, "tags": ["upos", "feats"]}
    scales = {"tags": 0.7, "context": 0.6, "length": 0.8}
    settings = LearningSettings(
        pattern=pattern, kernel=kernel, transform=transform, vectors=vectors, scales=scales
    )
    return ArcEncoder.fit(settings, TRAINING.corpus, 2)


def arc_vector(pattern, words, head, child, context=1, length=1):
    """`words` has one vector a word. Words count from 1; head 0 is the root."""
    n, zero, distance = len(words), np.zeros(words.shape[1]), abs(head - child)
    inside = words[min(head, child) : max(head, child) - 1]
    fixed = {
        "tl": [length * (distance > limit) for limit in (1, 2, 3, 4, 5, 10, 20, 30, 40)],
        "rl": [distance - 1],
        "l": [distance],
        "nl": [distance / 250],
        "lbf": [child == 1, head == 1],
        "rbf": [child == n, head == n],
        "dir": [head < child, head > child],
        "root": [head == 0],
        "between": inside.mean(axis=0) if len(inside) else zero,
    }
    parts = []
    for part in pattern.split("_"):
        if window := re.fullmatch(r"([pc])(-?\d+)v", part):
            word = head if window[1] == "p" else child
            seen = word + int(window[2])
            scale = 1 if seen == word else context
            parts.append(scale * words[seen - 1] if word and 1 <= seen <= n else zero)
        else:
            parts.append(fixed[part])
    return np.concatenate(parts, dtype=float)


def transformed(rows, transform):
    """Monomials in lower-triangle row order, after appending a constant."""
    if transform == "linear":
        return rows
    rows = np.hstack([rows, np.ones((len(rows), 1))])
    order = {"quadratic": 2, "cubic": 3}[transform]
    picks = sorted(p[::-1] for p in combinations_with_replacement(range(rows.shape[1]), order))
    return np.prod([rows[:, factor] for factor in np.transpose(picks)], axis=0)


def features(settings, sentences, arcs):
    scales = settings.scales.context, settings.scales.length
    rows = np.array([arc_vector(settings.pattern, sentences[s], h, c, *scales) for s, h, c in arcs])
    return transformed(rows, settings.transform)


def kernel_matrix(kernel, ours, theirs):
    products = ours @ theirs.T
    if kernel.type == "linear":
        return products
    if kernel.type == "polynomial":
        return (products + kernel.bias) ** kernel.degree
    distances = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1) - 2 * products
    return np.exp(-kernel.gamma * distances)


def all_arcs(sentence, n):
    return [(sentence, h, c) for h in range(n + 1) for c in range(1, n + 1) if h != c]


def as_matrix(n, values):
    matrix = np.zeros((n + 1, n + 1))
    _, heads, children = np.transpose(all_arcs(0, n))
    matrix[heads, children] = values
    return matrix
