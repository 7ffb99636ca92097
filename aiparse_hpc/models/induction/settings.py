"""Settings of the tag inducers."""

from typing import Literal

from pydantic import Field

from aiparse_hpc.features.settings import FeatureSettings, OneWordTemplateNames
from aiparse_hpc.neural.encoders.origin import EncoderChoice
from aiparse_hpc.settings import AnyCase, OneOrMore, Section


class RestartSettings(Section):
    restarts: int = Field(1, ge=1, le=10_000)
    """Independent starts, whatever the number of ranks. The lowest loss wins."""
    iterations: int = Field(100, ge=1)
    """The limit on iterations."""
    tolerance: float = Field(0, ge=0)
    """A restart ends once its objective changes by less than this fraction."""


class BatchSettings(Section):
    batch_tokens: int | None = Field(None, ge=512, le=1 << 24)
    """Update the model after each mini-batch of about so many tokens. An iteration is then one
    pass. A text that fits in one batch is trained as without this."""
    step_decay: float = Field(0.5, ge=0, le=1)
    """With `batch_tokens`: batch t moves the counts a share (t + 2) ^ -step_decay of the way."""

    def batches_of(self, tokens: int) -> int:
        return -(-tokens // (self.batch_tokens or tokens))


class HmmSettings(BatchSettings, RestartSettings):
    restarts: int = Field(8, ge=1, le=10_000)
    """Random starts, whatever the number of ranks. The best likelihood wins."""
    emissions: AnyCase[Literal["categorical", "gaussian"]] = "categorical"
    """Classes emit words, or the words' vectors."""


class FeatureHmmSettings(BatchSettings, RestartSettings, FeatureSettings):
    features: OneWordTemplateNames = [  # noqa: RUF012
        *("word", "suffix", "digit", "hyphen", "capital"),
    ]
    """The templates of the emission features: those that look at the word alone."""
    method: AnyCase[Literal["gradient", "em"]] = "gradient"
    """L-BFGS on the likelihood itself, or EM with L-BFGS in the M step. Mini-batches imply EM."""
    iterations: int = Field(4, ge=1)
    """The limit on iterations: runs of the optimiser, each after one E step if `method` is `em`."""
    optimiser_iterations: int = Field(15, ge=1)
    """L-BFGS iterations in each."""
    strength: float = Field(0.5, ge=0, le=1e12)
    """The factor of the L2 penalty."""


class PypSettings(RestartSettings):
    iterations: int = Field(50, ge=1)
    """Sweeps of the sampler."""


class InducingEncoder(EncoderChoice):
    layers: OneOrMore[int] = Field(default=[1, 3])
    """The layers whose mean is a word's vector. Low ones tell most about parts of speech."""
    dimensions: int = Field(default=400, ge=1)
    """The number of the vectors' principal components that are used."""


class CrfSettings(BatchSettings, FeatureSettings):
    handover: AnyCase[Literal["posteriors", "tables"]] = "posteriors"
    """Take over the start's `tables`, or then also fit the weights to its `posteriors`."""
    reconstruction: AnyCase[Literal["class", "pair", "gaussian"]] = "class"
    """Reconstruct the word from its class or from the last two, or its vector from its class."""
    penalty: AnyCase[Literal["l1", "l2", "none"]] = "l2"
    """The penalty on the weights. `l1` is optimised by OWL-QN, the others by L-BFGS."""
    strength: float | None = Field(None, ge=0, le=1e12)
    """The penalty's factor, against a loss that is a sum over sentences. By default 1 for `l1`, and
    for `l2` a fifth of the square root of the number of tokens."""
    iterations: int = Field(25, ge=0)
    """The limit on outer iterations, each an EM update and a run of the optimiser. It is 5 for a
    run that sets neither `start` nor any `hmm` key."""
    tolerance: float = Field(0, ge=0)
    """Training ends once the objective changes by less than this fraction."""
    optimiser_iterations: int = Field(4, ge=1)
    """Optimiser iterations per outer iteration."""
    line_search: int = Field(3, ge=1)
    """The limit on evaluations per line search."""
    history: int = Field(6, ge=1, le=100)
    """The pairs of steps and gradient changes that the optimiser keeps."""
    fit_iterations: int = Field(30, ge=1)
    """Optimiser iterations for `handover: posteriors` or, with `batch_tokens`, batches."""
    rate: float = Field(0.5, gt=0, le=100)
    """With `batch_tokens`: the learning rate of AdaGrad, which then takes the optimiser's place."""
    smoothing: float = Field(0.01, ge=0, le=1e6)
    """A pseudo-count for every word in every class of the reconstruction."""
    theta_spread: float = Field(10.0, gt=0, le=1000)
    """For `start: random`: reconstruction entries start as exp(-abs(g)), g of this deviation."""
    weight_spread: float = Field(0.01, ge=0, le=1000)
    """For `start: random`: the standard deviation of the first weights."""

    def penalties(self, tokens: int) -> tuple[float, float]:
        """The factors of the L1 and the L2 term."""
        default = 1.0 if self.penalty == "l1" else 0.2 * tokens**0.5
        strength = default if self.strength is None else self.strength
        return strength * (self.penalty == "l1"), strength * (self.penalty == "l2")
