"""Vector files (tab-separated, GloVe, word2vec as text or binary), and CoNLL's 11th column."""

import io
import logging
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column
from aiparse_hpc.corpus.formats.lines import BLOCK_CHARACTERS, Block, name_of, open_bytes
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.corpus.vectors.word2vec import binary_sizes, read_binary
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors, Vectors
from aiparse_hpc.errors import InputError, SentenceError, attempt_all, refuse
from aiparse_hpc.parallel.sharding import even_bounds
from aiparse_hpc.parallel.world import World

log = logging.getLogger(__name__)

# What was meant as a number, though it may not be a valid one.
NUMERIC = re.compile(r"[-+]?([0-9]*[.,]?[0-9]+\.?(e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE)
_UNDECODED = re.compile("[\0\ud800-\udfff]")
_NO_WORDS = "holds vectors without words; each line needs its word, then its numbers"
_OTHER_FORMATS = {
    rb"\xba\x16\x4f\x2f": "is a fastText model; use the .vec file that goes with it",
    rb"\x80[\x02-\x05]": "is a Python pickle; from gensim, write it with save_word2vec_format",
    rb"\x93NUMPY": f"is a NumPy array, which {_NO_WORDS}",
}
# So many rows at the start of a file tell its layout.
_OPENING_ROWS = 20
_OPENING_BYTES = 1 << 16
_REMEMBERED_VECTORS = 1 << 18
# A rank turns so many vectors into text at a time.
_FORMATTED_WORDS = 2048


@dataclass(frozen=True)
class Rows:
    """Rows of a vector file. `texts` has the numbers as a text file spells them."""

    source: str
    lines: list[int]
    words: list[str]
    texts: list[str] | None
    values: np.ndarray

    def text(self, row: int) -> str:
        """The row's numbers, between single spaces."""
        return " ".join(self.texts[row].split() if self.texts else map(str, self.values[row]))


@dataclass
class _Tally:
    """Counts a file's rows, and leaves out those that are of no use."""

    source: str
    encoding: str
    announced: int = 0
    found: int = 0
    faults: list[str] = field(default_factory=list)
    # Such a row is what word2vec makes of a blank in its corpus, so any number are harmless.
    blanks: list[str] = field(default_factory=list)

    def usable(self, rows: Rows, faults: dict[int, str], headers: Sequence[int] = ()) -> Rows:
        """`faults` gives what is wrong with the numbers of some rows. `headers` are no rows."""
        self.found += len(rows.words) - len(headers)
        if _UNDECODED.search("".join(rows.words)):
            why = (
                f"the word is cut short or is not {self.encoding} text (data.encoding or "
                "--encoding names another encoding)"
            )
            faults |= {n: why for n, word in enumerate(rows.words) if _UNDECODED.search(word)}
        blank = [n for n, word in enumerate(rows.words) if not word.strip(" \t\r\n")]
        if not (faults or blank or headers):
            return rows
        self.faults += [f"{self.source}:{rows.lines[n]}: {faults[n]}" for n in sorted(faults)]
        self.blanks += [
            f"{self.source}:{rows.lines[n]}: the word is blank" for n in blank if n not in faults
        ]
        if len(self.faults) > max(_OPENING_ROWS, self.found // 2):
            self._refuse_layout()
        keep = np.ones(len(rows.words), bool)
        keep[[*faults, *blank, *headers]] = False
        lines, words = list(compress(rows.lines, keep)), list(compress(rows.words, keep))
        texts = rows.texts and list(compress(rows.texts, keep))
        return Rows(rows.source, lines, words, texts, rows.values[keep])

    def _refuse_layout(self) -> None:
        share = f"{len(self.faults):,} of the file's first {self.found:,} rows are faulty"
        raise InputError(f"{self.faults[0]}. {share}")

    def finish(self, strict: bool) -> None:
        if len(self.faults) > max(2, self.found // 2):
            self._refuse_layout()
        # A few means a hundredth of the rows, or up to five in a short file.
        if strict or len(self.faults) > max(self.found // 100, min(5, self.found // 3)):
            refuse(self.faults)
        if len(skipped := self.faults + self.blanks) == self.found:
            raise InputError(self.source + (f" {_NO_WORDS}" if skipped else ": no vectors found"))
        if skipped:
            count = f"{len(skipped):,} of {self.found:,} rows"
            log.warning(f"{self.source}: skipped {count} as unusable, such as {skipped[0]}")
        if self.found < self.announced:  # As after `head`, or after a download that broke off.
            log.warning(
                f"{self.source} has {self.found:,} vectors, "
                f"though its first line says {self.announced:,}"
            )


def read_vectors(
    paths: Sequence[Path], encoding: str = "utf-8", length: int | None = None
) -> Vectors:
    """The rows of all files, in order."""
    parts: list[Rows] = []

    def read(path: Path) -> None:
        parts.extend(
            read_file(path, encoding, length=parts[0].values.shape[1] if parts else length)
        )

    attempt_all(*(partial(read, path) for path in paths))
    words = [word for part in parts for word in part.words]
    return Vectors(words, np.concatenate([part.values for part in parts]))


def describe_vectors(path: Path, encoding: str) -> str | None:
    """What a vector file holds, or None for any other file. A faulty one is an InputError.

    The file is opened twice, so a pipe is taken to hold something else.
    """
    if not path.is_file():
        return None
    with open_bytes(path) as stream:
        opening = stream.read(_OPENING_BYTES)
    is_binary = bool(binary_sizes(opening) or _other_format(opening))
    if not is_binary and not has_vector_rows(opening.decode(encoding, "replace")):
        return None
    shapes = [rows.values.shape for rows in read_file(path, encoding)]
    count = sum(count for count, _ in shapes)
    return f"{'binary word2vec, ' * is_binary}{count:,} vectors of {shapes[0][1]} numbers"


def _other_format(opening: bytes) -> str | None:
    return next((what for start, what in _OTHER_FORMATS.items() if re.match(start, opening)), None)


def has_vector_rows(text: str) -> bool:
    """Most lines are a word, then numbers. A line of whole numbers alone is one of classes."""
    rows = [
        line.split()[:20] for line in re.split("[\r\n]+", text, maxsplit=50)[:50] if line.strip()
    ]
    vectors = sum(
        len(row) > 2 and all(map(NUMERIC.fullmatch, row[1:])) and not all(map(str.isdecimal, row))
        for row in rows
    )
    return 2 * vectors > len(rows)


def read_file(
    path: Path,
    encoding: str,
    delimiter: str | None = None,
    offset: int = 1,
    length: int | None = None,
    strict: bool = False,
) -> Iterator[Rows]:
    """The usable rows. A few faulty ones are skipped with a warning, unless `strict`.

    Text has a word a line, with `length` numbers from field `offset` on. The delimiter is by
    default a tab if the first rows have one, else a space. The length is by default the commonest
    among the first rows.
    """
    tally = _Tally(name_of(path), encoding)
    with open_bytes(path) as stream:
        opening = stream.peek(_OPENING_BYTES)  # type: ignore[attr-defined]
        if what := _other_format(opening):
            raise InputError(f"{tally.source} {what}")
        if sizes := binary_sizes(opening):
            tally.announced, own_length = sizes
            if length not in (None, own_length):
                raise InputError(
                    f"{tally.source} has vectors of {own_length} numbers, not {length}"
                )
            parts = _binary_rows(stream, own_length, tally)
        else:
            parts = _text_rows(_blocks(stream, tally), tally, delimiter, offset, length)
        for rows in parts:
            if strict:
                refuse(tally.faults)
            yield rows
    tally.finish(strict)


def read_rows(blocks: Iterable[Block], path: Path) -> Iterator[Rows]:
    """The usable rows of text that is already being read."""
    tally = _Tally(name_of(path), "utf-8")
    yield from _text_rows(blocks, tally, None, 1, None)
    tally.finish(strict=False)


def _binary_rows(stream: BinaryIO, length: int, tally: _Tally) -> Iterator[Rows]:
    """A row's line is the one that it would have in text."""
    for spelt, values in read_binary(stream, length):
        words = [word.decode(tally.encoding, "surrogateescape") for word in spelt]
        lines = list(range(tally.found + 2, tally.found + 2 + len(words)))
        bad = np.flatnonzero(~np.isfinite(values).all(1)).tolist()
        faults = dict.fromkeys(bad, "a number in this vector is not finite")
        yield tally.usable(Rows(tally.source, lines, words, None, values), faults)


def _blocks(stream: BinaryIO, tally: _Tally) -> Iterator[Block]:
    """Unlike `read_lines`, this lets through a word that cannot be decoded."""
    first_line, reader = 1, io.TextIOWrapper(stream, tally.encoding, "surrogateescape")
    while lines := reader.readlines(BLOCK_CHARACTERS):
        trimmed = (line.lstrip("\ufeff").rstrip(" \t\n") for line in lines)
        yield Block.of(tally.source, trimmed, first_line)
        first_line += len(lines)


def _text_rows(
    blocks: Iterable[Block], tally: _Tally, delimiter: str | None, offset: int, length: int | None
) -> Iterator[Rows]:
    for block in blocks:
        lines = [block.first_line + index for index, line in enumerate(block.lines) if line]
        rows = [line.lstrip(" \t") for line in block.lines if line]
        if not tally.found and _has_word2vec_header(rows):
            tally.announced = int(rows[0].split()[0])
            del lines[0], rows[0]
        if not rows:
            continue
        tabs = statistics.mode("\t" in row for row in rows[:_OPENING_ROWS])
        delimiter = delimiter or ("\t" if tabs else " ")
        words, texts = _split(rows, delimiter, offset)
        if not tally.found and _are_fractions(words):
            raise InputError(f"{tally.source} {_NO_WORDS}")
        length = length or _usual_length(texts)
        if delimiter == " ":
            _rejoin_words(words, texts, length)
        values, listed = _parse_numbers(texts, length)
        faults, headers = dict(listed), []
        for row, _ in listed:
            fields, line = rows[row].split(), block.lines[lines[row] - block.first_line]
            if line[0] in " \t" and len(fields) == length and all(map(_is_number, fields)):
                words[row] = ""
                del faults[row]
            elif fields[1:] == [str(length)] and fields[0].isdecimal():
                headers.append(row)  # Of a file that was appended to another.
                del faults[row]
        yield tally.usable(Rows(tally.source, lines, words, texts, values), faults, headers)


def _are_fractions(words: list[str]) -> bool:
    """Whole numbers may be words, as where they name the nodes of a graph."""
    fractions = sum(bool(NUMERIC.fullmatch(word)) and not word.isdecimal() for word in words)
    return fractions > 0.8 * len(words)


def _usual_length(texts: Sequence[str]) -> int:
    return statistics.mode(len(text.split()) for text in texts[:_OPENING_ROWS])


def _has_word2vec_header(rows: list[str]) -> bool:
    fields = rows[0].split() if len(rows) > 1 else []
    if len(fields) != 2 or not all(field.isdecimal() for field in fields):
        return False
    return len(rows[1].split()) > int(fields[1]) > 1 or int(fields[0]) == len(rows) - 1


def _split(rows: list[str], delimiter: str, offset: int) -> tuple[list[str], list[str]]:
    # A row that opens with the delimiter is that character's own: the comma's, in a CSV file.
    fields = [row[1:].split(delimiter, offset) for row in rows]
    words = [row[0] + field[0].rstrip(" ") for row, field in zip(rows, fields, strict=True)]
    return words, [f[offset].replace(delimiter, " ") if len(f) > offset else "" for f in fields]


def _rejoin_words(words: list[str], texts: list[str], length: int) -> None:
    """Some words of the larger GloVe files hold spaces."""
    for row, text in enumerate(texts):
        if text.count(" ") >= length > 0:
            rest, *numbers = text.rsplit(None, length)
            if len(numbers) == length and not NUMERIC.fullmatch(rest.split()[-1]):
                words[row], texts[row] = f"{words[row]} {rest}", " ".join(numbers)


def _parse_numbers(texts: Sequence[str], length: int) -> tuple[np.ndarray, list[tuple[int, str]]]:
    """A float32 row for each text, and the number and fault of each bad one, which gets zeros."""
    try:
        if all(text.strip() for text in texts):
            values = np.loadtxt(texts, np.float32, comments=None, ndmin=2)
            if values.shape == (len(texts), length) and np.isfinite(values).all():
                return values, []
    except ValueError:
        pass
    faults = []
    for row, fields in enumerate(map(str.split, texts)):
        if fields == [MISSING]:
            faults.append((row, "no vector in column 11"))
        elif bad := [field for field in fields if not _is_number(field)]:
            faults.append((row, f"{bad[0][:30]!r} in a vector is not a finite number"))
        elif not fields:
            faults.append(
                (row, "expected a word and its vector between tabs or spaces, found no numbers")
            )
        elif len(fields) != length:
            faults.append((row, f"a vector of {len(fields)} numbers, not {length}"))
    values, good = np.zeros((len(texts), length), np.float32), np.ones(len(texts), bool)
    good[[row for row, _ in faults]] = False
    if good.any():
        values[good] = np.array([text.split() for text in compress(texts, good)], np.float32)
    return values, faults


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) <= float(np.finfo(np.float32).max)
    except ValueError:
        return False


def _read_column(
    column: Column, offsets: np.ndarray, length: int | None
) -> tuple[TokenVectors, list[tuple[int, str]]]:
    """The vectors, or else each fault with the first sentence that has it."""
    values, faults = _parse_numbers(column.values, length or _usual_length(column.values))
    tokens = np.unique(column.ids, return_index=True)[1] if faults else column.ids
    sentences = np.searchsorted(offsets, tokens[[row for row, _ in faults]], "right") - 1
    return TokenVectors(column.ids, values), [
        (s, f"word {tokens[row] - offsets[s] + 1}: {why}")
        for s, (row, why) in zip(sentences.tolist(), faults, strict=True)
    ]


def column_vectors(column: Column, offsets: np.ndarray, length: int | None) -> TokenVectors:
    """The 11th column of CoNLL as numbers. A fault is a SentenceError."""
    vectors, faults = _read_column(column, offsets, length)
    for sentence, why in faults:
        raise SentenceError(why, sentence)
    return vectors


def source_vectors(source: Source, length: int | None = None) -> TokenVectors:
    """The 11th column of a corpus that was read with its "vector" column."""
    vectors, faults = _read_column(source.corpus["vector"], source.corpus.offsets, length)
    refuse([f"{source.where(sentence)}: {why}" for sentence, why in faults])
    return vectors


class ColumnCheck:
    """The faults of `source_vectors`, from a corpus that comes in stretches."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        # None until a stretch has had vectors.
        self.length: int | None = None
        # The hashes of the vectors that were read, since a word's vector recurs with the word.
        self._seen: set[int] = set()

    def add(self, stretch: Source) -> None:
        column = stretch.corpus["vector"]
        if self.length is None and not column.is_missing:
            self.length = _usual_length(column.values)
        if len(self._seen) > _REMEMBERED_VECTORS:
            self._seen.clear()
        sound = " ".join("0" * (self.length or 1))
        unseen = column.mapped(lambda value: sound if hash(value) in self._seen else value)
        self._seen.update(map(hash, column.values))
        faults = _read_column(unseen, stretch.corpus.offsets, self.length)[1]
        self.problems += [f"{stretch.where(sentence)}: {why}" for sentence, why in faults]


def format_vectors(vectors: Vectors) -> Iterator[str]:
    """Tab-separated lines that read back as the same float32 values."""
    layout = "\t".join(["%s", *["%.9g"] * vectors.values.shape[1]]) + "\n"
    for word, row in zip(vectors.words, vectors.values, strict=True):
        yield layout % (word, *row.tolist())


def format_together(world: World, vectors: Vectors) -> Iterator[bytes]:
    """The lines of the root's vectors, on the root. Every rank must run through the result."""
    count, step = world.broadcast(len(vectors.words)), _FORMATTED_WORDS * world.size
    for first in range(0, count, step):
        bounds = first + even_bounds(min(step, count - first), world.size)
        parts = [Vectors(vectors.words[a:b], vectors.values[a:b]) for a, b in pairwise(bounds)]
        yield from world.gather("".join(format_vectors(world.scatter(parts))).encode())
