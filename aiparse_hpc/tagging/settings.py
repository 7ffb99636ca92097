"""Settings of the tag inducers."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator

from aiparse_hpc.errors import nearest
from aiparse_hpc.settings import AnyCase, OneOrMore, Section

# These take an offset, as in `word-1` or `suffix+2`.
WORD_TEMPLATES = (
    *("word", "lower", "closed_word", "prefix", "suffix", "listed_suffix"),
    *("shape", "coarse_shape", "capital", "capital_inside"),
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


def _without_repeats(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _word_list(value: Any, handler: Any) -> Any:
    try:
        return handler(value)
    except ValueError:
        raise ValueError("give a number, `english`, or a list") from None


def _commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Features = Annotated[
    list[Annotated[str, AfterValidator(_check_template)]],
    BeforeValidator(_commas),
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


class HmmSettings(Section):
    restarts: int = Field(8, ge=1, le=10_000)
    """Random starts, whatever the number of ranks. The best likelihood wins."""
    iterations: int = Field(100, ge=1)
    """The limit on EM iterations."""
    tolerance: float = Field(0, ge=0)
    """A restart ends once its likelihood changes by less than this fraction."""


class CrfSettings(FeatureSettings):
    start: AnyCase[Literal["posteriors", "hmm", "random"]] = "posteriors"
    """`hmm` takes over the HMM's tables; `posteriors` then fits the weights to its posteriors."""
    reconstruction: AnyCase[Literal["class", "pair"]] = "class"
    """Reconstruct a word from its class, or from the `pair` of that and the class before."""
    penalty: AnyCase[Literal["l1", "l2", "none"]] = "l2"
    """The penalty on the weights. `l1` is optimised by OWL-QN, the others by L-BFGS."""
    strength: float = Field(1.0, ge=0, le=1e12)
    """The penalty's factor. The loss is a sum over sentences, not a mean."""
    iterations: int = Field(50, ge=0)
    """The limit on outer iterations, each an EM update and a run of the optimiser."""
    tolerance: float = Field(0.01, ge=0)
    """Training ends once the objective changes by less than this fraction."""
    optimiser_iterations: int = Field(4, ge=1)
    """Optimiser iterations per outer iteration."""
    line_search: int = Field(3, ge=1)
    """The limit on evaluations per line search."""
    history: int = Field(6, ge=1, le=100)
    """The pairs of steps and gradient changes that the optimiser keeps."""
    fit_iterations: int = Field(30, ge=1)
    """Optimiser iterations for `start: posteriors`."""
    smoothing: float = Field(0, ge=0, le=1e6)
    """A pseudo-count for every word in every class of the reconstruction."""
    theta_spread: float = Field(1.0, gt=0, le=1000)
    """For `start: random`: reconstruction entries start as exp(-abs(g)), g of this deviation."""
    weight_spread: float = Field(0.01, ge=0, le=1000)
    """For `start: random`: the standard deviation of the first weights."""
