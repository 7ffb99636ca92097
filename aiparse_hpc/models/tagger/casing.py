"""Sentences that are all in capitals or all in lower case, where case tells nothing."""

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, column_of
from aiparse_hpc.features.lemmas import lowered
from aiparse_hpc.features.word_lists import words_in
from aiparse_hpc.interfaces.stage import Arrays


def cases_in(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Whether each sentence has capitals, and whether it has small letters."""
    forms = corpus["form"]

    def anywhere(by_word: list[bool]) -> np.ndarray:
        return np.logical_or.reduceat(np.array(by_word)[forms.ids], corpus.offsets[:-1])

    return (
        anywhere([form != form.lower() for form in forms.values]),
        anywhere([form != form.upper() for form in forms.values]),
    )


def usual_spellings(model: Arrays) -> dict[str, str]:
    """How training mostly wrote each word, by `_key`. A first word counts as lower case."""
    counts: dict[str, int] = {}
    inside = model["lexicon/counts"][:, 1].tolist()
    for form, count in zip(words_in(model["lexicon/forms"]), inside, strict=True):
        spelling = form if count else lowered(form)
        counts[spelling] = counts.get(spelling, 0) + count
    return {_key(spelling): spelling for spelling in sorted(counts, key=counts.__getitem__)}


def _key(word: str) -> str:
    """The same for a word and its capitals, also where those lose a difference, as `ß` does."""
    return lowered(word.upper())


def recased(corpus: Corpus, sentences: np.ndarray, usual: dict[str, str]) -> Corpus:
    """With the usual spellings in the sentences of a mask. An unknown word is in lower case."""
    forms, is_chosen = corpus["form"], np.repeat(sentences, corpus.lengths)
    words, numbers = np.unique(forms.ids[is_chosen], return_inverse=True)
    spellings = [usual.get(_key(forms.values[w])) or lowered(forms.values[w]) for w in words]
    ids = forms.ids.copy()
    ids[is_chosen] = len(forms.values) + numbers
    return corpus.with_columns(form=column_of(forms.values + spellings, ids))
