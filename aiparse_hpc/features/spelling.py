"""Properties of a word's spelling, for any script. An empty string means that none applies."""

import functools
import re
import unicodedata

_SENTENCE_MARK = re.compile("COMMA|FULL STOP|COLON|QUESTION MARK|EXCLAMATION MARK|DANDA")


@functools.cache
def _kind(character: str) -> str:
    """`A` upper case, `a` any other letter or its mark, `0` digit, `;` sentence mark, `#` other."""
    category = unicodedata.category(character)
    if category in ("Lu", "Lt"):
        return "A"
    if category[0] in "LM":
        return "a"
    if category == "Nd":
        return "0"
    is_mark = category == "Po" and _SENTENCE_MARK.search(unicodedata.name(character, ""))
    return ";" if is_mark else "#"


@functools.cache
def _shape_symbol(character: str) -> str:
    return character if character in "@." else "*" if _kind(character) in ";#" else _kind(character)


def shape(word: str) -> str:
    """`U.S.-made` is `A.A.*aaaa`."""
    return "".join(map(_shape_symbol, word))


def coarse_shape(word: str) -> str:
    """The kinds of character present: `The` is `Aa`, `well-known` is `#a`."""
    return "".join(sorted(set(map(_kind, word))))


def capital(word: str) -> str:
    return "yes" if _kind(word[0]) == "A" else ""


def digit(word: str) -> str:
    return "yes" if any(map(str.isdecimal, word)) else ""


def hyphen(word: str) -> str:
    return "yes" if "-" in word or "\N{HYPHEN}" in word else ""


def prefix(length: int, word: str) -> str:
    return word[:length] if len(word) >= length else ""


def suffix(length: int, word: str) -> str:
    return word[-length:] if len(word) >= length else ""


def ending(listed: str, word: str) -> str:
    return listed if word.endswith(listed) else ""


def member(listed: frozenset[str], word: str) -> str:
    return word if word in listed else ""
