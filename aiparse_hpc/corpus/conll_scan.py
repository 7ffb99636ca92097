"""Reading and rewriting regular CoNLL as bytes, without a Python string for each field.

Anything irregular is left to ConllBlock, which repairs or describes it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.compiled.windows import signed, unsigned
from aiparse_hpc.corpus.conll import COLUMNS, ConllBlock
from aiparse_hpc.corpus.corpus import Column, Corpus, offsets_of
from aiparse_hpc.corpus.text import join_lines

_FIELDS = 10
_TAB, _NEWLINE, _HASH, _DASH, _DOT, _ZERO = b"\t\n#-.0"


@dataclass(frozen=True)
class ScannedBlock(ConllBlock):
    """Word t's field f is `text[starts[t, f] : starts[t, f + 1] - 1]`."""

    text: np.ndarray
    starts: np.ndarray
    # For each sentence, its first word and that word's line.
    firsts: np.ndarray

    def parse(self, columns: Sequence[str], problems: list[str]) -> tuple[Corpus, np.ndarray]:
        if "head" in columns:
            return super().parse(columns, problems)
        offsets = np.append(self.firsts[:, 0], len(self.starts))
        return Corpus(offsets, {name: self.column(name) for name in columns}), self.firsts[:, 1]

    def column(self, name: str) -> Column:
        if name == "vector":
            return Column(["_"], np.zeros(len(self.starts), np.int32))
        ids, values = np.empty(len(self.starts), np.int32), np.empty_like(self.text)
        table = np.full(2 << len(ids).bit_length(), -1, np.int32)
        size = _intern(self.text, self.starts, COLUMNS.index(name), table, ids, values)
        return Column(values[: size - 1].tobytes().decode().split("\n"), ids)

    def render(self, corpus: Corpus, predicted: Mapping[str, np.ndarray]) -> str:
        names = sorted(predicted, key=COLUMNS.index)
        new = Column.join([Column.of(predicted[name].tolist()) for name in names])
        values = [str(value).encode() for value in new.values]
        bounds, ids = offsets_of(list(map(len, values))), new.ids.reshape(len(names), -1)
        result = np.empty(len(self.text) + np.diff(bounds)[ids].sum(), np.uint8)
        fields, pool = np.array(list(map(COLUMNS.index, names))), _bytes(b"".join(values))
        size = _splice(self.text, self.starts, fields, ids, pool, bounds, result)
        return str(result[:size].data, "utf-8")


def scanned(block: ConllBlock) -> ConllBlock:
    """A faster equivalent of the block, if it is regular."""
    text, most = _bytes(join_lines(block.lines).encode()), len(block.lines)
    starts, firsts = np.empty((most, _FIELDS + 1), np.uint32), np.empty((most, 2), np.int64)
    words, sentences = _scan(text, starts, firsts)
    if not words:
        return block
    lines = (block.source, block.first_line, block.lines)
    return ScannedBlock(*lines, text, starts[:words], firsts[:sentences])


def _bytes(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)


@inner
def _scan(text: np.ndarray, starts: np.ndarray, firsts: np.ndarray) -> tuple[int, int]:
    """The numbers of words and of sentences; zeros unless one empty line ends each sentence."""
    at = line = words = sentences = length = 0
    while at < len(text):
        row, begin, fields = starts[words], at, 1
        row[0] = at
        while text[unsigned(at)] != _NEWLINE:
            row[unsigned(min(fields, _FIELDS))] = at + 1  # Kept only if this byte is a tab.
            fields += text[unsigned(at)] == _TAB
            at += 1
        at += 1
        row[_FIELDS] = at
        if at == begin + 1:
            if not length:
                return 0, 0
            sentences, length = sentences + 1, 0
        elif text[begin] != _HASH:
            number = _word_number(text, row) if fields == _FIELDS else -1
            if number == length + 1:
                if not length:
                    firsts[sentences, 0], firsts[sentences, 1] = words, line
                words, length = words + 1, number
            elif number:
                return 0, 0
        line += 1
    return (0, 0) if length or not words or text[-2] != _NEWLINE else (words, sentences)


@inner
def _word_number(text: np.ndarray, row: np.ndarray) -> int:
    """A word's ID; 0 for a multiword token or an empty node; -1 for an irregular line."""
    for field in range(_FIELDS):
        if row[field + 1] == row[field] + 1:
            return -1
    number, marks, end = 0, 0, signed(row[1]) - 1
    for at in range(signed(row[0]), end):
        if 0 <= text[at] - signed(_ZERO) <= 9:
            number = min(10 * number + text[at] - _ZERO, 1 << 30)
        elif text[at] in (_DASH, _DOT) and row[0] < at < end - 1:
            marks += 1
        else:
            return -1
    return 0 if marks == 1 else -1 if marks or text[row[0]] == _ZERO else number


@inner
def _intern(
    text: np.ndarray,
    starts: np.ndarray,
    field: int,
    table: np.ndarray,
    ids: np.ndarray,
    values: np.ndarray,
) -> int:
    """Number one field's values, and list each on a line of `values`. Returns the bytes used."""
    count = size = 0
    for word in range(len(starts)):
        value = text[starts[word, field] : starts[word, field + 1] - 1]
        key = unsigned(0)
        for byte in value:
            key = (key + byte) * unsigned(0x9E3779B97F4A7C15)
        slot = signed(key >> unsigned(33)) & len(table) - 1
        while table[slot] >= 0:
            first = table[slot]
            if _equal(value, text[starts[first, field] : starts[first, field + 1] - 1]):
                ids[word] = ids[first]
                break
            slot = slot + 1 & len(table) - 1
        if table[slot] < 0:
            table[slot], ids[word] = word, count
            size = _append(value, values, size) + 1
            values[size - 1] = _NEWLINE
            count += 1
    return size


@inner
def _equal(one: np.ndarray, other: np.ndarray) -> bool:
    same = len(one) == len(other)
    for k in range(min(len(one), len(other))):
        same &= one[k] == other[k]
    return same


@inner
def _append(piece: np.ndarray, target: np.ndarray, size: int) -> int:
    rest = target[size:]
    for k in range(len(piece)):
        rest[k] = piece[k]
    return size + len(piece)


@inner
def _splice(
    text: np.ndarray,
    starts: np.ndarray,
    fields: np.ndarray,
    ids: np.ndarray,
    pool: np.ndarray,
    bounds: np.ndarray,
    result: np.ndarray,
) -> int:
    """Copy the text, with value `ids[k, t]` of the pool as word t's field `fields[k]`."""
    copied = size = 0
    for word in range(len(starts)):
        for k, field in enumerate(fields):
            size = _append(text[copied : starts[word, field]], result, size)
            size = _append(pool[bounds[ids[k, word]] : bounds[ids[k, word] + 1]], result, size)
            copied = signed(starts[word, field + 1]) - 1
    return _append(text[copied:], result, size)
