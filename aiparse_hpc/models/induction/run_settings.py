"""The run settings of the tag inducers. Any of them can start from any other."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from aiparse_hpc.interfaces.settings import DataSettings, Paths, RunSettings
from aiparse_hpc.models.induction.clusters.settings import ClusterSettings
from aiparse_hpc.models.induction.settings import (
    CrfSettings,
    FeatureHmmSettings,
    HmmSettings,
    InducingEncoder,
    PypSettings,
)
from aiparse_hpc.settings import AnyCase, Section, split_commas

InducerName = Literal["hmm", "latent-crf", "feature-hmm", "pyp-hmm", "clusters"]
# The section that holds each model's settings.
SECTIONS = {
    "hmm": "hmm",
    "latent-crf": "crf",
    "feature-hmm": "feature_hmm",
    "pyp-hmm": "pyp",
    "clusters": "clusters",
}
ONE_CLASS_PER_WORD = ("clusters", "pyp-hmm")
_FROM_CLUSTERS = ("latent-crf", "feature-hmm", "pyp-hmm")
# The sampler keeps a count for every class trigram.
_MOST_PYP_CLASSES = 255
# A token's class is held in 16 bits.
_MOST_CLASSES = 32_767


def _stage_names(value: Any) -> Any:
    return [] if str(value).lower() == "random" else split_commas(value)


class InductionData(DataSettings):
    gold: Paths | None = None
    """Gold tags laid out like the text, such as a `.pos` file. They are used for scores only."""
    tags: AnyCase[Literal["upos", "xpos"]] | None = None
    """For CoNLL input: the column that is scored against, and that `predict` fills (else XPOS)."""
    test: Paths | None = None
    """A tagged file that scores each stage, however large the training text: CoNLL with
    `data.tags`, or plain text with `data.test_gold`. The scores' names begin with `test_`."""
    test_gold: Paths | None = None
    """The gold tags of a plain `data.test`, laid out like it."""
    focus: Paths | None = None
    """The text that matters, where `data.train` adds text of other kinds. Its capitals steer
    `truecase`, and a start of `clusters` is trained on it alone."""
    vectors: Paths | None = None
    """Word vectors for Gaussian classes, type or token based. By default those of an 11th CoNLL
    column; without one, they are computed from the text."""


class VectorSettings(Section):
    dimensions: int | None = Field(None, ge=1, le=4096)
    """The length of computed vectors, or the length that given ones must have."""


class InductionRun(RunSettings):
    data: InductionData
    classes: int = Field(45, ge=1, le=_MOST_CLASSES)
    """The number of classes to induce."""
    start: Annotated[list[AnyCase[InducerName]], BeforeValidator(_stage_names)] | None = None
    """The models to train first, each starting the next, or `random`. By default `hmm` and
    `clusters` start at random, and the others from `clusters`; but `latent-crf` starts from `hmm`
    if the run sets any `hmm` key."""
    truecase: bool | None = None
    """Lower the capitals that only mark a sentence's start, or emphasis. On except for `hmm`."""
    paths: bool = False
    """For `clusters` and `pyp-hmm`: also write `paths.tsv`, with each word's Brown bit string."""
    min_count: int = Field(1, ge=1)
    """Pool the words that occur less often than this by their shapes and endings."""
    max_words: int | None = Field(None, ge=1)
    """Raise `min_count` until at most so many words are left, besides the pools."""
    hmm: HmmSettings = Field(default_factory=HmmSettings)
    crf: CrfSettings = Field(default_factory=CrfSettings)
    feature_hmm: FeatureHmmSettings = Field(default_factory=FeatureHmmSettings)
    pyp: PypSettings = Field(default_factory=PypSettings)
    clusters: ClusterSettings = Field(default_factory=ClusterSettings)
    vectors: VectorSettings = Field(default_factory=VectorSettings)
    encoder: InducingEncoder = Field(default_factory=InducingEncoder)

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        """Stored settings name these, so that a later default cannot change them."""
        model = str(given.get("model")).lower()
        start = ["clusters"] * (model in _FROM_CLUSTERS)
        if model == "latent-crf" and "hmm" in given:
            start = ["hmm"]
        elif model == "latent-crf" and "start" not in given:
            # Clusters are a good start, from which more iterations only lead away.
            given = given | {"crf": {"iterations": 5, **given.get("crf", {})}}
        return {"start": start, "truecase": model != "hmm", **given}

    @property
    def chain(self) -> list[str]:
        """The stages in order. Naming a start as the model ends the run there."""
        start: list[str] = list(self.start or [])
        return start if start[-1:] == [self.model] else [*start, self.model]

    def is_gaussian(self, stage: str) -> bool:
        kinds = {"hmm": self.hmm.emissions, "latent-crf": self.crf.reconstruction}
        return kinds.get(stage) == "gaussian"

    @property
    def needs_vectors(self) -> bool:
        return any(map(self.is_gaussian, self.chain))

    @model_validator(mode="after")
    def _check_chain(self) -> Self:
        if len(set(self.chain)) < len(self.chain):
            raise ValueError(f"start: a model can be trained once in a run, not {self.chain}")
        if "pyp-hmm" in self.chain and self.classes > _MOST_PYP_CLASSES:
            raise ValueError(f"classes: pyp-hmm takes at most {_MOST_PYP_CLASSES}")
        if self.paths and self.model not in ONE_CLASS_PER_WORD:
            raise ValueError("paths: only `clusters` and `pyp-hmm` give each word one class")
        if "hmm" in self.chain and self.hmm.batch_tokens and self.hmm.emissions != "categorical":
            raise ValueError("hmm.batch_tokens is for hmm.emissions=categorical")
        if (
            "latent-crf" in self.chain
            and self.crf.batch_tokens
            and self.crf.reconstruction != "class"
        ):
            raise ValueError("crf.batch_tokens is for crf.reconstruction=class")
        if self.encoder.name and (self.model != "latent-crf" or len(self.chain) < 2):
            raise ValueError(
                "encoder.name is for model=latent-crf, with a start that is not random"
            )
        if self.encoder.name and (self.min_count > 1 or self.max_words or self.needs_vectors):
            raise ValueError(
                "an encoder reads each word, so it takes no pools and no other vectors"
            )
        if self.data.vectors and not self.needs_vectors:
            raise ValueError(
                "data.vectors would go unused: set hmm.emissions or crf.reconstruction to gaussian"
            )
        if self.data.test and not (self.data.tags or self.data.test_gold):
            raise ValueError("data.test needs data.tags if it is CoNLL, or else data.test_gold")
        if self.data.test_gold and not self.data.test:
            raise ValueError("data.test_gold has the tags of data.test, which is not set")
        return self
