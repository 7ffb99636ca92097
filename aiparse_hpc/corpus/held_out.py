"""Choosing the sentences on which a parser's probabilities are calibrated."""

import logging

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Corpus
from aiparse_hpc.corpus.reading import Source

log = logging.getLogger(__name__)

# The key, among a run's data, of the training sentences that are held out.
HELD_OUT = "data.calibration"
# One training sentence in so many is held out, up to so many words. A treebank of fewer sentences
# has too few to spare.
_EVERY, _MOST_HELD_OUT, FEWEST_TO_HOLD_OUT = 20, 4_000, 100
# A sentence whose neighbours were trained on is easier than new text, so about so many go together.
_RUN = 15
# More words than these hardly improve three parameters, and longer sentences are slow to score.
_MOST_WORDS, _LONGEST = 10_000, 200


def hold_out(train: Source, at_end: bool, is_seen: np.ndarray | bool = False) -> dict[str, Source]:
    """`data.train` and HELD_OUT, whose sentences lie in evenly spread runs, or at the end.

    A sentence that an earlier model has seen would make the parser seem too sure, so it stays.
    """
    corpus = train.corpus
    held = np.ones(len(corpus), bool) ^ is_seen
    among = int(held.sum())
    count = min(among // _EVERY, _MOST_HELD_OUT * len(corpus) // corpus.tokens)
    count *= among >= FEWEST_TO_HOLD_OUT
    if at_end:
        held = np.arange(len(corpus))[::-1] < count
    else:
        held[held] = _in_runs(count, among)
    # No tag or relation may be lost to training.
    for column in (corpus[name] for name in ("upos", "xpos", "deprel")):
        is_lost = ~np.isin(column.ids, column.ids[np.repeat(~held, corpus.lengths)])
        needed = np.logical_or.reduceat(is_lost, corpus.offsets[:-1])
        held &= ~(np.logical_or.accumulate(needed[::-1])[::-1] if at_end else needed)
    if not held.any():
        return {"data.train": train}
    log.info(
        f"data.train: without dev data, {held.sum():,} sentences are held out to calibrate "
        "confidence; data.calibrate=false trains on them too"
    )
    return {"data.train": train.select(~held), HELD_OUT: train.select(held)}


def unseen(corpus: Corpus, train: Corpus) -> np.ndarray:
    """Whether each sentence's words differ from those of all training sentences."""
    seen = set(map(tuple, train.by_sentence(train["form"].tokens())))
    sentences = corpus.by_sentence(corpus["form"].tokens())
    return np.array([tuple(words) not in seen for words in sentences])


def to_score(corpus: Corpus, is_unseen: np.ndarray) -> np.ndarray:
    """Which sentences of a held-out treebank are enough."""
    has_head = np.logical_or.reduceat(np.asarray(corpus.heads) != NO_HEAD, corpus.offsets[:-1])
    chosen = has_head & is_unseen & (corpus.lengths <= _LONGEST)
    count, words = int(chosen.sum()), int(corpus.lengths[chosen].sum())
    chosen[np.flatnonzero(chosen)] = _spread(
        min(count, count * _MOST_WORDS // max(words, 1)), count
    )
    return chosen


def _in_runs(count: int, among: int) -> np.ndarray:
    runs, places = -(-count // _RUN), np.arange(count)
    kept_before = (2 * (places * runs // count) + 1) * (among - count) // (2 * runs)
    return np.isin(np.arange(among), places + kept_before)


def _spread(count: int, among: int) -> np.ndarray:
    return np.diff(np.arange(among + 1) * count // max(among, 1)) > 0
