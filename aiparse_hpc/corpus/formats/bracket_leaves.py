"""Which leaves of a treebank are words, where its tags do not say so."""

import re

import numpy as np

from aiparse_hpc.corpus.corpus import column_of
from aiparse_hpc.corpus.formats.bracket_syntax import is_trace
from aiparse_hpc.corpus.treebank import EMPTY_ELEMENT, NO_BREAK_SPACE, TOP_LABELS, Treebank

_NOTE_LABELS = ("ID", "CODE", "METADATA")
_NAMED_TRACE = re.compile(r"\n(\*[A-Z]+\*-[0-9]+|\*(?:pro|PRO|con|exp|arb)\*)(?=\n)")
_COMMON_PHRASES = ("S", "NP", "VP", "PP")


def historical_notes(trees: Treebank, files: np.ndarray) -> np.ndarray:
    """The nodes that are not text, in files of the Penn historical corpora's kind (`.psd`).

    Such a file has ID or CODE nodes beside its sentences. `files` numbers each node's file.
    """
    if not set(_NOTE_LABELS).intersection(trees.labels.values):
        return np.zeros(len(files), bool)
    is_note = trees.has_label(_NOTE_LABELS)
    is_beside = (trees.depths == 1) & trees.has_label(TOP_LABELS)[trees.parents]
    is_note &= np.isin(files, files[is_note & is_beside & trees.is_leaf])
    return trees.covers_only(trees.within(is_note))


def with_traces_tagged(trees: Treebank, files: np.ndarray, historical: np.ndarray) -> Treebank:
    """Tags `(NP-SBJ *T*-1)` and `(C 0)` as empty elements, in files that write them so.

    Those are the `historical` files and any with an unmistakable trace, unless they use -NONE-.
    """
    named = _NAMED_TRACE.findall("\n".join(["", *trees.forms.values, ""]))
    if not named and not len(historical):
        return trees
    leaves, names = np.flatnonzero(trees.is_leaf), trees.labels.values
    is_named = trees.forms.lookup(dict.fromkeys(named, 1), 0) > 0
    has_word = trees.forms.lookup({"": 0}, 1) > 0
    tagging = files[leaves[trees.has_label([EMPTY_ELEMENT])[leaves] & has_word]]
    bare = np.setdiff1d(np.append(historical, files[leaves[is_named]]), tagging)
    if not len(bare):
        return trees
    ids, words = trees.labels.ids.copy(), trees.forms.values
    may_be_trace = np.array([is_trace("", word) for word in words], bool)[trees.forms.ids]
    for leaf in np.flatnonzero(may_be_trace & np.isin(files[leaves], bare)).tolist():
        if is_trace(names[ids[leaves[leaf]]], words[trees.forms.ids[leaf]]):
            ids[leaves[leaf]] = len(names)
    return Treebank(column_of([*names, EMPTY_ELEMENT], ids), trees.depths, trees.forms)


def untagged_phrase(trees: Treebank) -> int | None:
    """The first leaf like `(NP the dog)`, if most leaves with spaces are phrases and not words."""
    if " " not in "".join(trees.forms.values):
        return None
    has_space = np.array([" " in word for word in trees.forms.values])[trees.forms.ids]
    leaves = np.flatnonzero(trees.is_leaf)[has_space]
    phrases = [trees.labels.values[n] for n in np.unique(trees.labels.ids[~trees.is_leaf])]
    is_phrase = trees.has_label([*phrases, *_COMMON_PHRASES])[leaves]
    return int(leaves[is_phrase][0]) if is_phrase.mean() > 0.5 else None


def with_spaces_restored(trees: Treebank) -> Treebank:
    """Undoes `escape` for the spaces within a word."""
    if NO_BREAK_SPACE not in "".join(trees.forms.values):
        return trees
    words = [
        word.replace(NO_BREAK_SPACE, " ") if word == word.strip() else word
        for word in trees.forms.values
    ]
    return Treebank(trees.labels, trees.depths, column_of(words, trees.forms.ids))
