"""What stands in front of a pipeline that reads raw text. A recipe names it, as any other part."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from pydantic import Field

from aiparse_hpc.corpus.corpus import Corpus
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
    def __call__(self, text: str) -> Corpus: ...


class SegmentingPart(Part[SegmenterSettings]):
    @abstractmethod
    def segmenter(self, model: Arrays) -> Segmenter: ...

    def annotator(self, model: Arrays) -> Annotator:
        raise TypeError("a segmenter makes a corpus, and does not annotate one")
