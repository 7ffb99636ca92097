"""Vectors as text: tab-separated, word2vec and GloVe files, and the 11th column of CoNLL."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column
from aiparse_hpc.corpus.lines import read_lines
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.corpus.vectors import TokenVectors, Vectors
from aiparse_hpc.errors import InputError, SentenceError


@dataclass(frozen=True)
class Rows:
    """Checked rows of a vector file. `texts` has the numbers as the file spells them."""

    source: str
    lines: list[int]
    words: list[str]
    texts: list[str]
    values: np.ndarray


def read_vectors(
    paths: Sequence[Path], encoding: str = "utf-8", length: int | None = None
) -> Vectors:
    """The rows of all files, in order."""
    words: list[str] = []
    values: list[np.ndarray] = []
    for path in paths:
        for rows in read_rows(path, encoding, length=length):
            length = rows.values.shape[1]
            words += rows.words
            values.append(rows.values)
    return Vectors(words, np.concatenate(values))


def read_rows(
    path: Path,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    offset: int = 1,
    length: int | None = None,
) -> Iterator[Rows]:
    """A word a line, with `length` numbers from field `offset` on.

    The delimiter is by default a tab if the first row has one, else a space. The length is by
    default that of the first row.
    """
    started = False
    for block in read_lines(path, encoding):
        lines = [block.first_line + index for index, line in enumerate(block.lines) if line]
        rows = [line.lstrip(" \t") for line in block.lines if line]
        if not started and _has_word2vec_header(rows):
            del lines[0], rows[0]
        if not rows:
            continue
        started = True
        delimiter = delimiter or ("\t" if "\t" in rows[0] else " ")
        words, texts = _split(rows, delimiter, offset)
        length = length or len(texts[0].split())
        if delimiter == " ":
            _rejoin_words(words, texts, length)
        values = _parse_numbers(texts, length, partial(_line_fault, block.source, lines))
        yield Rows(block.source, lines, words, texts, values)
    if not started:
        raise InputError(f"{path}: no vectors found")


def _line_fault(source: str, lines: list[int], row: int, why: str) -> InputError:
    return InputError(f"{source}:{lines[row]}: {why}")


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
            if len(numbers) == length and not _is_number(rest.split()[-1]):
                words[row], texts[row] = f"{words[row]} {rest}", " ".join(numbers)


def _parse_numbers(
    texts: Sequence[str], length: int, fault: Callable[[int, str], InputError]
) -> np.ndarray:
    """A float32 row for each text. `fault(row, why)` makes the error for a bad one."""
    try:
        if all(text.strip() for text in texts):
            values = np.loadtxt(texts, np.float32, comments=None, ndmin=2)
            if values.shape == (len(texts), length) and np.isfinite(values).all():
                return values
    except ValueError:
        pass
    for row, fields in enumerate(map(str.split, texts)):
        if bad := [field for field in fields if not _is_number(field)]:
            raise fault(row, f"{bad[0][:30]!r} in a vector is not a finite number")
        if not fields:
            raise fault(
                row, "expected a word and its vector between tabs or spaces, found no numbers"
            )
        if len(fields) != length:
            raise fault(row, f"a vector of {len(fields)} numbers, not {length}")
    return np.array([text.split() for text in texts], np.float32)


def _is_number(text: str) -> bool:
    try:
        return abs(float(text)) <= float(np.finfo(np.float32).max)
    except ValueError:
        return False


def column_vectors(column: Column, offsets: np.ndarray, length: int | None) -> TokenVectors:
    """The 11th column of CoNLL as numbers. A fault is a SentenceError."""

    def fault(row: int, why: str) -> InputError:
        token = np.argmax(column.ids == row)
        sentence = int(np.searchsorted(offsets, token, "right")) - 1
        return SentenceError(f"word {token - offsets[sentence] + 1}: {why}", sentence)

    if MISSING in column.values:
        raise fault(column.values.index(MISSING), "no vector in column 11")
    length = length or len(column.values[0].split())
    return TokenVectors(column.ids, _parse_numbers(column.values, length, fault))


def source_vectors(source: Source, length: int | None = None) -> TokenVectors:
    """The 11th column of a corpus that was read with its "vector" column."""
    try:
        return column_vectors(source.corpus["vector"], source.corpus.offsets, length)
    except SentenceError as error:
        raise InputError(f"{source.where(error.sentence)}: {error}") from None


def format_vectors(vectors: Vectors) -> Iterator[str]:
    """Tab-separated lines that read back as the same float32 values."""
    layout = "\t".join(["%s", *["%.9g"] * vectors.values.shape[1]]) + "\n"
    for word, row in zip(vectors.words, vectors.values, strict=True):
        yield layout % (word, *row.tolist())
