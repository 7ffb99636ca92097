"""Settings of the sequence-labelling parser."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from aiparse_hpc.models.dep2label.encodings.names import Encoding, canonical
from aiparse_hpc.neural.settings import NetworkSettings, NeuralParserSettings
from aiparse_hpc.settings import AnyCase


class LabellingNetwork(NetworkSettings):
    output_hidden: int = Field(256, ge=0, le=8192)
    """The units of a rectified layer before the output; 0 for none."""
    outputs: AnyCase[Literal["separate", "joint"]] = "separate"
    """One softmax for the link to the head and one for the relation, or one for both."""


class Dep2LabelSettings(NeuralParserSettings):
    encoding: Annotated[Literal["auto"] | Encoding, BeforeValidator(canonical)] = "auto"
    """How a tree becomes labels; 1 to 4 name the paper's encodings. `auto` is `hexatags`. If
    over a tenth of the training trees have crossing arcs, or some lack heads, it is `tag-relative`
    or, without tags, `relative`."""
    decoder: AnyCase[Literal["auto", "eisner", "mst", "repair"]] = "auto"
    """Search for the best projective tree (`eisner`) or the best of all (`mst`), or `repair` the
    best labels as the paper does. `auto` chooses a search by the training trees. `aiparse
    predict` may override it."""
    network: LabellingNetwork = Field(default_factory=LabellingNetwork)
