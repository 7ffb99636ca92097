"""Settings of the `clusters` model."""

from typing import Self

from pydantic import Field, model_validator

from aiparse_hpc.models.induction.settings import RestartSettings


class ClusterSettings(RestartSettings):
    iterations: int = Field(10, ge=1)
    """The limit on sweeps over the vocabulary, or on regroupings."""
    regroup: float = Field(0, ge=0, le=1)
    """From the third iteration on, each splits this share of the classes, merges as many pairs, and
    is kept if the loss falls."""
    saturation: float = Field(3, ge=0)
    """Past about this count a word bigram's weight grows only logarithmically; 0 is never."""
    vote: bool = True
    """Combine the restarts by majority, instead of keeping the best."""
    spelling: float = Field(0.7, ge=0, le=1000)
    """The weight of the spelling model; 0 leaves the class bigrams alone."""
    batches: int = Field(0, ge=0, le=10_000)
    """Move the words in this many batches a sweep, which all ranks share; 0 is one word at a time,
    on one rank. For hundreds of classes, or large text."""
    max_tokens: int | None = Field(None, ge=1)
    """Count the bigrams of a longer text in an even sample of at most about so many tokens. A word
    outside the sample is placed by its spelling."""

    @model_validator(mode="after")
    def _check_batches(self) -> Self:
        if self.batches and (self.restarts > 1 or self.regroup):
            raise ValueError("`restarts` and `regroup` need clusters.batches=0")
        return self
