"""Settings that any neural model can include in its own."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from aiparse_hpc.interfaces.settings import RunSettings
from aiparse_hpc.neural.encoders.origin import EncoderChoice
from aiparse_hpc.recipes.parsing import ParsingSettings, VectorTreebankSettings
from aiparse_hpc.settings import AnyCase, OneOrMore, Section

Device = AnyCase[Annotated[str, Field(pattern="^(cpu|cuda(:[0-9]+)?)$")]]
Precision = AnyCase[Literal["auto", "float32", "bfloat16"]]

# The defaults that differ with a pretrained encoder. docs/encoders.md lists them.
_FINE_TUNING: dict[str, Any] = {
    "epochs": None,
    "optimiser": {"rate": 0.0015, "schedule": "linear", "l2": 0.01, "clip": 1, "averaging": 0},
    "dropout": {"output": 0.1},
    "checkpoint": {"every": 600},
}


class EncoderSettings(EncoderChoice):
    kept: float = Field(1, gt=0, le=1)
    """The share of its layers that is used, from the bottom. The others are dropped."""
    frozen: float = Field(0, ge=0, le=1)
    """The share of the layers kept, from the bottom, that is not trained."""
    rate: float = Field(0.0001, gt=0)
    """Its own learning rate, which follows the optimiser's schedule."""
    layer_decay: float = Field(1, gt=0, le=1)
    """The top layer has that rate, and each layer below it this share of the next one's."""
    pooling: AnyCase[Literal["ends", "first"]] = "ends"
    """A word's vector is the mean of its first and last pieces' (`ends`), or its first piece's."""
    least_epochs: int = Field(6, ge=1, le=30)
    """Unless `epochs` is set, those for 200,000 tokens or more. On fewer they grow with the square
    root of the ratio, up to 30."""
    updates: int | None = Field(None, ge=1)
    """Unless `batch` is set, an epoch has about this many updates, of 200 to 8,000 tokens each."""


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
    spread: float = Field(1, gt=0, le=10)
    """Multiplies the layers' initial input weights. With 3, words alone get through the layers from
    the start, and a small treebank is learnt sooner."""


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
    encoder: float = Field(0.1, ge=0, lt=1)
    """Dropout inside a pretrained encoder, for which only this, `masking` and `output` count."""
    masking: float = Field(0.08, ge=0, lt=1)
    """The chance that a pretrained encoder reads a training word as its mask, if it has one."""


class OptimiserSettings(Section):
    type: AnyCase[Literal["adam", "sgd"]] = "adam"
    """`adam` is AdamW on the mean loss of a token; `sgd` follows the mean loss of a sentence."""
    rate: float = Field(0.003, gt=0)
    """The learning rate."""
    schedule: AnyCase[Literal["inverse", "linear"]] = "inverse"
    """`inverse` divides the rate by 1 + decay * epochs done. `linear` lets it fall to zero over
    the run, whose `epochs` can then not be raised."""
    decay: float = Field(0.02, ge=0)
    """How fast the `inverse` schedule falls."""
    warmup: int = Field(100, ge=0)
    """The steps over which the rate rises from zero; under `linear`, at most 8% of the run."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """The momentum, or Adam's first beta."""
    l2: float = Field(0.05, ge=0)
    """The weight decay."""
    clip: float = Field(5.0, ge=0)
    """The largest norm of a gradient; 0 for no limit."""
    averaging: float = Field(0.15, ge=0, le=1)
    """The model averages the weights over about this share of the latest steps."""


class NeuralSettings(RunSettings):
    epochs: int | None = Field(30, ge=1)
    """Passes over the training sentences. With a pretrained encoder, the default follows from
    `encoder.least_epochs`."""
    batch: int | None = Field(None, ge=1, le=100_000)
    """Tokens per update, which the ranks share. By default 200 to 1,500, by the treebank's size,
    and at most 800 with a pretrained encoder."""
    device: Device = "cpu"
    """Where the network runs: `cpu`, `cuda` or `cuda:N`. With `cuda`, a node's ranks take its GPUs
    in turn. `aiparse predict` uses the CPU unless it is given this key."""
    precision: Precision = "auto"
    """The type of the matrix products. `auto` is `bfloat16` on a device that has instructions for
    it, and for a pretrained encoder's predictions 8-bit integers on a CPU that has those. The
    optimiser and the stored weights are always float32."""
    encoder: EncoderSettings = Field(default_factory=EncoderSettings)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    dropout: DropoutSettings = Field(default_factory=DropoutSettings)
    optimiser: OptimiserSettings = Field(default_factory=OptimiserSettings)

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_fine_tuning(cls, given: Any) -> Any:
        return _over(given, _FINE_TUNING) if _names_encoder(given) else given


class NeuralParserSettings(NeuralSettings, ParsingSettings):
    data: VectorTreebankSettings
    tags: AnyCase[Literal["gold", "predicted", "joint"]] = "gold"  # type: ignore[assignment]
    """`gold` reads the input's tags, and `predicted` trains a tagger in front. `joint` reads the
    words alone, and learns lemmas, UPOS, XPOS and FEATS together with the trees. With a pretrained
    encoder, `joint` is the default, `predicted` means the same, and `gold` learns no tags."""
    columns: OneOrMore[AnyCase[Literal["form", "lemma", "tag", "upos", "xpos", "feats"]]] = Field(
        ["form", "upos", "xpos", "feats"]
    )
    """The columns that the BiLSTM embeds, where the treebank fills them; `tag` is that of
    `data.tags`. The form always counts. Text to be parsed needs the same."""
    criterion: AnyCase[Literal["las", "uas"]] = "las"
    """The dev score by which the best epoch is kept."""

    @model_validator(mode="before")
    @classmethod
    def _encoders_tag_for_themselves(cls, given: Any) -> Any:
        if _names_encoder(given) and str(given.get("tags", "predicted")).lower() == "predicted":
            return given | {"tags": "joint"}
        return given


def _names_encoder(given: Any) -> bool:
    encoder = given.get("encoder") if isinstance(given, Mapping) else None
    return isinstance(encoder, Mapping) and bool(encoder.get("name"))


def _over(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    sections = (key for key, value in defaults.items() if isinstance(value, Mapping))
    return {**defaults, **given} | {
        key: _over(given.get(key, {}), defaults[key]) for key in sections
    }
