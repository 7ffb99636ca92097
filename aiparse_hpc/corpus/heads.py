"""Checks that a column of heads forms trees."""

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Corpus
from aiparse_hpc.errors import SentenceError


def require_heads(corpus: Corpus) -> None:
    """For a corpus that was read with "head?"."""
    for token in np.flatnonzero(np.asarray(corpus.heads) == NO_HEAD)[:1].tolist():
        raise SentenceError(
            "there are no trees here, but HEAD is needed", corpus.sentence_of(token)
        )


def tree_faults(heads: np.ndarray, offsets: np.ndarray) -> list[tuple[int, str]]:
    """The token and the cause of each fault. Several roots pass, since CoNLL-X allows them."""
    lengths = np.diff(offsets)
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    outside = (heads < 0) | (heads > lengths[sentence])
    faults = [
        (int(token), f"HEAD must be a number from 0 to {lengths[sentence[token]]}")
        for token in np.flatnonzero(outside)
    ]
    # Pointer doubling: after log n rounds, a word that has not reached the root is in a cycle.
    root = len(heads)
    above = np.append(np.where(outside | (heads == 0), root, offsets[sentence] + heads - 1), root)
    for _ in range(int(lengths.max(initial=0)).bit_length()):
        above = above[above]
    cyclic = above[above != root]
    _, firsts = np.unique(sentence[cyclic], return_index=True)
    return faults + [(int(token), "the heads form a cycle") for token in cyclic[firsts]]
