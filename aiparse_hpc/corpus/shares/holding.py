"""The blocks that a rank holds while the text is read, numbered by a vocabulary of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING
from aiparse_hpc.corpus.formats.splitting import Vocabulary
from aiparse_hpc.corpus.reading import Source
from aiparse_hpc.corpus.shares.jobs import Delivery, Place
from aiparse_hpc.corpus.shares.ranges import BadLine


@dataclass
class Outline:
    """What all ranks must know of a block.

    Lines are counted on from the `newlines` of the file's earlier blocks. A parsed block has none,
    since it knows the numbers of its lines.
    """

    place: Place
    problems: Sequence[str]
    skipped: Sequence[str] = ()
    bad_line: int = 0
    tokens: int = 0
    newlines: int = 0
    is_conll: bool = False
    # Whether the block may begin and end within a line.
    is_cut: bool = False
    # The line and the length of its first sentence and, if that is another, of its last.
    outer: list[tuple[int, int]] = field(default_factory=list)


@dataclass(frozen=True)
class HeldBlock:
    outline: Outline
    # Where its tokens begin in the rank's ids.
    at: int
    # Each sentence's first token within the block, and its line.
    starts: np.ndarray
    lines: np.ndarray


class Holding:
    """Each column's ids are one array, which the system lengthens and shortens without a copy."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.vocabularies = {name.rstrip("?"): Vocabulary() for name in columns}
        self.ids = {name: np.zeros(0, np.int32) for name in self.vocabularies}
        self.tokens = 0
        self.outlines: list[Outline] = []
        # Only blocks with tokens, in the order of the ids.
        self.blocks: list[HeldBlock] = []

    def add(self, delivery: Delivery) -> None:
        content, outline = delivery.content, Outline(delivery.place, delivery.problems)
        self.outlines.append(outline)
        if isinstance(content, BadLine):
            outline.bad_line = content.newlines + 1
        elif isinstance(content, bytes):
            self._add_text(content, outline)
        elif content is not None:
            self._add_sentences(content, outline)

    def in_order(self, name: str) -> Iterator[tuple[HeldBlock, np.ndarray]]:
        """The blocks in the order of the text, each with its ids in one column."""
        for block in sorted(self.blocks, key=lambda block: block.outline.place):
            yield block, self.ids[name][block.at :][: block.outline.tokens]

    def resize(self, tokens: int) -> None:
        """This may move the ids, so no view of them may be in use."""
        self.tokens = tokens
        for ids in self.ids.values():
            ids.resize(tokens, refcheck=False)

    def _add_text(self, text: bytes, outline: Outline) -> None:
        split = self.vocabularies["form"].split(text)
        outline.tokens, outline.newlines, outline.is_cut = len(split.ids), split.newlines, True
        if outline.tokens:
            others = (name for name in self.ids if name != "form")
            ids = {name: self.vocabularies[name].number([MISSING]) for name in others}
            self._keep(outline, ids | {"form": split.ids}, split.starts, split.lines + 1)

    def _add_sentences(self, source: Source, outline: Outline) -> None:
        corpus = source.corpus
        outline.tokens, outline.is_conll = corpus.tokens, source.is_conll
        outline.skipped = source.skipped
        if outline.tokens:
            ids = {
                name: vocabulary.number(corpus[name].values)[corpus[name].ids]
                for name, vocabulary in self.vocabularies.items()
            }
            self._keep(outline, ids, corpus.offsets[:-1], source.lines)

    def _keep(
        self, outline: Outline, ids: dict[str, np.ndarray], starts: np.ndarray, lines: np.ndarray
    ) -> None:
        at, lengths = self.tokens, np.diff(starts, append=outline.tokens)
        outline.outer = [(int(lines[s]), int(lengths[s])) for s in sorted({0, len(starts) - 1})]
        narrow = np.min_scalar_type(lines.max())
        self._store(HeldBlock(outline, at, starts.astype(np.int32), lines.astype(narrow)), ids)

    def _store(self, block: HeldBlock, ids: dict[str, np.ndarray]) -> None:
        self.blocks.append(block)
        self.resize(block.at + block.outline.tokens)
        for name, new in ids.items():
            self.ids[name][block.at :] = new
