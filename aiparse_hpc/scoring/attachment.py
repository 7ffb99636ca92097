"""Attachment scores, as the official scorer of Universal Dependencies counts them."""

import unicodedata
from collections import Counter

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, column_of

_PUNCTUATION_TAGS = {"PUNCT", "``", "''", ",", ".", ":"}


def attachment_scores(gold: Corpus, predicted: Corpus) -> dict[str, float]:
    """Percentages, each with and without punctuation. One with nothing to count is 0.

    `uas` counts words with the right head, and `las` those that also have the right relation,
    its subtype aside. `root` counts the gold root words found, and `exact` the sentences in which
    every head is right.
    """
    return percentages(attachment_counts(gold, predicted))


def attachment_counts(gold: Corpus, predicted: Corpus) -> Counter[tuple[str, bool]]:
    """How often each score finds a right or a wrong case. Those of two stretches add up."""
    attached = np.asarray(gold.heads == predicted.heads)
    relations: dict[str, int] = {}
    ours, theirs = (_main_relations(corpus["deprel"], relations) for corpus in (predicted, gold))
    counts = Counter[tuple[str, bool]]()
    for suffix, counted in (("", np.ones_like(attached)), ("_no_punct", ~is_punctuation(gold))):
        outcomes = {
            "uas": attached[counted],
            "las": (attached & (ours == theirs))[counted],
            "root": attached[counted & (gold.heads == 0)],
            "exact": np.logical_and.reduceat(attached | ~counted, gold.offsets[:-1]),
        }
        for name, right in outcomes.items():
            counts[name + suffix, True] = hits = int(right.sum())
            counts[name + suffix, False] = len(right) - hits
    return counts


def percentages(counts: Counter[tuple[str, bool]]) -> dict[str, float]:
    return {
        name: 100 * right / max(right + counts[name, False], 1)
        for (name, is_right), right in counts.items()
        if is_right
    }


def is_punctuation(corpus: Corpus) -> np.ndarray:
    """Judged by the coarse tag; without one, by the fine tag; without either, by the form."""
    found, undecided = np.zeros(corpus.tokens, bool), np.ones(corpus.tokens, bool)
    for tags in (corpus["upos"], corpus["xpos"]):
        found |= undecided & np.array([tag in _PUNCTUATION_TAGS for tag in tags.values])[tags.ids]
        undecided &= np.array([tag == MISSING for tag in tags.values])[tags.ids]
    forms = column_of(corpus["form"].values, corpus["form"].ids[undecided])
    marks = [all(unicodedata.category(c)[0] == "P" for c in form) for form in forms.values]
    found[undecided] = np.array(marks, bool)[forms.ids]
    return found


def _main_relations(column: Column, numbers: dict[str, int]) -> np.ndarray:
    main = [numbers.setdefault(value.partition(":")[0], len(numbers)) for value in column.values]
    return np.array(main, int)[column.ids]
