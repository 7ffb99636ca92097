"""Vectors as text: tab-separated, word2vec and GloVe files, and the 11th column of CoNLL."""

import logging
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column
from aiparse_hpc.corpus.lines import Block, read_lines
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.corpus.vectors import TokenVectors, Vectors
from aiparse_hpc.errors import SentenceError, attempt_all, refuse

log = logging.getLogger(__name__)

# What was meant as a number, though it may not be a valid one.
NUMERIC = re.compile(r"[-+]?([0-9]*[.,]?[0-9]+\.?(e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE)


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
    parts: list[Rows] = []

    def read(path: Path) -> None:
        parts.extend(
            read_rows(
                read_lines(path, encoding),
                path,
                length=parts[0].values.shape[1] if parts else length,
            )
        )

    attempt_all(*(partial(read, path) for path in paths))
    words = [word for part in parts for word in part.words]
    return Vectors(words, np.concatenate([part.values for part in parts]))


def read_rows(
    blocks: Iterable[Block],
    path: Path,
    delimiter: str | None = None,
    offset: int = 1,
    length: int | None = None,
) -> Iterator[Rows]:
    """A word a line, with `length` numbers from field `offset` on.

    The delimiter is by default a tab if the first row has one, else a space. The length is by
    default the commonest among the first rows.
    """
    problems: list[str] = []
    found = announced = 0
    for block in blocks:
        lines = [block.first_line + index for index, line in enumerate(block.lines) if line]
        rows = [line.lstrip(" \t") for line in block.lines if line]
        if not found and _has_word2vec_header(rows):
            announced = int(rows[0].split()[0])
            del lines[0], rows[0]
        if not rows:
            continue
        found += len(rows)
        delimiter = delimiter or ("\t" if "\t" in rows[0] else " ")
        words, texts = _split(rows, delimiter, offset)
        length = length or _usual_length(texts)
        if delimiter == " ":
            _rejoin_words(words, texts, length)
        values, faults = _parse_numbers(texts, length)
        problems += [f"{block.source}:{lines[row]}: {why}" for row, why in faults]
        if not problems:
            yield Rows(block.source, lines, words, texts, values)
    if found < announced:  # As after `head`, or after a download that broke off.
        log.warning(f"{path} has {found:,} vectors, though its first line says {announced:,}")
    refuse(problems if found else [f"{path}: no vectors found"])


def _usual_length(texts: Sequence[str]) -> int:
    return statistics.mode(len(text.split()) for text in texts[:20])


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
    """A float32 row for each text, or else the number and the fault of each bad one."""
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
    return np.array([] if faults else [text.split() for text in texts], np.float32), faults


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


def format_vectors(vectors: Vectors) -> Iterator[str]:
    """Tab-separated lines that read back as the same float32 values."""
    layout = "\t".join(["%s", *["%.9g"] * vectors.values.shape[1]]) + "\n"
    for word, row in zip(vectors.words, vectors.values, strict=True):
        yield layout % (word, *row.tolist())
