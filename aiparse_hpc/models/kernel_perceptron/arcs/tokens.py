"""A corpus as the parser sees it: for each token, a word vector with its tags appended."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors


class TokenTable(NamedTuple):
    """Token t has row `rows[t]` of `vectors`, `tags` and `norms`. Equal tokens share a row.

    Its whole vector is the row of `vectors`, then one entry for each tag: `tag_values[tag]` for
    those in its row of `tags`, else 0. Rows of `tags` are filled up with a last tag, of value 0.
    """

    offsets: np.ndarray
    rows: np.ndarray
    vectors: np.ndarray
    tags: np.ndarray
    tag_values: np.ndarray
    # The squared length of the whole vector.
    norms: np.ndarray


# The fields that a model file holds. The others follow from them and from the encoder.
STORED_FIELDS = ("offsets", "rows", "vectors", "tags")


def make_tokens(stored: Mapping[str, np.ndarray], tag_values: np.ndarray) -> TokenTable:
    """`stored` holds the STORED_FIELDS."""
    values = np.append(tag_values, 0).astype(np.float32)
    norms = np.square(stored["vectors"], dtype=np.float64).sum(axis=1)
    for column in stored["tags"].T:  # In order, so that the filling cannot change the rounding.
        norms += np.square(values[column], dtype=np.float64)
    return TokenTable(
        offsets=np.array(stored["offsets"], np.int64),
        rows=np.array(stored["rows"], np.int32),
        vectors=np.array(stored["vectors"], np.float32, order="C"),
        tags=np.array(stored["tags"], np.int32, order="C"),
        tag_values=values,
        norms=norms,
    )


def dimensions_of(tokens: TokenTable) -> int:
    """The length of a token's whole vector."""
    return tokens.vectors.shape[1] + len(tokens.tag_values) - 1


def list_tags(corpus: Corpus, columns: Sequence[str]) -> list[str]:
    """Names such as `upos:NOUN` and `feats:Case=Acc`."""
    names = (name for c in columns for value in corpus[c].values for name in _names(c, value))
    return sorted(set(names))


def tag_columns(tag_names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name.partition(":")[0] for name in tag_names))


def _names(column: str, value: str) -> list[str]:
    values = value.split("|") if column == "feats" else [value]
    return [f"{column}:{value}" for value in sorted(set(values)) if value != MISSING]


def tokens_of(
    corpus: Corpus, vectors: TokenVectors, tag_names: Sequence[str], tag_values: np.ndarray
) -> TokenTable:
    """A tag that is not among `tag_names` is left out."""
    columns = tag_columns(tag_names)
    keys = vectors.rows.astype(np.int64)
    for column in columns:
        if keys.max() >= 2**31:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * len(corpus[column].values) + corpus[column].ids
    _, examples, rows = np.unique(keys, return_index=True, return_inverse=True)
    numbers = {name: number for number, name in enumerate(tag_names)}
    parts = [_tag_table(c, corpus[c], numbers)[corpus[c].ids[examples]] for c in columns]
    tags = np.sort(np.hstack([np.empty((len(examples), 0), np.int32), *parts]), axis=1)
    tags = tags[:, : (tags < len(numbers)).sum(axis=1).max()]
    values = vectors.values[vectors.rows[examples]]
    stored = {"offsets": corpus.offsets, "rows": rows, "vectors": values, "tags": tags}
    return make_tokens(stored, tag_values)


def _tag_table(name: str, column: Column, numbers: dict[str, int]) -> np.ndarray:
    """The tag numbers of each value of the column, filled up with the last tag."""
    known = [[numbers[n] for n in _names(name, value) if n in numbers] for value in column.values]
    table = np.full((len(known), max(map(len, known))), len(numbers), np.int32)
    for row, tags in zip(table, known, strict=True):
        row[: len(tags)] = tags
    return table
