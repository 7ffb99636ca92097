"""Undoing the capitals that come from a word's position, or from shouting."""

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus, strings
from aiparse_hpc.interfaces.stage import Arrays

# Inside a sentence, a word is lowered only if its lower-case form is this much more frequent.
_INSIDE_RATIO = 3


def case_counts(corpus: Corpus) -> Arrays:
    """How often each spelling occurs other than at the start of a sentence."""
    forms = corpus["form"]
    counts = np.bincount(np.delete(forms.ids, corpus.offsets[:-1]), minlength=len(forms.values))
    return {"case/words": strings(forms.values)[counts > 0], "case/counts": counts[counts > 0]}


class Truecaser:
    def __init__(self, model: Arrays) -> None:
        words, counts = model["case/words"].tolist(), model["case/counts"].tolist()
        self._counts = dict(zip(words, counts, strict=True))

    def __call__(self, corpus: Corpus) -> Corpus:
        forms = corpus["form"]
        spellings = [*forms.values, *map(str.lower, forms.values)]
        own, lower = np.array([self._counts.get(word, 0) for word in spellings]).reshape(2, -1)
        ratios = np.full(corpus.tokens, _INSIDE_RATIO)
        ratios[corpus.offsets[:-1]] = 1
        chosen = forms.ids + len(own) * (lower[forms.ids] > ratios * own[forms.ids])
        return corpus.with_columns(form=Column.of(strings(spellings)[chosen]))
