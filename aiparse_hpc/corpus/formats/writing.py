"""The one writer, from a Corpus to the bytes of a file."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, NO_HEAD, Column, Corpus
from aiparse_hpc.corpus.formats.conll import COLUMNS, FURTHER
from aiparse_hpc.corpus.treebank import NO_BREAK_SPACE

# So many tokens are joined at a time, which bounds the memory.
_STRETCH = 1 << 16
_SHORT_BYTES = 8
# How a sentence's value in each layer is written.
_SENTENCE_LINES: dict[str, Callable[[Any], str]] = {
    "tree": str,
    "nbest": lambda trees: "".join(f"{log:.4f}\t{tree}\n" for log, tree in trees),
    "probabilities": lambda logs: "\t".join(f"{log:.4f}" for log in logs),
}


def write(corpus: Corpus, layer: str | None = None) -> bytes:
    """CoNLL-U or, given a `layer`, a line for each sentence with that layer's values."""
    if layer is None:
        return _as_conllu(corpus)
    if layer in corpus.sentences:
        values = Column(
            list(map(_SENTENCE_LINES[layer], corpus.sentences[layer])), np.arange(len(corpus))
        )
        offsets = np.arange(len(corpus) + 1)
    else:
        # A space within a token would make it two.
        values = corpus[layer].mapped(lambda value: value.replace(" ", NO_BREAK_SPACE))
        offsets = corpus.offsets
    # Empty lines stay, so that the output aligns with the text that it came from.
    empty = corpus.other_lines.places[corpus.other_lines.texts == ""] // 2
    return _as_lines(values, offsets, np.searchsorted(corpus.offsets, empty))


def _as_lines(column: Column, offsets: np.ndarray, empty_before: np.ndarray) -> bytes:
    spelt = [f"{value}{end}".encode() for end in " \n" for value in column.values]
    rows = column.ids.astype(np.int32)
    rows[offsets[1:] - 1] += len(column.values)
    rows = np.insert(rows, offsets[empty_before], len(spelt))
    spelt.append(b"\n")
    if max(map(len, spelt)) <= _SHORT_BYTES:
        # Padding short values with NULs, and deleting those, is faster than joining them.
        return np.array(spelt, "S")[rows].tobytes().translate(None, b"\0")
    return b"".join(np.array(spelt, object)[rows].tolist())


def _as_conllu(corpus: Corpus) -> bytes:
    columns = corpus.columns | {"id": Column.numbers(corpus.positions() + 1)}
    if corpus.heads is not None:
        columns["head"] = Column(
            [MISSING, *Column.numbers(corpus.heads).values], corpus.heads - NO_HEAD
        )
    more = [FURTHER] * (FURTHER in columns)
    more += ["vector"] * ("vector" in columns and not columns["vector"].is_missing)
    cells = [columns.get(name) or Column.blank(corpus.tokens) for name in (*COLUMNS[:10], *more)]
    tables = [*(_ended(cell.values, "\t") for cell in cells[:-1]), _ended(cells[-1].values, "\n")]
    # What stands before and after each token: its other lines, and the end of its sentence.
    around = np.full(2 * corpus.tokens + 1, b"", object)
    for place, text in zip(
        corpus.other_lines.places.tolist(), corpus.other_lines.texts, strict=True
    ):
        if text:
            around[place] += f"{text}\n".encode()
    around[2 * corpus.offsets[1:] - 1] += b"\n"
    parts = []
    for start in range(0, corpus.tokens, _STRETCH):
        tokens = slice(start, start + _STRETCH)
        middle = (table[cell.ids[tokens]] for table, cell in zip(tables, cells, strict=True))
        rows = np.stack([around[:-1:2][tokens], *middle, around[1::2][tokens]], axis=1)
        parts.append(b"".join(rows.ravel().tolist()))
    return b"".join([*parts, around[-1]])


def _ended(values: Sequence[str], end: str) -> np.ndarray:
    return np.array([f"{value or MISSING}{end}".encode() for value in values], object)
