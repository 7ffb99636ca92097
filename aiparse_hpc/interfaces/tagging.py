"""The settings of the tagger, for the recipes that name it."""

from typing import Literal

from pydantic import Field

from aiparse_hpc.settings import AnyCase, Section


class TaggerSettings(Section):
    epochs: int = Field(6, ge=1)
    """The tagger's passes over the training sentences."""
    folds: int = Field(4, ge=2, le=10)
    """The training sentences are tagged in so many parts, each by a tagger of the others."""
    method: AnyCase[Literal["ranking", "chain"]] = "ranking"
    """`chain` is the tagger of earlier releases, for UPOS and XPOS alone. Their runs keep it."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that the method can learn."""
        return ("upos", "xpos") if self.method == "chain" else ("upos", "xpos", "feats", "lemma")
