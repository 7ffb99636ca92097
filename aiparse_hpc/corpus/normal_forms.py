"""One spelling for text that Unicode calls equal. Models see it; output keeps the user's own."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.treebank import NO_BREAK_SPACE

Form = Literal["NFC", "NFD"]


def normalised(column: Column, form: Form = "NFC") -> Column:
    if unicodedata.is_normalized(form, "\n".join(column.values)):
        return column
    return column.mapped(partial(unicodedata.normalize, form))


def spaced(column: Column) -> Column:
    if NO_BREAK_SPACE not in "".join(column.values):
        return column
    return column.mapped(lambda value: value.replace(NO_BREAK_SPACE, " "))


def canonical(corpus: Corpus, spaces: bool = True) -> Corpus:
    """In NFC and, with `spaces`, with a space for each no-break space."""
    columns = {name: normalised(column) for name, column in corpus.columns.items()}
    return replace(corpus, columns={n: spaced(c) if spaces else c for n, c in columns.items()})


class Respeller:
    """Spells new text as a model's training text was spelt, judging by the model's `strings`.

    If training did not normalise, the strings show which form the text had. Where they do not,
    new text stays as it is written.
    """

    def __init__(self, strings: Iterable[list[str]], was_normalised: bool) -> None:
        text = "\n".join("\n".join(some) for some in strings)
        forms: list[Form] = ["NFC"]
        if not was_normalised:
            forms = [form for form in ("NFC", "NFD") if unicodedata.is_normalized(form, text)]
        self._form = forms[0] if len(forms) == 1 else None
        self._joins_words = was_normalised
        known = text.split("\n") if NO_BREAK_SPACE in text else []
        self._known = {
            word.replace(NO_BREAK_SPACE, " "): word for word in known if NO_BREAK_SPACE in word
        }

    def __call__(self, corpus: Corpus) -> Corpus:
        """The words as they were written are kept in the column "written"."""
        columns = {name: self._respelt(column) for name, column in corpus.columns.items()}
        return replace(corpus, columns=columns | {"written": corpus["form"]})

    def _respelt(self, column: Column) -> Column:
        column = normalised(column, self._form) if self._form else column
        column = spaced(column) if self._joins_words else column
        return column.mapped(lambda word: self._known.get(word, word)) if self._known else column
