"""From each word's best labels, whatever they are, to a tree."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.corpus.corpus import NO_HEAD, Column, Corpus
from aiparse_hpc.models.dep2label.encodings.beam_search import best_sequence, rules_for
from aiparse_hpc.models.dep2label.encodings.links import (
    BRACKETS,
    HEXATAGS,
    KINDS,
    follow,
    link_table,
    point,
    tag_numbers,
)
from aiparse_hpc.models.dep2label.encodings.names import Encoding
from aiparse_hpc.models.dep2label.encodings.repair import repair
from aiparse_hpc.structures.roots import has_several_roots
from aiparse_hpc.structures.spanning import best_tree

# An arc that no label proposes scores this much below the worst label, and less the longer it is.
_UNPROPOSED, _PER_WORD = 10.0, 0.01
_SAMPLES = 400


class Candidates(NamedTuple):
    """[token, rank]: each token's best labels, with their log probabilities in falling order."""

    links: np.ndarray
    relations: np.ndarray
    scores: np.ndarray


class Decoder:
    """`allowed[0]` marks the relations that the root word may have, and `allowed[1]` the others'.

    Where none of a word's labels has such a relation, it gets the first that is allowed.
    """

    def __init__(
        self,
        encoding: Encoding,
        links: Sequence[str],
        allowed: np.ndarray,
        several_roots: bool = False,
    ) -> None:
        self._kind, self._tags = KINDS[encoding], tag_numbers(links)
        self._table = link_table(encoding, links, self._tags, several_roots)
        self._rules = rules_for(self._kind, self._table, several_roots)
        self._most_closed = 1 if self._kind == HEXATAGS else int(self._table.max())
        self._allowed, self._several_roots = allowed.astype(bool), several_roots

    def _tag_numbers(self, corpus: Corpus, tags: Column | None) -> np.ndarray:
        return tags.lookup(self._tags) if tags else np.zeros(corpus.tokens, np.int32)

    def follow(self, corpus: Corpus, tags: Column | None, links: np.ndarray) -> np.ndarray:
        """The heads that these links spell out, with no mending."""
        heads, numbers = np.empty(corpus.tokens, np.int32), self._tag_numbers(corpus, tags)
        for start, stop in pairwise(corpus.offsets.tolist()):
            follow(
                self._kind, self._table, links[start:stop], numbers[start:stop], heads[start:stop]
            )
        return heads

    def decode(
        self, corpus: Corpus, tags: Column | None, best: Candidates, method: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Heads and relations, by the method `eisner`, `mst` or `repair`."""
        heads, numbers = np.empty(corpus.tokens, np.int32), self._tag_numbers(corpus, tags)
        says_root = (self._allowed[0] & ~self._allowed[1])[best.relations]
        for start, stop in pairwise(corpus.offsets.tolist()):
            own = slice(start, stop)
            labels = numbers[own], best.links[own], best.scores[own], says_root[own]
            if method == "repair":
                repair(self._kind, self._table, *labels, self._several_roots, heads[own])
            else:
                scores = self._arc_scores(*labels)
                best_tree(scores, method == "eisner", self._several_roots, heads[own])
        costs = (~self._allowed[(heads > 0).astype(int)[:, None], best.relations]).astype(np.int8)
        costs *= 2
        if self._kind < BRACKETS:
            _charge_other_heads(
                self._kind, self._table, corpus.offsets, numbers, best.links, heads, costs
            )
        relations = best.relations[np.arange(len(heads)), costs.argmin(1)]
        fallback = self._allowed.argmax(1)[(heads > 0).astype(int)]
        return heads, np.where(costs.min(1) < 2, relations, fallback)

    def _arc_scores(
        self, tags: np.ndarray, links: np.ndarray, scores: np.ndarray, says_root: np.ndarray
    ) -> np.ndarray:
        if self._kind < BRACKETS:
            return _pointed_arcs(self._kind, self._table, tags, links, scores, says_root)
        heads = np.empty(len(links), np.int32)
        chosen = best_sequence(self._rules, self._most_closed, links, scores)
        follow(self._kind, self._table, chosen, tags, heads)
        return _spelt_arcs(heads, says_root)

    def arc_scores(self, sentence: Corpus, tags: Column | None, best: Candidates) -> np.ndarray:
        """Each arc's log probability in one sentence, as [head, child].

        Brackets and hexatags do not score arcs, so theirs is the share of sampled trees.
        """
        numbers, shares = self._tag_numbers(sentence, tags), np.zeros((sentence.tokens + 1,) * 2)
        no_roots = np.zeros(best.links.shape, bool)
        if self._kind < BRACKETS:
            return self._arc_scores(numbers, best.links, best.scores, no_roots)
        noise = np.random.default_rng(0)
        for _ in range(_SAMPLES):
            scores = best.scores + noise.gumbel(size=best.scores.shape).astype(np.float32)
            order = np.argsort(-scores)
            links, scores = (np.take_along_axis(a, order, 1) for a in (best.links, scores))
            arcs = self._arc_scores(numbers, links, scores, no_roots)
            shares += (arcs > -_UNPROPOSED / 2) / _SAMPLES
        with np.errstate(divide="ignore"):
            return np.log(shares)


@inner
def _fill_unproposed(arcs: np.ndarray, child: int, worst: float, says_root: bool) -> None:
    for head in range(len(arcs)):
        arcs[head, child] = worst - _UNPROPOSED - _PER_WORD * abs(head - child)
    arcs[0, child] = worst - (0.5 if says_root else 1.5) * _UNPROPOSED


@jit
def _pointed_arcs(
    kind: int,
    table: np.ndarray,
    tags: np.ndarray,
    links: np.ndarray,
    scores: np.ndarray,
    says_root: np.ndarray,
) -> np.ndarray:
    arcs = np.zeros((len(links) + 1, len(links) + 1), np.float32)
    for word in range(len(links)):
        _fill_unproposed(arcs, word + 1, scores[word, -1], says_root[word, 0])
        for k in range(links.shape[1] - 1, -1, -1):
            head = point(kind, table[links[word, k]], tags, word + 1)
            if head != NO_HEAD:
                arcs[head, word + 1] = scores[word, k]
    return arcs


@jit
def _spelt_arcs(heads: np.ndarray, says_root: np.ndarray) -> np.ndarray:
    """Scores under which these heads win wherever they form a tree."""
    arcs = np.zeros((len(heads) + 1, len(heads) + 1), np.float32)
    for word, head in enumerate(heads):
        _fill_unproposed(arcs, word + 1, 0.0, says_root[word, 0])
        arcs[max(head, 0), word + 1] = 0.0 if head != NO_HEAD or says_root[word, 0] else -1.0
    return arcs


@inner
def _charge_other_heads(
    kind: int,
    table: np.ndarray,
    offsets: np.ndarray,
    tags: np.ndarray,
    links: np.ndarray,
    heads: np.ndarray,
    costs: np.ndarray,
) -> None:
    """A word takes its relation from a label that names the chosen head, if there is one."""
    for s in range(len(offsets) - 1):
        own = tags[offsets[s] : offsets[s + 1]]
        for token in range(offsets[s], offsets[s + 1]):
            for k in range(links.shape[1]):
                named = point(kind, table[links[token, k]], own, token - offsets[s] + 1)
                costs[token, k] += named != heads[token]
                if not costs[token, k]:
                    break


def unrepresented(encoding: Encoding, corpus: Corpus, tags: Column | None, links: Column) -> int:
    """How many of the corpus's trees do not come back from their links."""
    decoder = Decoder(encoding, links.values, np.ones((2, 1)), has_several_roots(corpus))
    wrong = decoder.follow(corpus, tags, links.ids).clip(0) != corpus.heads
    return int(np.logical_or.reduceat(wrong, corpus.offsets[:-1]).sum())
