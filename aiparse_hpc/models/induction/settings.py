"""Settings of the tag inducers."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator

from aiparse_hpc.errors import nearest
from aiparse_hpc.settings import AnyCase, OneOrMore, Section, split_commas

# These take an offset, as in `word-1` or `suffix+2`.
WORD_TEMPLATES = (
    *("word", "lower", "closed_word", "prefix", "suffix", "listed_suffix"),
    *("shape", "coarse_shape", "capital", "capital_inside", "digit", "hyphen"),
)
OTHER_TEMPLATES = ("transition", "bias", "position", "last", "last_two")


def split_template(name: str) -> tuple[str, int]:
    match = re.fullmatch(r"(.*?)([-+][0-9])?", name, re.DOTALL)
    assert match
    return match[1], int(match[2] or 0)


def _check_template(name: str) -> str:
    kind, offset = split_template(name.lower())
    if kind not in WORD_TEMPLATES + OTHER_TEMPLATES:
        suggestion = nearest(kind, WORD_TEMPLATES + OTHER_TEMPLATES)
        raise ValueError(f"there is no such template; did you mean {suggestion}?")
    if offset and kind in OTHER_TEMPLATES:
        raise ValueError(f"{kind} takes no offset")
    return f"{kind}{offset:+}" if offset else kind


def _check_of_one_word(names: list[str]) -> list[str]:
    if unfit := [name for name in names if name not in WORD_TEMPLATES or name == "capital_inside"]:
        raise ValueError(f"{unfit[0]} looks beyond the word itself")
    return names


def _without_repeats(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _word_list(value: Any, handler: Any) -> Any:
    try:
        return handler(value)
    except ValueError:
        raise ValueError("give a number, `english`, or a list") from None


Features = Annotated[
    list[Annotated[str, AfterValidator(_check_template)]],
    BeforeValidator(split_commas),
    AfterValidator(_without_repeats),
]
WordList = Annotated[
    Annotated[int, Field(ge=0)]
    | AnyCase[Literal["english"]]
    | Annotated[list[str], AfterValidator(_without_repeats)],
    WrapValidator(_word_list),
]
Lengths = Annotated[OneOrMore[Annotated[int, Field(ge=1)]], AfterValidator(_without_repeats)]


class FeatureSettings(Section):
    features: Features = [  # noqa: RUF012
        *("transition", "lower", "suffix", "coarse_shape", "capital_inside"),
    ]
    """The feature templates."""
    affix_lengths: Lengths = [1, 2, 3]  # noqa: RUF012
    """The lengths that `prefix` and `suffix` use."""
    closed_words: WordList = 60
    """For `closed_word`: so many of the text's most frequent words, `english`, or a list."""
    listed_suffixes: WordList = 9
    """For `listed_suffix`: so many of the text's most common endings, `english`, or a list."""


class RestartSettings(Section):
    restarts: int = Field(1, ge=1, le=10_000)
    """Independent starts, whatever the number of ranks. The lowest loss wins."""
    iterations: int = Field(100, ge=1)
    """The limit on iterations."""
    tolerance: float = Field(0, ge=0)
    """A restart ends once its objective changes by less than this fraction."""


class HmmSettings(RestartSettings):
    restarts: int = Field(8, ge=1, le=10_000)
    """Random starts, whatever the number of ranks. The best likelihood wins."""
    emissions: AnyCase[Literal["categorical", "gaussian"]] = "categorical"
    """Classes emit words, or the words' vectors."""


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


class FeatureHmmSettings(RestartSettings, FeatureSettings):
    features: Annotated[Features, AfterValidator(_check_of_one_word)] = [  # noqa: RUF012
        *("word", "suffix", "digit", "hyphen", "capital"),
    ]
    """The templates of the emission features: those that look at the word alone."""
    method: AnyCase[Literal["gradient", "em"]] = "gradient"
    """L-BFGS on the likelihood itself, or EM with L-BFGS in the M step."""
    iterations: int = Field(4, ge=1)
    """The limit on iterations: runs of the optimiser, each after one E step if `method` is `em`."""
    optimiser_iterations: int = Field(15, ge=1)
    """L-BFGS iterations in each."""
    strength: float = Field(0.5, ge=0, le=1e12)
    """The factor of the L2 penalty."""


class PypSettings(RestartSettings):
    iterations: int = Field(50, ge=1)
    """Sweeps of the sampler."""


class CrfSettings(FeatureSettings):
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
    """Optimiser iterations for `handover: posteriors`."""
    smoothing: float = Field(0.01, ge=0, le=1e6)
    """A pseudo-count for every word in every class of the reconstruction."""
    theta_spread: float = Field(1.0, gt=0, le=1000)
    """For `start: random`: reconstruction entries start as exp(-abs(g)), g of this deviation."""
    weight_spread: float = Field(0.01, ge=0, le=1000)
    """For `start: random`: the standard deviation of the first weights."""

    def penalties(self, tokens: int) -> tuple[float, float]:
        """The factors of the L1 and the L2 term."""
        default = 1.0 if self.penalty == "l1" else 0.2 * tokens**0.5
        strength = default if self.strength is None else self.strength
        return strength * (self.penalty == "l1"), strength * (self.penalty == "l2")
