"""The settings of the constituency parser."""

from typing import Literal

from pydantic import Field

from aiparse_hpc.settings import AnyCase, Section


class GrammarSettings(Section):
    language: AnyCase[Literal["english", "chinese", "other"]] | None = None
    """Whose head rules to use. By default the tags decide; `other` guesses rules from the trees."""
    rare: int = Field(2, ge=0)
    """Words seen at most so often train the classes of unknown words, and count as unknown."""
    keep: float = Field(0.5, gt=0, le=1)
    """The share of contexts that pruning keeps."""
    damping: float = Field(0.6, ge=0, le=1)
    """The power to which a context's counts are raised for the level below; 1 is plain counting."""
    iterations: int = Field(10, ge=1)
    """EM iterations that tune the back-off weights on `data.dev`."""


class GuideSettings(Section):
    epochs: int = Field(4, ge=1)
    """Passes over the training trees, for the tagger and again for the span classifier."""
    weight: float = Field(1.0, ge=0, le=10)
    """How much the guide counts in choosing a tree. At 0 it only prunes the search."""


class SearchSettings(Section):
    beam: float | None = Field(None, ge=1e-5, lt=1)
    """Drop what is less probable than this. By default 0.001, or 0.0001 for probabilities."""
    nbest: int | None = Field(None, ge=1, le=10_000)
    """Write so many of the most probable trees of each sentence, with log probabilities."""
    tags: AnyCase[Literal["predicted", "given"]] = "predicted"
    """`given` takes the tags from the input: `word/TAG` in text, or those of CoNLL or brackets."""
    longest: int = Field(200, ge=2, le=400)
    """A sentence of more tokens is parsed in pieces."""
    write: AnyCase[Literal["trees", "probabilities"]] | None = None
    """What `predict` writes. By default trees, or with `mode: lm` sentence probabilities."""
    mixture: float = Field(2 / 3, gt=0, lt=1)
    """The grammar's share in the language model's mixture with the trigram."""
