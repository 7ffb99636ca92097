"""How a lemma follows from a word: an edit of both ends in lower case, and then a casing.

An edit keeps the longest piece that the two share, as in UDPipe (Straka et al. 2016). From `gesagt`
to `sagen` it is ("ge", "", "t", "en").
"""

import unicodedata
from collections.abc import Callable
from typing import NamedTuple


class Edit(NamedTuple):
    old_start: str = ""
    new_start: str = ""
    old_end: str = ""
    new_end: str = ""


def lowered(word: str) -> str:
    """In lower case, with as many characters as before: Python alone makes two of `İ`."""
    return word.replace("İ", "i").lower()


def edit_between(word: str, lemma: str) -> Edit:
    """Both are in lower case."""
    # A piece that is any longer than the longest so far is tried at each place in the lemma.
    start = length = 0
    for place in range(len(lemma)):
        while place + length < len(lemma) and lemma[place : place + length + 1] in word:
            start, length = place, length + 1
    at = word.find(lemma[start : start + length])
    if length < 2 and (at or start):
        return Edit(old_end=word, new_end=lemma)
    return Edit(word[:at], lemma[:start], word[at + length :], lemma[start + length :])


def _as_in_word(lemma: str, word: str) -> str:
    """The letters that the two share at the start are written as in the word."""
    shared, lower = 0, lowered(word)
    if lower == word:
        return lemma
    while shared < min(len(lemma), len(lower)) and lemma[shared] == lower[shared]:
        shared += 1
    return word[:shared] + lemma[shared:]


def _capitalised(lemma: str, word: str) -> str:
    first = _as_in_word(lemma[:1], word)
    return first.upper() + lemma[1:]


# Each takes a lemma in lower case and its word.
CASINGS: tuple[Callable[[str, str], str], ...] = (
    lambda lemma, word: lemma,
    _as_in_word,
    _capitalised,
    lambda lemma, word: lemma.upper(),
)


def casings_between(word: str, lemma: str) -> int:
    """A bit for each of the casings that give this lemma."""
    lower = lowered(lemma)
    fits = [casing(lower, word) == lemma for casing in CASINGS]
    # Copying the word's case is the last resort, since it fails on text in one case.
    fits[CASINGS.index(_as_in_word)] &= sum(fits) == 1
    return sum(fit << k for k, fit in enumerate(fits))


def lemma_of(word: str, edit: Edit, casing: int) -> str:
    """It is never empty, and has neither spaces nor a spelling that CoNLL-U forbids."""
    lower = lowered(word)
    kept = lower[len(edit.old_start) : len(lower) - len(edit.old_end)]
    lemma = CASINGS[casing](edit.new_start + kept + edit.new_end, word)
    if lemma != word:
        lemma = unicodedata.normalize("NFC", " ".join(lemma.split()))
    return word if lemma in ("", "_") else lemma


def edit_of(word: str, lemma: str) -> str:
    """The edit and the casing as one label, for a model that treats them as a class."""
    casings = casings_between(word, lemma) or 1
    first = (casings & -casings).bit_length() - 1
    return "\t".join([*edit_between(lowered(word), lowered(lemma)), str(first)])


def apply_edit(word: str, label: str) -> str | None:
    """The lemma by a label of `edit_of`, or None if that does not fit the word."""
    *pieces, casing = label.split("\t")
    edit, lower = Edit(*pieces), lowered(word)
    fits = lower.startswith(edit.old_start) and lower[len(edit.old_start) :].endswith(edit.old_end)
    return lemma_of(word, edit, int(casing)) if fits else None
