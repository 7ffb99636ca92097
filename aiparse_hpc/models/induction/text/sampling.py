"""An even sample of a long text, which is the same on any number of ranks."""

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus, offsets_of
from aiparse_hpc.corpus.ragged import spans
from aiparse_hpc.corpus.shares.share import TextShare


def sampled(text: TextShare, tokens: int | None) -> Corpus:
    """This rank's part of every n-th sentence, for the least n that leaves about so many tokens."""
    if not tokens or text.tokens <= tokens:
        return text.corpus
    step = -(-text.tokens // tokens)
    chosen = np.arange(-text.first_sentence % step, len(text.corpus), step)
    places, lengths = spans(text.corpus.offsets, chosen)
    forms = Column(text.words, text.corpus["form"].ids.take(places))
    return Corpus(offsets_of(lengths), {"form": forms})
