"""Settings of the biaffine parser."""

from typing import Literal

from pydantic import Field

from aiparse_hpc.neural.settings import NetworkSettings, NeuralParserSettings
from aiparse_hpc.settings import AnyCase


class BiaffineNetwork(NetworkSettings):
    arc_size: int = Field(256, ge=1, le=4096)
    """The length of a word's vector as a head, and as a dependent, from which arcs are scored."""
    relation_size: int = Field(128, ge=1, le=4096)
    """The same for relations."""
    distances: bool = True
    """Each word also scores its head's side and distance."""
    draft_size: int = Field(0, ge=0, le=4096)
    """The length of the vectors of a first parse, which shows each word its likely head, dependents
    and siblings; 0 for none."""
    valency: float = Field(0.5, ge=0)
    """The weight of a side task: to tell the relations to and from a word by its own vector."""


class BiaffineSettings(NeuralParserSettings):
    decoder: AnyCase[Literal["auto", "eisner", "mst"]] = "auto"
    """Search for the best projective tree (`eisner`) or the best of all (`mst`). `auto` chooses by
    the training trees. `aiparse predict` may override it."""
    network: BiaffineNetwork = Field(default_factory=BiaffineNetwork)
