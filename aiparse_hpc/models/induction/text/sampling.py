"""An even sample of a long text, which is the same on any number of ranks."""

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.shares.share import TextShare


def sampled(text: TextShare, tokens: int | None) -> Corpus:
    """This rank's part of every n-th sentence, for the least n that leaves about so many tokens."""
    if not tokens or text.tokens <= tokens:
        return text.corpus
    step = -(-text.tokens // tokens)
    is_chosen, lengths = np.zeros(len(text.corpus), bool), text.corpus.lengths
    is_chosen[-text.first_sentence % step :: step] = True
    forms = Column(text.words, text.corpus["form"].ids[np.repeat(is_chosen, lengths)])
    return Corpus(offsets_of(lengths[is_chosen]), {"form": forms})
