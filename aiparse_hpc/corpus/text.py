"""Plain text (`.eng`, `.pos`, `.labels`): a sentence a line, tokens between spaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus
from aiparse_hpc.corpus.lines import Block, Parsed, join_lines
from aiparse_hpc.errors import InputError


def split_tokens(line: str) -> list[str]:
    # Not split(): a non-breaking space belongs to its token.
    tokens = line.replace("\t", " ").split(" ")
    return list(filter(None, tokens)) if "" in tokens else tokens


def format_sentences(corpus: Corpus, values: np.ndarray) -> list[str]:
    """`values` are strings, or class numbers."""
    if values.dtype == object:
        return list(map(" ".join, corpus.by_sentence(values)))
    # Each number with the space or the line end after it, padded with NULs.
    count = int(values.max(initial=0)) + 1
    spelt = np.array([f"{number}{end}" for end in " \n" for number in range(count)], "S")
    rows = values.astype(np.int32)
    rows[corpus.offsets[1:] - 1] += count
    return spelt[rows].tobytes().translate(None, b"\0").decode().split("\n")[:-1]


@dataclass(frozen=True)
class TextBlock(Block):
    def parse(self, columns: Sequence[str]) -> Parsed:
        if absent := [name.upper() for name in columns if name not in ("form", "vector")]:
            raise InputError(
                f"{self.source} is plain text, but CoNLL with {', '.join(absent)} is needed here"
            )
        sentences = [split_tokens(line) for line in self.lines if line]
        corpus = Corpus.of(form=sentences)
        if "vector" in columns:  # As in CoNLL without an eleventh column.
            corpus = corpus.with_columns(vector=Column.of([MISSING] * corpus.tokens))
        return Parsed(corpus, np.flatnonzero([bool(line) for line in self.lines]), [])

    def render(self, corpus: Corpus, predicted: Mapping[str, np.ndarray]) -> bytes:
        """A line of values per sentence. Empty lines stay, so that the files align."""
        (values,) = predicted.values()
        sentences = iter(format_sentences(corpus, values))
        return join_lines(next(sentences) if line else "" for line in self.lines).encode()
