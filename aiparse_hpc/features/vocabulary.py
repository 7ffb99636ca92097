"""A numbered list of words, in which every token finds an entry."""

from collections.abc import Callable, Iterable

import numpy as np


class Vocabulary:
    """`entries(token)` gives the words that may stand for a token, best first.

    The last of them must be among `words`: a class of unknown words, for example.
    """

    def __init__(self, words: list[str], entries: Callable[[str], Iterable[str]]) -> None:
        self.words, self._entries = words, entries
        self.numbers = {word: number for number, word in enumerate(words)}

    def __len__(self) -> int:
        return len(self.words)

    def number(self, token: str) -> int:
        for entry in self._entries(token):
            if entry in self.numbers:
                break
        return self.numbers[entry]

    def encode(self, tokens: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self.number, tokens), np.int32)
