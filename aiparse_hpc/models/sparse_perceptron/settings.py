"""Settings of the sparse perceptron parser."""

from typing import Literal, Self

from pydantic import Field, model_validator

from aiparse_hpc.recipes.parsing import LabelledSettings
from aiparse_hpc.settings import AnyCase, OneOrMore, Section


class FilterSettings(Section):
    epochs: int = Field(2, ge=1)
    """Passes of the small first-order model that proposes each word's possible heads."""
    folds: int = Field(2, ge=2, le=10)
    """The training sentences are filtered in so many parts, each by a model of the others."""
    candidates: int = Field(8, ge=1, le=32)
    """The most heads that a word keeps."""
    gap: float = Field(2.0, ge=0, le=1000)
    """A head is kept only if its score is within so many of the filter's margins of the best."""


class SparsePerceptronSettings(LabelledSettings):
    epochs: int = Field(4, ge=1)
    """Passes over the training sentences."""
    order: int = Field(1, ge=1, le=2)
    """1 scores arcs; 2 adds siblings, grandparents and labels."""
    features: OneOrMore[AnyCase[Literal["standard", "base", "dist", "surround", "between"]]] = (
        Field(["standard"], min_length=1)
    )
    """`standard`, or the original's: `base`, or a list of its options `dist`, `surround` and
    `between`. Those score all arcs without a filter, and weight only the features of gold arcs."""
    columns: OneOrMore[AnyCase[Literal["form", "lemma", "upos", "xpos", "feats"]]] = Field(
        ["form", "lemma", "upos", "xpos", "feats"]
    )
    """The columns to use, where the treebank fills them. Text to be parsed needs the same."""
    decoder: AnyCase[Literal["auto", "eisner", "mst"]] = "auto"
    """`eisner` gives projective trees, `mst` any. `auto` is `mst` if over a tenth of the training
    trees have crossing arcs. `aiparse predict` may override it."""
    objective: AnyCase[Literal["tree", "head"]] = "tree"
    """Learn from the best whole tree, or from each word's best `head` alone."""
    margin: float | None = Field(None, ge=0, le=100_000)
    """The lead that a gold arc should have. By default 90, or 300 with `order: 2`."""
    damping: float = Field(0.1, ge=0, le=100)
    """How fast an often updated weight's step shrinks (AdaGrad). 0 is the plain perceptron."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """The share of the templates that each batch leaves out."""
    averaging: AnyCase[Literal["recent", "even", "none"]] = "recent"
    """The model is the average weights of all steps, `recent` ones counting more, or the last."""
    prune: float = Field(1.0, ge=0)
    """Weights no larger than this are dropped from the model. One update is at most 1."""
    batch: int | None = Field(None, ge=1)
    """Sentences per update, which the ranks share. By default 4 to 64, by the treebank's size."""
    bits: int | None = Field(None, ge=10, le=28)
    """The table holds 2**bits weights. By default it follows the treebank's size."""
    spare_bits: int = Field(0, ge=0, le=3)
    """Added to the default `bits`. Fewer features then share a weight, in a larger model."""
    filter: FilterSettings = Field(default_factory=FilterSettings)

    @property
    def is_original(self) -> bool:
        return "standard" not in self.features

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if not self.is_original and set(self.features) != {"standard"}:
            raise ValueError("features: `standard` does not combine with the original's features")
        if self.order == 2 and (self.is_original or self.objective == "head"):
            raise ValueError("order 2 needs `features: standard` and `objective: tree`")
        return self
