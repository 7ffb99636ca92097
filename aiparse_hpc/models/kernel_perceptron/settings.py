"""The kernel perceptron's settings."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from aiparse_hpc.models.kernel_perceptron.arcs.pattern import check_pattern
from aiparse_hpc.neural.encoders.origin import EncoderChoice
from aiparse_hpc.recipes.parsing import LabelledSettings, VectorTreebankSettings
from aiparse_hpc.settings import AnyCase, OneOrMore, Section

ORDERS = {"linear": 1, "quadratic": 2, "cubic": 3}
# For text that lacks a column which the model reads.
REMEDY = "train a model whose vectors.tags leaves that column out"


class KernelSettings(Section):
    type: AnyCase[Literal["linear", "polynomial", "rbf", "gaussian"]] = "polynomial"
    """`rbf` and `gaussian` are one kernel. `linear` is none: the model trains in the primal."""
    degree: int = Field(default=4, ge=1, le=12)
    """The polynomial kernel is `(x.z + bias) ** degree`."""
    bias: float = 1.0
    """See `kernel.degree`."""
    gamma: float = Field(default=0.025, gt=0)
    """The RBF kernel is `exp(-gamma * |x - z| ** 2)`. The original calls it lambda."""


class BudgetSettings(Section):
    type: AnyCase[Literal["none", "random", "least-useful"]] = "none"
    """Which hypothesis vectors go when there are too many. With `least-useful` the newest,
    which count least in the average, and their weight is passed on to the others."""
    size: int = Field(default=50_000, ge=2, lt=2**31)
    """The most hypothesis vectors that a model with a budget holds."""


class WordVectorSettings(Section):
    dimensions: int | None = Field(default=None, ge=1, le=4096)
    """Given vectors must have this length. Computed ones get it; by default 64, or 128 from an
    encoder."""
    normalise: bool = True
    """Scale each word vector to length 1."""
    tags: OneOrMore[AnyCase[Literal["upos", "xpos", "feats"]]] = Field(
        default=["upos", "xpos", "feats"]
    )
    """Columns appended to each word vector, one entry per tag, if the treebank fills them."""


class FrozenEncoderSettings(EncoderChoice):
    kept: float = Field(default=0.6, gt=0, le=1)
    """The share of its layers that is used, from the bottom. The top one gives the vectors."""


class ScaleSettings(Section):
    context: float = Field(default=0.55, gt=0, le=100)
    """Multiplies the vectors of neighbouring words, such as `p-1v`. The original has 1."""
    length: float = Field(default=0.5, gt=0, le=100)
    """Multiplies the entries of `tl`. The original has 1."""
    tags: float = Field(default=1.0, gt=0, le=100)
    """The value of a tag's entry. A morphological feature's is half of it."""


class LearningSettings(Section):
    pattern: Annotated[str, AfterValidator(check_pattern)] = (
        "p-2v_p-1v_p0v_p1v_p2v_c-2v_c-1v_c0v_c1v_c2v_between_tl_dir_root"
    )
    """The parts of an arc's vector, joined by underscores."""
    transform: AnyCase[Literal["linear", "quadratic", "cubic"]] = "linear"
    """Replace the arc's vector by its monomials up to this order."""
    kernel: KernelSettings = Field(default_factory=KernelSettings)
    budget: BudgetSettings = Field(default_factory=BudgetSettings)
    vectors: WordVectorSettings = Field(default_factory=WordVectorSettings)
    scales: ScaleSettings = Field(default_factory=ScaleSettings)
    margin: float = Field(default=0.7, ge=0)
    """How far a gold arc must lead, in units of a typical gold arc's kernel value with itself."""
    decoder: AnyCase[Literal["auto", "eisner", "mst"]] = "auto"
    """`auto` is `eisner` unless many training trees are non-projective."""
    shuffle: bool = True
    """Put the training sentences in a random order, the same in every epoch."""
    epochs: int = Field(default=5, ge=1)
    """The most passes over the training data."""
    patience: int = Field(default=3, ge=1)
    """Stop after this many epochs without a better dev UAS (punctuation excluded)."""


class KernelPerceptronSettings(LearningSettings, LabelledSettings):
    data: VectorTreebankSettings
    encoder: FrozenEncoderSettings = Field(default_factory=FrozenEncoderSettings)
    labels: bool = True
    """Also learn relation labels."""

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.budget.type != "none" and self.kernel.type == "linear":
            raise ValueError("a budget needs a kernel: a linear model has no hypothesis vectors")
        return self

    @model_validator(mode="after")
    def _check_vectors(self) -> Self:
        if self.encoder.name and self.data.vectors:
            raise ValueError("encoder.name and data.vectors both give word vectors; clear one")
        return self
