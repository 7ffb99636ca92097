"""From each word's best labels, whatever they are, to a tree.

A pointer proposes one arc, whose score is the label's log probability. For brackets and hexatags,
the best well-formed sequence proposes one arc for each word. Every other arc gets a low score, and
the best spanning tree is the result. Arc scores are [head, child], with the root at 0.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import NO_HEAD, Column, Corpus
from aiparse_hpc.models.dep2label.encodings.beam_search import best_sequence, rules_for
from aiparse_hpc.models.dep2label.encodings.links import (
    POINTER_KINDS,
    LinkTable,
    SentenceLabels,
    follow,
    link_table,
    pointed_head,
    tag_numbers,
)
from aiparse_hpc.models.dep2label.encodings.names import Encoding
from aiparse_hpc.models.dep2label.encodings.repair import repair
from aiparse_hpc.structures.roots import has_several_roots
from aiparse_hpc.structures.spanning import best_tree

# An arc that no label proposes scores this much below the worst label, and less the longer it is.
_UNPROPOSED, _PER_WORD = 10.0, 0.01
# The share of an arc that no sampled tree has, times the number of samples.
_UNSAMPLED = 0.01
# In the choice of a relation, one that is not allowed costs more than a link to another head.
_OTHER_HEAD, _NOT_ALLOWED = 1, 2


class Candidates(NamedTuple):
    """[token, rank]: each token's best labels, with their log probabilities in falling order."""

    links: np.ndarray
    relations: np.ndarray
    scores: np.ndarray


class LabelDecoder:
    """`allowed[0]` marks the relations that the root word may have, and `allowed[1]` the others'.

    Where none of a word's labels has such a relation, it gets the first that is allowed.
    """

    def __init__(
        self, encoding: Encoding, links: Sequence[str], allowed: np.ndarray, several_roots: bool
    ) -> None:
        self._table, self._tags = link_table(encoding, links, several_roots), tag_numbers(links)
        self._rules = None if self._table.kind in POINTER_KINDS else rules_for(self._table)
        self._allowed = allowed.astype(bool)

    def _sentences(
        self, corpus: Corpus, tags: Column | None, best: Candidates
    ) -> Iterator[tuple[slice, SentenceLabels]]:
        numbers = _numbered(tags, self._tags, corpus)
        says_root = (self._allowed[0] & ~self._allowed[1])[best.relations]
        for own in _token_ranges(corpus):
            labels = SentenceLabels(
                links=best.links[own],
                scores=best.scores[own],
                says_root=says_root[own],
                tags=numbers[own],
            )
            yield own, labels

    def decode(
        self, corpus: Corpus, tags: Column | None, best: Candidates, method: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Heads and relations, by the method `eisner`, `mst` or `repair`.

        The method `given` keeps the corpus's own heads.
        """
        table, heads = self._table, np.empty(corpus.tokens, np.int32)
        costs = np.zeros(best.links.shape, np.int8)
        for own, labels in self._sentences(corpus, tags, best):
            if method == "given":
                heads[own] = np.asarray(corpus.heads)[own]
            elif method == "repair":
                heads[own] = repair(table, labels)
            else:
                best_tree(self._arcs(labels), method == "eisner", table.several_roots, heads[own])
            if table.kind in POINTER_KINDS:
                _charge_other_heads(table, labels, heads[own], costs[own])
        has_head = (heads > 0).astype(int)
        costs[~self._allowed[has_head[:, None], best.relations]] += _NOT_ALLOWED
        relations = best.relations[np.arange(len(heads)), costs.argmin(1)]
        fallback = self._allowed.argmax(1)[has_head]
        return heads, np.where(costs.min(1) < _NOT_ALLOWED, relations, fallback)

    def _arcs(self, labels: SentenceLabels) -> np.ndarray:
        if self._rules is None:
            return _pointed_arcs(self._table, labels)
        chosen = best_sequence(self._rules, labels.links, labels.scores)
        return _spelt_arcs(follow(self._table, chosen, labels.tags), labels.says_root)

    def arc_scores(
        self, corpus: Corpus, tags: Column | None, best: Candidates, samples: int
    ) -> Iterator[np.ndarray]:
        """Each arc's log probability, sentence by sentence.

        Brackets and hexatags do not score arcs, so theirs is the share of so many sampled trees.
        """
        # The best label after Gumbel noise is a sample from the softmax. The first sample has none.
        shape = corpus.lengths.max(), samples, best.scores.shape[1]
        noise = np.random.default_rng(0).gumbel(size=shape).astype(np.float32).swapaxes(0, 1)
        noise[0] = 0
        for own, labels in self._sentences(corpus, tags, best):
            labels.says_root[:] = False
            if self._rules is None:
                yield self._arcs(labels)
                continue
            words = np.arange(own.stop - own.start)[:, None]
            scores = labels.scores + noise[:, : len(words)]
            counts = np.full((len(words) + 1,) * 2, _UNSAMPLED)
            for noisy, order in zip(scores, np.argsort(-scores), strict=True):
                sample = labels._replace(
                    links=labels.links[words, order], scores=noisy[words, order]
                )
                counts += self._arcs(sample) > -_UNPROPOSED / 2
            yield np.log(counts / samples)


def spelt_heads(
    encoding: Encoding, corpus: Corpus, tags: Column | None, links: Column, several_roots: bool
) -> np.ndarray:
    """The heads that the links spell out, with no mending."""
    table = link_table(encoding, links.values, several_roots)
    numbers = _numbered(tags, tag_numbers(links.values), corpus)
    return np.hstack([follow(table, links.ids[own], numbers[own]) for own in _token_ranges(corpus)])


def unrepresented(encoding: Encoding, corpus: Corpus, tags: Column | None, links: Column) -> int:
    """How many of the corpus's trees do not come back from their links."""
    heads = spelt_heads(encoding, corpus, tags, links, has_several_roots(corpus))
    return int(np.logical_or.reduceat(heads.clip(0) != corpus.heads, corpus.offsets[:-1]).sum())


def _numbered(tags: Column | None, numbers: dict[str, int], corpus: Corpus) -> np.ndarray:
    return tags.lookup(numbers) if tags else np.zeros(corpus.tokens, np.int32)


def _token_ranges(corpus: Corpus) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(corpus.offsets.tolist())]


