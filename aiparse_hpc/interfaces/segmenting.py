"""What stands in front of a pipeline that reads raw text. A recipe names it, as any other part."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from aiparse_hpc.corpus.formats.raw import Passage, Segmentation, SegmentedBlock
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.part import Part
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.settings import AnyCase, Section


class SegmenterSettings(Section):
    # The settings that `predict` may override.
    prediction_keys: ClassVar[tuple[str, ...]] = ("segmenter.input", "segmenter.ranges")

    epochs: int = Field(10, ge=1)
    """The segmenter's passes over the training text."""
    input: AnyCase[Literal["text", "sentences", "tokens"]] = "text"
    """What plain text is to `predict`: running `text`, untokenised `sentences` with one on each
    line, or lines of `tokens` between spaces."""
    ranges: bool = False
    """`predict` adds each token's character offsets to MISC, as `TokenRange=start:end`."""


class Segmenter(ABC):
    """Finds the sentences, tokens and words of raw text."""

    settings: SegmenterSettings

    @abstractmethod
    def passages(self, chunks: Iterable[str], source: str = "") -> Iterator[Passage]:
        """One text in short passages of whole sentences, the same however it comes in chunks."""

    @abstractmethod
    def __call__(self, passages: Sequence[Passage], longest: int | None = None) -> Segmentation:
        """No sentence has more than `longest` words, and no passage affects another."""

    def block(self, found: Segmentation, numbers: np.ndarray) -> SegmentedBlock:
        """`numbers` are the ids of the sentences found."""
        return SegmentedBlock(found, numbers, self.settings.ranges, self.settings.input == "tokens")


class SegmentingPart(Part[SegmenterSettings]):
    @abstractmethod
    def segmenter(self, model: Arrays) -> Segmenter: ...

    def annotator(self, model: Arrays) -> Annotator:
        raise TypeError("a segmenter makes a corpus, and does not annotate one")
