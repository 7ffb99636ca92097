"""Properties of a word's spelling, for any script. An empty string means that none applies."""

import re
import unicodedata
from collections.abc import Callable

_SENTENCE_MARK = re.compile("COMMA|FULL STOP|COLON|QUESTION MARK|EXCLAMATION MARK|DANDA")
_POOL = re.compile("<unk:([-Xx0]+)(?::(.+))?>")


class Alphabet(dict[int, str]):
    """The symbol for each character in a word's shape, by code point, found when first needed.

    The `kept` characters stand for themselves. Any other becomes the first of the `symbols` whose
    test it passes, or else `other`.
    """

    def __init__(self, symbols: dict[str, Callable[[str], bool]], other: str, kept: str = ""):
        super().__init__(str.maketrans(dict(zip(kept, kept, strict=True))))
        self._symbols, self._other = symbols, other

    def __missing__(self, code: int) -> str:
        passed = (symbol for symbol, test in self._symbols.items() if test(chr(code)))
        return self.setdefault(code, next(passed, self._other))


def _in_category(*categories: str) -> Callable[[str], bool]:
    return lambda character: unicodedata.category(character).startswith(categories)


def _is_sentence_mark(character: str) -> bool:
    is_punctuation = unicodedata.category(character) == "Po"
    return is_punctuation and bool(_SENTENCE_MARK.search(unicodedata.name(character, "")))


# Stored models hold shapes or their hashes, so these alphabets can neither change nor merge.
_UNICODE = {"A": _in_category("Lu", "Lt"), "a": _in_category("L", "M"), "0": str.isdecimal}
_COARSE = Alphabet(_UNICODE | {";": _is_sentence_mark}, other="#")
FOR_TAGS = Alphabet(_UNICODE, other="*", kept="@.")
FOR_ARCS = Alphabet(
    {"X": str.isupper, "x": str.islower, "d": str.isdigit, "b": "()[]{}".__contains__},
    other="c",
    kept=",.;:?!'\"-/@#$%&",
)
FOR_GRAMMARS = Alphabet({"a": str.isalpha, "0": str.isdigit}, other="?", kept="-")


def shape(word: str, alphabet: Alphabet = FOR_TAGS) -> str:
    """A symbol for each character. By default `U.S.-made` is `A.A.*aaaa`."""
    return word.translate(alphabet)


def coarse_shape(word: str) -> str:
    """The kinds of character present: `The` is `Aa`, `well-known` is `#a`."""
    return "".join(sorted(set(shape(word, _COARSE))))


def typical(word: str) -> str:
    """A pool of rare words is spelt like a member: `<unk:Xx:ing>` as `Xxing`. Other words stay."""
    if word.startswith("<unk:") and (pool := _POOL.fullmatch(word)):
        return pool[1] + (pool[2] or "")
    return word


def capital(word: str) -> str:
    return "yes" if shape(word[0]) == "A" else ""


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