@inner
def _fill_unproposed(arcs: np.ndarray, child: int, worst: float, says_root: bool) -> None:
    """Give all arcs into a word a low score. The root's is the best if the relation asks for it."""
    for head in range(len(arcs)):
        arcs[head, child] = worst - _UNPROPOSED - _PER_WORD * abs(head - child)
    arcs[0, child] = worst - (0.5 if says_root else 1.5) * _UNPROPOSED


@jit
def _pointed_arcs(table: LinkTable, labels: SentenceLabels) -> np.ndarray:
    """Score each arc by the best label that points along it."""
    words, ranks = labels.links.shape
    arcs = np.zeros((words + 1, words + 1), np.float32)
    for word in range(words):
        _fill_unproposed(arcs, word + 1, labels.scores[word, -1], labels.says_root[word, 0])
        for k in range(ranks - 1, -1, -1):
            head = pointed_head(table, labels.links[word, k], labels.tags, word + 1)
            if head != NO_HEAD:
                arcs[head, word + 1] = labels.scores[word, k]
    return arcs


@jit
def _spelt_arcs(heads: np.ndarray, says_root: np.ndarray) -> np.ndarray:
    """Score arcs so that these heads win wherever they form a tree."""
    arcs = np.zeros((len(heads) + 1, len(heads) + 1), np.float32)
    for word, head in enumerate(heads):
        _fill_unproposed(arcs, word + 1, 0.0, says_root[word, 0])
        arcs[max(head, 0), word + 1] = 0.0 if head != NO_HEAD or says_root[word, 0] else -1.0
    return arcs


@inner
def _charge_other_heads(
    table: LinkTable, labels: SentenceLabels, heads: np.ndarray, costs: np.ndarray
) -> None:
    """Put a cost on each label that names another head than the chosen one."""
    for word in range(len(heads)):
        for k in range(costs.shape[1]):
            if pointed_head(table, labels.links[word, k], labels.tags, word + 1) != heads[word]:
                costs[word, k] = _OTHER_HEAD
