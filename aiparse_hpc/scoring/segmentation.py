"""Where a corpus's words stand in its text, from which all spaces have been taken out."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.errors import SentenceError

# Unicode's category Zs.
_SPACES = re.compile("[ \u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]")
_RANGE = re.compile(r"([0-9]+)-([0-9]+)[^\t]*\t([^\t]*)")


@dataclass(frozen=True)
class Segmentation:
    """Word w belongs to the token `text[starts[w]:ends[w]]`."""

    corpus: Corpus
    text: str
    starts: np.ndarray
    ends: np.ndarray
    in_multiword: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus) -> "Segmentation":
        forms = corpus["form"]
        spelt = without_spaces(forms.values)
        pieces = strings(spelt)[forms.ids]
        sizes = np.fromiter(map(len, spelt), np.int64)[forms.ids]
        in_multiword, openers = np.zeros(corpus.tokens, bool), np.arange(corpus.tokens)
        firsts, counts, surfaces = _multiword_tokens(corpus)
        owners = np.repeat(firsts, counts)
        words = owners + np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
        in_multiword[words], openers[words], pieces[words], sizes[words] = True, owners, "", 0
        pieces[firsts], sizes[firsts] = strings(surfaces), list(map(len, surfaces))
        ends = np.cumsum(sizes)
        # A cut between two combining marks must not change their order.
        text = unicodedata.normalize("NFD", "".join(pieces.tolist()))
        return cls(corpus, text, (ends - sizes)[openers], ends, in_multiword)

    @property
    def token_offsets(self) -> np.ndarray:
        """The first word of each token, and then the number of words."""
        return np.append(np.flatnonzero(np.diff(self.starts, prepend=-1)), len(self.starts))

    @property
    def places(self) -> np.ndarray:
        """Where each word's token starts, and then the length of the text."""
        return np.append(self.starts, len(self.text))


def without_spaces(forms: Sequence[str]) -> list[str]:
    """In NFD, whose length does not depend on where a text is cut. No form becomes empty."""
    text = _SPACES.sub("", unicodedata.normalize("NFD", "\n".join([*forms, ""])))
    return [form or " " for form in text.split("\n")[:-1]]


def _multiword_tokens(corpus: Corpus) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each one's first word, number of words and form."""
    places, texts = corpus.other_lines
    found = {n: match for n, match in enumerate(map(_RANGE.match, texts.tolist())) if match}
    low, high = (np.array([int(m[k][:18]) for m in found.values()], np.int64) for k in (1, 2))
    words = np.minimum(places[list(found)] // 2, corpus.tokens - 1)
    sentences = np.searchsorted(corpus.offsets, words, "right") - 1
    firsts, counts = corpus.offsets[sentences] + low - 1, high - low + 1
    is_faulty = (low < 1) | (counts < 1) | (high > corpus.lengths[sentences])
    is_faulty[1:] |= firsts[1:] < (firsts + counts)[:-1]
    for n in np.flatnonzero(is_faulty)[:1].tolist():
        raise SentenceError(
            f"the multiword token {low[n]}-{high[n]} must cover words of this sentence that "
            "no other token does",
            int(sentences[n]),
        )
    return firsts, counts, without_spaces([match[3] for match in found.values()])
