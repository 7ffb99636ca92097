"""Settings of the `clusters` model."""

from pydantic import Field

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
