"""Which sentences a model was trained on, as a Bloom filter (Bloom 1970).

Its size is fixed, and the words cannot be read back from it. It never misses a sentence that was
added. Of other sentences it mistakes 0.03% after 12,000 were added, and a third after 200,000.
"""

import hashlib
import unicodedata
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.profile import count_blank_words

_BITS, _HASHES = 1 << 19, 3


@dataclass(frozen=True)
class SentenceFilter:
    packed: np.ndarray = field(default_factory=lambda: np.zeros(_BITS // 8, np.uint8))

    def with_sentences(self, corpus: Corpus) -> "SentenceFilter":
        if 2 * count_blank_words(corpus) > corpus.tokens:
            return self  # Without their words, all sentences of one length look alike.
        bits = np.unpackbits(self.packed)
        bits[_places(corpus)] = 1
        return SentenceFilter(np.packbits(bits))

    def has(self, corpus: Corpus) -> np.ndarray:
        """For each sentence."""
        if not self.packed.any():
            return np.zeros(len(corpus), bool)
        return np.unpackbits(self.packed)[_places(corpus)].all(1)

    @property
    def chance(self) -> float:
        """That of mistaking a sentence for one that was added."""
        return float(np.unpackbits(self.packed).mean()) ** _HASHES


def _places(corpus: Corpus) -> np.ndarray:
    """[sentence, hash]. Equivalent spellings, and kinds of space, count as one."""
    forms = corpus["form"].mapped(partial(unicodedata.normalize, "NFKC"))
    texts = ("\t".join(words).encode() for words in corpus.by_sentence(forms.tokens()))
    digests = b"".join(hashlib.shake_128(text).digest(4 * _HASHES) for text in texts)
    return np.frombuffer(digests, "<u4").reshape(-1, _HASHES) % _BITS
