"""Words as a pretrained encoder's pieces, and sentences as windows that the encoder can read."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.ragged import offsets_of, spans
from aiparse_hpc.neural.encoders.encoder import Batch

# Of a longer word, such as an address, the encoder reads so many pieces at each end.
_WORD_END = 8
# Pieces that only say that a word begins, in SentencePiece and in byte-level BPE.
_BARE_MARKS = ("▁", "Ġ")
# The piece that hid words in pretraining, in RoBERTa's spelling and in BERT's.
_MASKS = ("<mask>", "[MASK]")


class Pieces(NamedTuple):
    """Token t is the word `ids[t]`, and word w is `numbers[offsets[w] : offsets[w + 1]]`.

    `leads[w]` is the place among those of the first piece that is more than a mark.
    """

    ids: np.ndarray
    offsets: np.ndarray
    numbers: np.ndarray
    leads: np.ndarray


class Windows(NamedTuple):
    """A batch as the encoder reads it: windows end to end, with a row for each piece or marker."""

    lengths: np.ndarray
    # For each row: its piece, its position in the window, and the batch's token that it is nearest.
    numbers: np.ndarray
    positions: np.ndarray
    owners: np.ndarray
    # Token t's pieces are best read in `rows[offsets[t] : offsets[t + 1]]`, its lead in `leads[t]`.
    rows: np.ndarray
    offsets: np.ndarray
    leads: np.ndarray


class Tokeniser:
    """`longest` is the most rows that the encoder takes in a window."""

    def __init__(self, stored: np.ndarray, longest: int) -> None:
        self._library = library = Tokenizer.from_buffer(stored.tobytes())
        library.no_padding()
        library.no_truncation()
        # A word such as `<s>` or `[SEP]` is text like any other.
        library.encode_special_tokens = True
        example = library.encode("a")
        plain = np.flatnonzero(np.array(example.special_tokens_mask) == 0)
        self._opening, self._closing = example.ids[: plain[0]], example.ids[plain[-1] + 1 :]
        self._room = longest - len(self._opening) - len(self._closing)
        self._marks = set(map(library.token_to_id, _BARE_MARKS))
        self._mask = next((n for n in map(library.token_to_id, _MASKS) if n is not None), None)
        self._blank = self._split("_") or [example.ids[plain[0]]]

    def _split(self, word: str) -> list[int]:
        # Most words of the encoder's own training text followed a space.
        numbers = self._library.encode(" " + word, add_special_tokens=False).ids
        is_long = len(numbers) > 2 * _WORD_END
        return numbers[:_WORD_END] + numbers[-_WORD_END:] if is_long else numbers

    def read(self, forms: Column) -> Pieces:
        """A word that yields no piece, such as a soft hyphen, is read as `_`."""
        words = [self._split(form) or self._blank for form in forms.values]
        return Pieces(
            ids=forms.ids,
            offsets=offsets_of(list(map(len, words))),
            numbers=np.fromiter(chain.from_iterable(words), np.int64),
            leads=np.array([len(word) > 1 and word[0] in self._marks for word in words], int),
        )

    def costs(self, text: Pieces, offsets: np.ndarray) -> np.ndarray:
        """About the rows that each sentence takes."""
        sizes = np.add.reduceat(np.diff(text.offsets)[text.ids], offsets[:-1])
        return sizes * (1 + (sizes > self._room)) + len(self._opening) + len(self._closing)

    def windows(self, text: Pieces, batch: Batch, masked: np.ndarray | None = None) -> Windows:
        """A long sentence's windows overlap by half. A piece is read where it is most central.

        `masked` says which of the batch's tokens are to be hidden.
        """
        room, stride, opening = self._room, self._room // 2, len(self._opening)
        words = text.ids[batch.tokens]
        items, word_sizes = spans(text.offsets, words)
        offsets, pieces = offsets_of(word_sizes), text.numbers[items]
        if masked is not None and self._mask is not None:
            pieces[np.repeat(masked, word_sizes)] = self._mask
        bounds = offsets[offsets_of(batch.lengths)]
        sizes = np.diff(bounds)
        excess = np.maximum(sizes - room, 0)
        counts = 1 - (-excess // stride)

        sentences, ordinals = _members(counts)
        starts = bounds[sentences] + np.minimum(ordinals * stride, excess[sentences])
        filled = np.minimum(sizes, room)[sentences]
        lengths = filled + opening + len(self._closing)
        edges = offsets_of(lengths)

        windows, positions = _members(lengths)
        nearest = starts[windows] + np.clip(positions - opening, 0, filled[windows] - 1)
        numbers = pieces[nearest]
        numbers[edges[:-1, None] + np.arange(opening)] = self._opening
        numbers[edges[1:, None] + np.arange(-len(self._closing), 0)] = self._closing

        sentences, places = _members(sizes)
        central = np.clip((places - (room - stride) // 2) // stride, 0, counts[sentences] - 1)
        best = offsets_of(counts)[sentences] + central
        rows = edges[best] + opening + np.arange(len(items)) - starts[best]
        return Windows(
            lengths=lengths,
            numbers=numbers,
            positions=positions,
            owners=_members(word_sizes)[0][nearest],
            rows=rows,
            offsets=offsets,
            leads=rows[offsets[:-1] + text.leads[words]],
        )


def _members(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each item of lists that lie end to end: its list, and its place in that."""
    lists = np.repeat(np.arange(len(sizes)), sizes)
    return lists, np.arange(len(lists)) - offsets_of(sizes)[lists]
