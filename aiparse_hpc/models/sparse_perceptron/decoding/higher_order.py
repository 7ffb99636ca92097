"""Parsing with sibling and grandparent parts, over pruned arcs.

The step of head h's automaton from child s to child c, when h's own head is g, scores

    arc(h, c) + grandparent(g, h, c) + sibling(h, s, c) + grand-sibling(g, h, s, c).

A step that closes a side has no child, and so only the last two. The search is in
`structures.higher_order`.
"""

import numpy as np

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import inner, jit
from aiparse_hpc.features.keys import describe
from aiparse_hpc.features.pairs import fill_pair
from aiparse_hpc.features.templates import GRAND, GRAND_SIBLING, SIBLING
from aiparse_hpc.models.sparse_perceptron.decoding.parts import (
    PartScorer,
    TreeConstraints,
    arc_score,
    best_label,
    part_score,
)
from aiparse_hpc.models.sparse_perceptron.graph import HEAD, LABEL, ArcGraph
from aiparse_hpc.structures.higher_order.automata import Automata, arrange, step_row
from aiparse_hpc.structures.higher_order.chart import best_projective
from aiparse_hpc.structures.higher_order.climbing import climb, gain


@jit
def parse_parts(
    scorer: PartScorer,
    graph: ArcGraph,
    sentences: np.ndarray,
    constraints: TreeConstraints,
    trees: np.ndarray,
) -> None:
    """Fill `trees` for the sentences. Only training needs the labels, and gets them."""
    space, done = scorer.space, 0
    for s in sentences:
        n = describe(scorer.features, graph.text, graph.guide, s, space)
        tokens = slice(graph.text.offsets[s], graph.text.offsets[s + 1])
        candidates, gold = graph.candidates[tokens], graph.gold[tokens]
        automata = arrange(candidates, constraints.several_roots)
        _score_steps(scorer, gold, automata)
        chosen = best_projective(automata)
        if not constraints.projective:
            climb(automata, chosen)
        for child in range(1, n + 1):
            head = trees[done, HEAD] = int64(candidates[child - 1, chosen[child]])
            if len(gold):
                fill_pair(space.atoms, space.places, head, child, True, space.pair)
                trees[done, LABEL] = best_label(scorer, head, child, gold)[1]
            done += 1


@jit
def score_moves(
    scorer: PartScorer, graph: ArcGraph, s: int, several_roots: bool, scores: np.ndarray
) -> None:
    """Set `scores[head, child]` to what the gold tree of sentence s gains if that word alone moves.

    The entries of pruned arcs stay as they are.
    """
    n = describe(scorer.features, graph.text, graph.guide, s, scorer.space)
    tokens = slice(graph.text.offsets[s], graph.text.offsets[s + 1])
    candidates, gold = graph.candidates[tokens], graph.gold[tokens]
    automata, chosen = arrange(candidates, several_roots), np.zeros(n + 1, np.int64)
    _score_steps(scorer, gold, automata)
    for child in range(1, n + 1):
        while candidates[child - 1, chosen[child]] != gold[child - 1, HEAD]:
            chosen[child] += 1
    for child in range(1, n + 1):
        for k in range(automata.options[child]):
            scores[candidates[child - 1, k], child] = gain(automata, chosen, child, k)


@inner
def _score_steps(scorer: PartScorer, gold: np.ndarray, automata: Automata) -> None:
    """Fill `automata.steps` for the sentence that the scorer's space describes."""
    n, steps = len(automata.candidates), automata.steps
    none = n + 1
    for a in range(1, 2 * n + 2):
        head, side, first = a >> 1, a & 1, automata.first[a]
        arcs, options = automata.first[a + 1] - first, automata.options[head]
        # Closing the root has no score, and a sole root word has no sibling.
        for j in range(1, arcs + 1 + min(head, 1)):
            child = automata.child[first + j - 1] if j <= arcs else none
            arc = arc_score(scorer, n, head, child, gold) if j <= arcs else 0
            earlier_states = j if head or automata.several_roots else 1
            for k in range(options):
                grandparent, shared = automata.candidates[head - 1, k] if head else none, arc
                if j <= arcs:
                    shared += part_score(scorer, n, GRAND, (head, child, none, grandparent), side)
                for i in range(earlier_states):
                    words = (head, child, automata.child[first + i - 1] if i else none, grandparent)
                    own = part_score(scorer, n, GRAND_SIBLING, words, side)
                    steps[step_row(automata, a, i, j), k] = shared + own
            for i in range(earlier_states):
                words = (head, child, automata.child[first + i - 1] if i else none, none)
                sibling = part_score(scorer, n, SIBLING, words, side)
                for k in range(options):
                    steps[step_row(automata, a, i, j), k] += sibling
