"""The settings by which a user chooses a tagger's templates."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator

from aiparse_hpc.errors import nearest
from aiparse_hpc.features.notation import parse_term
from aiparse_hpc.settings import AnyCase, OneOrMore, Section, split_commas

# These take an offset, as in `word-1` or `suffix+2`.
WORD_TEMPLATES = (
    *("word", "lower", "closed_word", "prefix", "suffix", "listed_suffix"),
    *("shape", "coarse_shape", "capital", "capital_inside", "digit", "hyphen"),
)
OTHER_TEMPLATES = ("transition", "bias", "position", "last", "last_two")


def _check_template(name: str) -> str:
    role, offset, kind = parse_term(name.lower())
    if role or kind not in WORD_TEMPLATES + OTHER_TEMPLATES:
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


TemplateNames = Annotated[
    list[Annotated[str, AfterValidator(_check_template)]],
    BeforeValidator(split_commas),
    AfterValidator(_without_repeats),
]
OneWordTemplateNames = Annotated[TemplateNames, AfterValidator(_check_of_one_word)]
WordList = Annotated[
    Annotated[int, Field(ge=0)]
    | AnyCase[Literal["english"]]
    | Annotated[list[str], AfterValidator(_without_repeats)],
    WrapValidator(_word_list),
]
Lengths = Annotated[OneOrMore[Annotated[int, Field(ge=1)]], AfterValidator(_without_repeats)]


class FeatureSettings(Section):
    features: TemplateNames = [  # noqa: RUF012
        *("transition", "lower", "suffix", "coarse_shape", "capital_inside"),
    ]
    """The feature templates."""
    affix_lengths: Lengths = [1, 2, 3]  # noqa: RUF012
    """The lengths that `prefix` and `suffix` use."""
    closed_words: WordList = 60
    """For `closed_word`: so many of the text's most frequent words, `english`, or a list."""
    listed_suffixes: WordList = 9
    """For `listed_suffix`: so many of the text's most common endings, `english`, or a list."""
