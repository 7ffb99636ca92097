"""Settings of the sequence-labelling parser."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from aiparse_hpc.interfaces.parsing import ParsingSettings, VectorTreebankSettings
from aiparse_hpc.models.dep2label.encodings.names import Encoding, canonical
from aiparse_hpc.neural.settings import Device, OptimiserSettings, Precision
from aiparse_hpc.settings import AnyCase, OneOrMore, Section


class NetworkSettings(Section):
    word_size: int = Field(96, ge=1, le=4096)
    """The length of a word's embedding."""
    lowercase: bool = True
    """Words share an embedding whatever their case. The characters still show it."""
    min_count: int = Field(2, ge=1)
    """A word with fewer training tokens counts as unknown."""
    char_size: int = Field(32, ge=1, le=4096)
    """The length of a character's embedding."""
    char_hidden: int = Field(64, ge=0, le=4096, multiple_of=2)
    """The units of the BiLSTM over a word's characters, both directions together; 0 for none."""
    tag_size: int = Field(32, ge=1, le=4096)
    """The length of the embedding of each other column."""
    layers: int = Field(3, ge=1, le=16)
    """The layers of the BiLSTM over the sentence."""
    hidden: int = Field(384, ge=2, le=8192, multiple_of=2)
    """The units of each layer, both directions together."""
    output_hidden: int = Field(256, ge=0, le=8192)
    """The units of a rectified layer before the output; 0 for none."""
    outputs: AnyCase[Literal["separate", "joint"]] = "separate"
    """One softmax for the link to the head and one for the relation, or one for both."""


class DropoutSettings(Section):
    words: float = Field(0.2, ge=0, lt=1)
    """The chance that a training token counts as an unknown word."""
    inputs: float = Field(0.25, ge=0, lt=1)
    """Dropout on the embeddings."""
    layers: float = Field(0.25, ge=0, lt=1)
    """Dropout between the layers."""
    recurrent: float = Field(0.2, ge=0, lt=1)
    """Dropout on the recurrent weights."""
    output: float = Field(0.25, ge=0, lt=1)
    """Dropout after the last layer."""


class Dep2LabelSettings(ParsingSettings):
    data: VectorTreebankSettings
    encoding: Annotated[Literal["auto"] | Encoding, BeforeValidator(canonical)] = "auto"
    """How a tree becomes labels; 1 to 4 name the paper's encodings. `auto` is `hexatags`. If
    over a tenth of the training trees have crossing arcs, it is `tag-relative` or, without tags,
    `relative`."""
    decoder: AnyCase[Literal["auto", "eisner", "mst", "repair"]] = "auto"
    """Search for the best projective tree (`eisner`) or the best of all (`mst`), or `repair` the
    best labels as the paper does. `auto` chooses a search by the training trees. `aiparse
    predict` may override it."""
    columns: OneOrMore[AnyCase[Literal["form", "lemma", "tag", "upos", "xpos", "feats"]]] = Field(
        ["form", "upos", "xpos", "feats"]
    )
    """The columns to embed, where the treebank fills them; `tag` is that of `data.tags`. The
    form always counts. Text to be parsed needs the same."""
    epochs: int = Field(30, ge=1)
    """Passes over the training sentences."""
    criterion: AnyCase[Literal["las", "uas"]] = "las"
    """The dev score by which the best epoch is kept."""
    batch: int | None = Field(None, ge=1, le=100_000)
    """Tokens per update, which the ranks share. By default 200 to 1,500, by the treebank's size."""
    device: Device = "cpu"
    """Where the network runs: `cpu`, `cuda` or `cuda:N`. `aiparse predict` uses the CPU unless
    it is given this key."""
    precision: Precision = "auto"
    """The type of the matrix products. `auto` is `bfloat16` on a CPU that has instructions for
    it. The optimiser and the stored weights are always float32."""
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    dropout: DropoutSettings = Field(default_factory=DropoutSettings)
    optimiser: OptimiserSettings = Field(default_factory=OptimiserSettings)
