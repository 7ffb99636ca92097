"""Undoing the capitals that come from a word's position, or from shouting."""

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, column_of, strings
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.parallel.world import World

# Inside a sentence, a word is lowered only if its lower-case form is this much more frequent.
_INSIDE_RATIO = 3


def case_counts(world: World, text: TextShare) -> Arrays:
    """How often each spelling occurs other than at the start of a sentence."""
    counts = text.word_counts - text.initial_counts(world)
    return {"case/words": strings(text.words)[counts > 0], "case/counts": counts[counts > 0]}


def overruled(general: Arrays, focus: Arrays) -> Arrays:
    """The counts of `focus` for each word that it has in any case, and `general` for the others."""
    known = set(map(str.lower, focus["case/words"].tolist()))
    others = np.array([word.lower() not in known for word in general["case/words"].tolist()], bool)
    return {name: np.append(focus[name], general[name][others]) for name in focus}


class Truecaser:
    def __init__(self, model: Arrays) -> None:
        words, counts = model["case/words"].tolist(), model["case/counts"].tolist()
        self._counts = dict(zip(words, counts, strict=True))

    def spellings(self, words: list[str]) -> tuple[list[str], list[str]]:
        """Each word as it is read inside a sentence, and at the start of one."""
        inside, initial = list(words), list(words)
        for number, (word, lower) in enumerate(zip(words, map(str.lower, words), strict=True)):
            if lower != word and (rival := self._counts.get(lower, 0)):
                own = self._counts.get(word, 0)
                initial[number] = lower if rival > own else word
                inside[number] = lower if rival > _INSIDE_RATIO * own else word
        return inside, initial

    def __call__(self, corpus: Corpus) -> Corpus:
        forms = corpus["form"]
        inside, initial = self.spellings(forms.values)
        chosen = forms.ids.astype(np.int64)
        chosen[corpus.offsets[:-1]] += len(inside)
        return corpus.with_columns(form=column_of(inside + initial, chosen))
