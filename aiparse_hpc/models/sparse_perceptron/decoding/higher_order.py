"""Parsing with sibling and grandparent parts, over pruned arcs."""

import numpy as np

from aiparse_hpc.compiled.jit import jit
from aiparse_hpc.features.atoms import HashedCorpus
from aiparse_hpc.features.keys import SentenceSpace, describe
from aiparse_hpc.features.templates import Features
from aiparse_hpc.models.sparse_perceptron.decoding.lookups import Lookups
from aiparse_hpc.models.sparse_perceptron.decoding.parts import HEAD, fill_labels
from aiparse_hpc.structures.higher_order.automata import arrange, score_steps
from aiparse_hpc.structures.higher_order.chart import best_projective
from aiparse_hpc.structures.higher_order.climbing import climb


@jit
def parse_parts(
    table: np.ndarray,
    features: Features,
    text: HashedCorpus,
    guide: np.ndarray,
    candidates: np.ndarray,
    sentences: np.ndarray,
    gold: np.ndarray,
    margin: int,
    projective: bool,
    several_roots: bool,
    sentence: SentenceSpace,
    lookups: Lookups,
    found: np.ndarray,
) -> None:
    """Fill `found` for each word of the sentences. The arguments are those of `parse_arcs`."""
    done = 0
    for s in sentences:
        n, start = describe(features, text, guide, s, sentence), text.offsets[s]
        possible = candidates[start : start + n]
        automata = arrange(possible, several_roots)
        right = gold[start : start + n]
        score_steps(table, features, sentence, lookups, possible, right, margin, automata)
        chosen = np.zeros(n + 1, np.int64)
        best_projective(automata, chosen)
        if not projective:
            climb(automata, possible, chosen)
        for word in range(n):
            found[done + word, HEAD] = possible[word, chosen[word + 1]]
        fill_labels(table, features, sentence, right, margin, found[done : done + n])
        done += n
