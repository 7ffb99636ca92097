"""Placing each block in the whole text, from the outlines of all blocks."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import LONGEST_UNCUT, PIECE_WORDS
from aiparse_hpc.corpus.formats.lines import not_text
from aiparse_hpc.corpus.shares.holding import HeldBlock, Outline
from aiparse_hpc.corpus.shares.jobs import Place
from aiparse_hpc.corpus.shares.origins import origins_of


class Sentences(NamedTuple):
    """The sentences that begin in a block, with overlong lines in pieces."""

    starts: np.ndarray  # Each one's first token within the block.
    origins: np.ndarray  # Rows of `origins.ORIGIN`, with sentences counted within the block.


class _Context(NamedTuple):
    """What stands before a block in its file."""

    newlines: int
    last_sentence_line: int
    # The tokens of its first line that earlier blocks hold.
    carried: int


class Stitching:
    def __init__(self, outlines: list[Outline], names: list[str], encoding: str) -> None:
        self.tokens = 0
        self.first_tokens: dict[Place, int] = {}
        self.problems: list[str] = []
        self.skipped: list[str] = []
        # The last file with sentences, by whether it has more columns than the words.
        self.kinds: dict[bool, str] = {}
        self._contexts: dict[Place, _Context] = {}
        # The whole length of each line that a block may have cut, by file and line.
        self._lengths: Counter[tuple[int, int]] = Counter()
        in_order = sorted(outlines, key=lambda outline: outline.place)
        for file, own in groupby(in_order, lambda outline: outline.place.file):
            self._add_file(list(own), names[file], encoding)

    def _add_file(self, outlines: list[Outline], name: str, encoding: str) -> None:
        newlines = last_line = 0
        for outline in outlines:
            if outline.bad_line:
                self.problems.append(not_text(f"{name}:{newlines + outline.bad_line}", encoding))
                return  # Other ranks have read on, but only a file's first such fault counts.
            self.problems += outline.problems
            self.skipped += outline.skipped
            if outline.tokens:
                place, outer = outline.place, [(newlines + n, size) for n, size in outline.outer]
                carried = self._lengths[place.file, outer[0][0]]
                self._contexts[place] = _Context(newlines, last_line, carried)
                self.first_tokens[place], self.kinds[outline.is_conll] = self.tokens, name
                if outline.is_cut:
                    self._lengths.update({(place.file, line): size for line, size in outer})
                self.tokens, last_line = self.tokens + outline.tokens, outer[-1][0]
            newlines += outline.newlines

    def sentences(self, block: HeldBlock) -> Sentences:
        outline = block.outline
        file, context = outline.place.file, self._contexts[outline.place]
        lines = block.lines.astype(np.int64) + context.newlines
        starts = block.starts.astype(np.int64)
        lengths = np.diff(starts, append=outline.tokens)
        if outline.is_cut:
            starts[0] -= context.carried
            lengths[[0, -1]] = self._lengths[file, lines[0]], self._lengths[file, lines[-1]]
        pieces = _piece_starts(starts, lengths, outline.tokens)
        # The line, within the block, that each piece is a part of.
        own = np.searchsorted(starts, pieces, "right") - 1
        gaps = np.diff(lines, prepend=context.last_sentence_line)
        breaks = np.ones_like(gaps) if outline.is_conll else np.maximum(gaps, 1)
        breaks = np.where(pieces == starts[own], breaks[own], 0)
        origins = origins_of(np.full(len(own), file), lines[own], breaks)
        return Sentences(pieces.astype(np.int32), origins)


def _piece_starts(starts: np.ndarray, lengths: np.ndarray, tokens: int) -> np.ndarray:
    """Where `Corpus.in_pieces` begins a sentence among `tokens`, whose lines may reach beyond."""
    is_long = lengths > LONGEST_UNCUT
    cuts = [
        np.arange(max(start, start % PIECE_WORDS), min(start + length, tokens), PIECE_WORDS)
        for start, length in zip(starts[is_long], lengths[is_long], strict=True)
    ]
    inside = starts[starts >= 0]
    return np.union1d(inside, np.concatenate(cuts)) if cuts else inside
