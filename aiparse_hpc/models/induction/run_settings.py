"""The run settings of the tag inducers. Any of them can start from any other."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from aiparse_hpc.interfaces.settings import DataSettings, Paths, RunSettings
from aiparse_hpc.models.induction.settings import (
    ClusterSettings,
    CrfSettings,
    FeatureHmmSettings,
    HmmSettings,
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
_FROM_CLUSTERS = ("latent-crf", "feature-hmm", "pyp-hmm")
# The sampler keeps a count for every class trigram.
_MOST_PYP_CLASSES = 255


def _stage_names(value: Any) -> Any:
    return [] if str(value).lower() == "random" else split_commas(value)


class InductionData(DataSettings):
    gold: Paths | None = None
    """Gold tags laid out like the text, such as a `.pos` file. They are used for scores only."""
    tags: AnyCase[Literal["upos", "xpos"]] | None = None
    """For CoNLL input: the column that is scored against, and that `predict` fills (else XPOS)."""
    vectors: Paths | None = None
    """Word vectors for Gaussian classes, type or token based. By default those of an 11th CoNLL
    column; without one, they are computed from the text."""


class VectorSettings(Section):
    dimensions: int | None = Field(None, ge=1, le=4096)
    """The length of computed vectors, or the length that given ones must have."""


class InductionRun(RunSettings):
    data: InductionData
    classes: int = Field(45, ge=1, le=1024)
    """The number of classes to induce."""
    start: Annotated[list[AnyCase[InducerName]], BeforeValidator(_stage_names)] | None = None
    """The models to train first, each starting the next, or `random`. By default `hmm` and
    `clusters` start at random, and the others from `clusters`; but `latent-crf` starts from `hmm`
    if the run sets any `hmm` key."""
    truecase: bool | None = None
    """Lower the capitals that only mark a sentence's start, or emphasis. On except for `hmm`."""
    hmm: HmmSettings = Field(default_factory=HmmSettings)
    crf: CrfSettings = Field(default_factory=CrfSettings)
    feature_hmm: FeatureHmmSettings = Field(default_factory=FeatureHmmSettings)
    pyp: PypSettings = Field(default_factory=PypSettings)
    clusters: ClusterSettings = Field(default_factory=ClusterSettings)
    vectors: VectorSettings = Field(default_factory=VectorSettings)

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

    @model_validator(mode="after")
    def _check_chain(self) -> Self:
        if len(set(self.chain)) < len(self.chain):
            raise ValueError(f"start: a model can be trained once in a run, not {self.chain}")
        if "pyp-hmm" in self.chain and self.classes > _MOST_PYP_CLASSES:
            raise ValueError(f"classes: pyp-hmm takes at most {_MOST_PYP_CLASSES}")
        if self.data.vectors and not any(map(self.is_gaussian, self.chain)):
            raise ValueError(
                "data.vectors would go unused: set hmm.emissions or crf.reconstruction to gaussian"
            )
        return self
