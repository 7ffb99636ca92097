"""Attachment scores, as the official scorer of Universal Dependencies counts them."""

import unicodedata

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Corpus, column_of
from aiparse_hpc.scoring.conll18 import ROOT, in_gold, main_relations, parents_of
from aiparse_hpc.scoring.ratios import Ratio
from aiparse_hpc.scoring.word_alignment import Alignment, same_values

_PUNCTUATION_TAGS = {"PUNCT", "``", "''", ",", ".", ":"}


def attachment_scores(gold: Corpus, predicted: Corpus) -> dict[str, float]:
    """Percentages, each with and without punctuation. One with nothing to count is 0.

    `uas` counts words with the right head, and `las` those that also have the right relation,
    its subtype aside. `root` counts the gold root words found, and `exact` the sentences in which
    every head is right.
    """
    attached = np.asarray(gold.heads == predicted.heads)
    same = same_values(main_relations(gold), slice(None), main_relations(predicted), slice(None))
    ratios = attachment_ratios(gold, attached, attached & same)
    return {n: 100 * int(r.part.sum()) / max(int(r.whole.sum()), 1) for n, r in ratios.items()}


def attachment_ratios(gold: Corpus, attached: np.ndarray, labelled: np.ndarray) -> dict[str, Ratio]:
    """From which gold words have the right head, and which the right relation too."""

    def count(words: np.ndarray) -> np.ndarray:
        return np.add.reduceat(words, gold.offsets[:-1], dtype=int)

    ratios = {}
    for suffix, counted in (("", np.ones_like(attached)), ("_no_punct", ~is_punctuation(gold))):
        words, found, roots = count(counted), count(attached & counted), counted & (gold.heads == 0)
        ratios["uas" + suffix] = Ratio(found, words)
        ratios["las" + suffix] = Ratio(count(labelled & counted), words)
        ratios["root" + suffix] = Ratio(count(attached & roots), count(roots))
        ratios["exact" + suffix] = Ratio(found == words, np.ones_like(words))
    return ratios


def oracle_counts(alignment: Alignment, entries: Corpus, lists: np.ndarray) -> list[np.ndarray]:
    """The most right heads, and the most right labelled arcs, that a tree of each list has.

    List n is the `entries` from `lists[n]` up to `lists[n + 1]`, and has the words of the
    alignment's system sentence n. The counts are by gold sentence.
    """
    firsts = alignment.system.offsets[:-1]
    origins = np.repeat(np.repeat(firsts, np.diff(lists)), entries.lengths)
    heads, gold_words = np.asarray(entries.heads), in_gold(alignment)
    words = gold_words[origins + entries.positions()]
    parents = gold_words[np.where(heads > 0, origins + heads - 1, ROOT)]
    is_aligned, words = words >= 0, words.clip(0)
    attached = is_aligned & (parents == parents_of(alignment.gold)[words])
    same = same_values(main_relations(alignment.gold), words, main_relations(entries), slice(None))
    counts = []
    for right in (attached, attached & same):
        best = np.maximum.reduceat(
            np.add.reduceat(right, entries.offsets[:-1], dtype=int), lists[:-1]
        )
        counts.append(alignment.count(np.repeat(alignment.system_homes[firsts], best)))
    return counts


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
