"""Building blocks for declaring settings: each has its type, default and help in one place."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

T = TypeVar("T")


class Section(BaseModel):
    """A group of settings. The docstring below a field is its help, for docs/make_settings.py."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def split_commas(value: Any) -> Any:
    """Lets a list of names be typed on the command line without brackets."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


AnyCase = Annotated[T, BeforeValidator(_lower)]
OneOrMore = Annotated[list[T], BeforeValidator(_listed)]
