"""A text that the ranks read as they read shares, but keep in temporary files and not in memory.

It suits work that passes over the sentences in any order. The blocks stay where they were read, and
only the tokens that finish another block's sentence are sent to other ranks.
"""

import contextlib
import pickle
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.reading import Reading
from aiparse_hpc.corpus.shares.assembly import merge
from aiparse_hpc.corpus.shares.holding import HeldBlock, Holding
from aiparse_hpc.corpus.shares.jobs import Place
from aiparse_hpc.corpus.shares.reading import read_into
from aiparse_hpc.corpus.shares.stitching import Stitching
from aiparse_hpc.errors import AiparseError
from aiparse_hpc.parallel.world import World

# A smaller text needs no file.
_MEMORY_BYTES = 1 << 24


class _Spool(Holding):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(["form"])
        self._file = file
        self._positions: dict[Place, int] = {}

    def _store(self, block: HeldBlock, ids: dict[str, np.ndarray]) -> None:
        try:
            self._positions[block.outline.place] = self._file.tell()
            pickle.dump((block, ids), self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise AiparseError(
                f"cannot keep the text in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room for five bytes a token"
            ) from None
        self.tokens += block.outline.tokens

    def in_order(self, name: str) -> Iterator[tuple[HeldBlock, np.ndarray]]:
        for _, position in sorted(self._positions.items()):
            self._file.seek(position)
            block, ids = pickle.load(self._file)
            yield block, ids[name]


@dataclass(frozen=True)
class SpooledText:
    """`words` are those of all ranks, in NFC and in order of first appearance."""

    words: list[str]
    _spool: _Spool
    _stitching: Stitching
    # The number in `words` of each word of the spool's own vocabulary.
    _numbers: np.ndarray
    # The tokens that finish a block's last sentence.
    _endings: dict[Place, list[np.ndarray]]

    def runs(self, tokens: int) -> Iterator[Corpus]:
        """This rank's sentences, about so many tokens at a time."""
        ids, starts, size = [], [], 0
        for block, own in self._spool.in_order("form"):
            if len(begun := self._stitching.sentences(block).starts):
                parts = [self._numbers.take(own[begun[0] :]), *self._endings[block.outline.place]]
                ids += parts
                starts.append(begun - begun[0] + size)
                size += sum(map(len, parts))
            if size >= tokens:
                yield self._corpus(ids, starts, size)
                ids, starts, size = [], [], 0
        if size:
            yield self._corpus(ids, starts, size)

    def _corpus(self, ids: list[np.ndarray], starts: list[np.ndarray], size: int) -> Corpus:
        forms = Column(self.words, np.concatenate(ids))
        return Corpus(np.concatenate([*starts, [size]]), {"form": forms})


@contextlib.contextmanager
def spooled(world: World, files: Sequence[Path], reading: Reading) -> Iterator[SpooledText]:
    """Every rank enters this, and any fault of the text is raised on all."""
    with tempfile.SpooledTemporaryFile(_MEMORY_BYTES) as file:
        spool = _Spool(file)
        stitching = read_into(world, spool, files, reading, ["form"])
        if world.size == 1:
            words = spool.vocabularies.pop("form").words
            merged = Column(words, np.arange(len(words), dtype=np.int32))
        else:
            merged = merge(world, spool, "form", stitching)
        if not unicodedata.is_normalized("NFC", "\n".join(merged.values)):
            merged = merged.mapped(lambda word: unicodedata.normalize("NFC", word))
        endings = _endings(world, spool, stitching, merged.ids)
        yield SpooledText(merged.values, spool, stitching, merged.ids, endings)


def _endings(
    world: World, spool: _Spool, stitching: Stitching, numbers: np.ndarray
) -> dict[Place, list[np.ndarray]]:
    """For each block in which a sentence begins, the tokens after it until the next begins."""
    heads = []
    for block, ids in spool.in_order("form"):
        starts = stitching.sentences(block).starts
        head = ids[: starts[0]] if len(starts) else ids
        heads.append((block.outline.place, len(starts) > 0, numbers.take(head)))
    endings: dict[Place, list[np.ndarray]] = {}
    following: list[np.ndarray] = []
    for place, has_start, head in sorted(chain(*world.gather_everywhere(heads)), reverse=True):
        if has_start:
            endings[place], following = following, []
        following = [head, *following]
    return endings
