"""The arcs that an input file already has, for a parser to keep."""

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, NO_HEAD, Corpus, column_of
from aiparse_hpc.corpus.heads import tree_faults
from aiparse_hpc.errors import SentenceError


def given_heads(corpus: Corpus) -> np.ndarray:
    """Each word's head, or NO_HEAD where it is open. A tree must be able to hold them all."""
    heads = np.full(corpus.tokens, NO_HEAD, np.int32) if corpus.heads is None else corpus.heads
    if column := corpus.columns.get("head"):
        heads = np.array(list(map(_head, column.values)), np.int32)[column.ids]
    for token, why in sorted(tree_faults(np.where(heads == NO_HEAD, 0, heads), corpus.offsets)):
        word = corpus.positions()[token] + 1
        raise SentenceError(
            f"at word {word}, {why}. Correct it, or write `_` to leave the head to the parser",
            corpus.sentence_of(token),
        )
    return heads


def with_given_relations(parsed: Corpus, given: Corpus) -> Corpus:
    """A predicted relation stays only where none is given."""
    if "deprel" not in parsed.columns or "deprel" not in given.columns:
        return parsed
    ours, theirs = parsed["deprel"], given["deprel"]
    is_open = np.array([value in (MISSING, "") for value in theirs.values])[theirs.ids]
    ids = np.where(is_open, ours.ids, theirs.ids + len(ours.values))
    return parsed.with_columns(deprel=column_of(ours.values + theirs.values, ids))


def _head(text: str) -> int:
    """Text that is no number becomes a head that is out of range."""
    digits = text.removesuffix(".0")  # As pandas and R write whole numbers.
    if digits.isascii() and digits.isdigit() and len(digits) < 10:
        return int(digits)
    return NO_HEAD if text == MISSING else NO_HEAD - 1
