"""One rank's share of a text: a run of whole sentences, and the vocabulary of all ranks.

A method that takes a `world` must be called on every rank of the world that holds the shares.
"""

import hashlib
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.ragged import offsets_of
from aiparse_hpc.corpus.shares.checksums import joint_crc
from aiparse_hpc.corpus.shares.origins import breaks_between, origins_between, origins_of
from aiparse_hpc.parallel.sharding import even_bounds, join_shares
from aiparse_hpc.parallel.world import World

# A chunk begins with the first sentence at or after each multiple of this, and a share holds whole
# chunks. A chunk's tables fit in the second-level cache. Changing this changes how sums round.
CHUNK_TOKENS = 512
# So many tokens are handled at a time, which bounds the memory for NumPy's intermediate results.
STRETCH_TOKENS = 1 << 18
# Up to this size a text has the fingerprint of a Corpus, which one rank must compute alone.
_SMALL_TOKENS = 1 << 21


@dataclass(frozen=True)
class TextShare:
    """`corpus` has this rank's sentences, if any, with overlong lines cut into pieces.

    Each column's values are those of the whole text, in order of first appearance there, and
    `word_counts` counts the forms of the whole text. `tokens` and `sentences` are its size.
    """

    corpus: Corpus
    word_counts: np.ndarray
    first_token: int
    first_sentence: int
    tokens: int
    sentences: int
    # The files' names, and the rows of `origins.ORIGIN` for these sentences and the next one.
    files: list[str]
    origins: np.ndarray
    # Whether the files have more columns than the words.
    is_conll: bool = False
    # The first fault of each sentence of the whole text that was left out.
    skipped: list[str] = field(default_factory=list)
    _fingerprint: str = ""

    @classmethod
    def of(cls, corpus: Corpus) -> "TextShare":
        """A whole text that is in memory already, as one rank holds it."""
        pieces = corpus.in_pieces()
        lines = np.searchsorted(corpus.offsets, pieces.offsets[:-1], "right")
        origins = origins_of(np.zeros_like(lines), lines, np.diff(lines, prepend=0))
        counts = count_values(corpus["form"])
        share = cls(pieces, counts, 0, 0, pieces.tokens, len(pieces), ["text"], origins)
        return share.with_fingerprint(World())

    @property
    def words(self) -> list[str]:
        return self.corpus["form"].values

    def where(self, sentence: int) -> str:
        """The file and line of one of this share's sentences."""
        number = self.first_sentence + sentence
        row = origins_between(self.origins, number, number)[-1]
        return f"{self.files[row['file']]}:{row['line'] + number - row['sentence']}"

    def line_breaks(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Before each sentence: 1, more after empty lines, or 0 within an overlong line."""
        stop = len(self.corpus) if stop is None else stop
        return breaks_between(self.origins, self.first_sentence + start, self.first_sentence + stop)

    def chunk_cuts(self) -> np.ndarray:
        """Chunk c is this share's sentences `cuts[c]` up to `cuts[c + 1]`."""
        marks = np.arange(-self.first_token % CHUNK_TOKENS, self.corpus.tokens, CHUNK_TOKENS)
        cuts = np.searchsorted(self.corpus.offsets, marks)
        return np.unique(np.concatenate([[0], cuts, [len(self.corpus)]]))

    def stretches(self) -> Iterator[tuple[int, Corpus]]:
        """Runs of about STRETCH_TOKENS, each with its first sentence. Their ids are views."""
        return runs_of_sentences(self.corpus, STRETCH_TOKENS)

    def initial_counts(self, world: World) -> np.ndarray:
        """How often each word begins a line, in the whole text."""
        initial = self.corpus["form"].ids[self.corpus.offsets[:-1]][self.line_breaks() > 0]
        return world.sum(count_values(Column(self.words, initial)))

    def whole(self, world: World) -> "TextShare":
        """The whole text on every rank. `part` divides that among the ranks of a team."""
        if world.size == 1:
            return self
        columns = {
            name: Column(column.values, join_shares(world, column.ids))
            for name, column in self.corpus.columns.items()
        }
        corpus = Corpus(offsets_of(join_shares(world, self.corpus.lengths)), columns)
        origins = np.unique(np.concatenate(world.gather_everywhere(self.origins)))
        return replace(self, corpus=corpus, first_token=0, first_sentence=0, origins=origins)

    def part(self, team: World) -> "TextShare":
        """This rank's share of a whole text. It needs no message, and its ids are a view."""
        marks = share_marks(self.tokens, team.size)[team.rank : team.rank + 2]
        start, stop = np.searchsorted(self.corpus.offsets, marks).tolist()
        return replace(
            self,
            corpus=sentences_between(self.corpus, start, stop),
            first_token=int(self.corpus.offsets[start]),
            first_sentence=start,
            origins=origins_between(self.origins, start, stop),
        )

    def only(self, world: World, *names: str) -> "TextShare":
        """Without the other columns."""
        if {*names} == self.corpus.columns.keys():
            return self
        corpus = Corpus(self.corpus.offsets, {name: self.corpus[name] for name in names})
        return replace(self, corpus=corpus).with_fingerprint(world)

    def normalised(self, world: World) -> "TextShare":
        """In NFC. This overwrites the ids, so the share from before must not be used again."""
        share = self
        for name, column in self.corpus.columns.items():
            if not unicodedata.is_normalized("NFC", "\n".join(column.values)):
                values = [unicodedata.normalize("NFC", value) for value in column.values]
                share = share.respelt(world, values, column=name, in_place=True)
        return share

    def respelt(
        self,
        world: World,
        spellings: Sequence[str],
        initial: Sequence[str] | None = None,
        *,
        column: str = "form",
        in_place: bool = False,
    ) -> "TextShare":
        """With word w spelt `spellings[w]`, or `initial[w]` where it begins a line.

        Words that become equal merge, and all are numbered anew by first appearance. `in_place`
        overwrites the ids, which saves their memory but spoils the share from before.
        """
        merged, old = Column.of([*spellings, *(initial or ())]), self.corpus[column].ids
        ids = old if in_place else np.empty_like(old)
        first = np.full(len(merged.values), self.tokens)
        for start, stretch in self.stretches():
            new, at = merged.ids.take(stretch[column].ids), self.corpus.offsets[start]
            if initial:
                starts = stretch.offsets[:-1][self.line_breaks(start, start + len(stretch)) > 0]
                new[starts] = merged.ids[len(spellings) + stretch[column].ids[starts]]
                note_first(first, new, self.first_token + at)
            ids[at : at + len(new)] = new
        values = merged.values
        if initial:  # Otherwise the order of first appearance has been kept.
            first = world.minimum(first)
            order = np.argsort(first)[: np.count_nonzero(first < self.tokens)]
            numbers = np.zeros(len(values), np.int32)
            numbers[order] = np.arange(len(order))
            renumber(ids, numbers)
            values = [values[number] for number in order.tolist()]
        corpus = self.corpus.with_columns(**{column: Column(values, ids)})
        counts = world.sum(count_values(corpus["form"]))
        return replace(self, corpus=corpus, word_counts=counts).with_fingerprint(world)

    def fingerprint(self) -> str:
        """Equal for equal contents, whatever the ranks and the files. One rank may ask alone."""
        return self._fingerprint

    def with_fingerprint(self, world: World) -> "TextShare":
        if self.tokens <= _SMALL_TOKENS:
            return replace(self, _fingerprint=self.corpus_fingerprint(world))
        digest = hashlib.sha256()
        for text, numbers in self._contents():
            crc = size = 0
            for part in numbers:
                crc, size = zlib.crc32(part.data, crc), size + part.nbytes
            digest.update(text + joint_crc(world, crc, size).to_bytes(4))
        return replace(self, _fingerprint=f"{self._size()}, checksum {digest.hexdigest()[:16]}")

    def known_by(self, world: World, recorded: str) -> "TextShare":
        """With the fingerprint that a run has on record, if that is this text's as a Corpus."""
        if recorded != self._fingerprint and recorded.startswith(f"{self._size()}, hash"):
            return replace(self, _fingerprint=self.corpus_fingerprint(world))
        return self

    def corpus_fingerprint(self, world: World) -> str:
        """`Corpus.fingerprint` of the whole text, which streams through the root for it."""
        digest = hashlib.sha256(np.zeros(1, np.int64).data)
        for text, numbers in self._contents():
            digest.update(text)
            for part in world.in_turn(numbers):
                digest.update(part.data)
        return world.broadcast(f"{self._size()}, hash {digest.hexdigest()[:16]}")

    def _contents(self) -> Iterator[tuple[bytes, Iterator[np.ndarray]]]:
        """What a fingerprint covers: text that all ranks have, and this rank's numbers."""
        yield b"", (part + self.first_token for part in _stretches_of(self.corpus.offsets[1:]))
        for _, column in sorted(self.corpus.columns.items()):
            yield "\n".join(column.values).encode(), _stretches_of(column.ids)

    def _size(self) -> str:
        return f"{self.sentences:,} sentences, {self.tokens:,} tokens"


def share_marks(tokens: int, ranks: int) -> np.ndarray:
    """Rank r's share begins with the first sentence at or after token `marks[r]`."""
    return np.minimum(even_bounds(-(-tokens // CHUNK_TOKENS), ranks) * CHUNK_TOKENS, tokens)


def runs_of_sentences(corpus: Corpus, tokens: int) -> Iterator[tuple[int, Corpus]]:
    """Runs of about so many tokens, each with the number of its first sentence."""
    cuts = np.searchsorted(corpus.offsets, np.arange(0, corpus.tokens, tokens))
    for start, stop in pairwise(np.unique(np.append(cuts, len(corpus))).tolist()):
        yield start, sentences_between(corpus, start, stop)


def sentences_between(corpus: Corpus, start: int, stop: int) -> Corpus:
    """These sentences, with the whole vocabulary and with views of the ids."""
    offsets = corpus.offsets[start : stop + 1]
    tokens = slice(offsets[0], offsets[-1])
    columns = {name: Column(c.values, c.ids[tokens]) for name, c in corpus.columns.items()}
    return Corpus(offsets - offsets[0] if start else offsets, columns)


def count_values(column: Column) -> np.ndarray:
    """How often each value occurs. `np.bincount` would first copy all ids to 64 bits."""
    counts = np.zeros(len(column.values), np.int64)
    for part in _stretches_of(column.ids):
        np.add.at(counts, part, 1)
    return counts


def note_first(first: np.ndarray, ids: np.ndarray, position: int) -> None:
    """Lower each value's first position by these tokens, which begin at `position`."""
    earlier = np.flatnonzero(first.take(ids) > position)
    np.minimum.at(first, ids[earlier], position + earlier)


def renumber(ids: np.ndarray, numbers: np.ndarray) -> None:
    for part in _stretches_of(ids):
        part[:] = numbers.take(part)


def _stretches_of(array: np.ndarray) -> Iterator[np.ndarray]:
    return (array[at : at + STRETCH_TOKENS] for at in range(0, len(array), STRETCH_TOKENS))
