"""Which pretrained encoder a run asks for, and which it got, for every model that uses one."""

from dataclasses import dataclass

from pydantic import Field

from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.settings import Section


class EncoderChoice(Section):
    name: str | None = Field(default=None, min_length=1)
    """A [pretrained encoder](encoders.md), by its name on the Hugging Face hub or by its folder. A
    neural model trains it in place of the BiLSTM, with other defaults. Others use its vectors."""
    revision: str | None = None
    """The branch, tag or commit on the hub. By default the cache's copy, or else the latest."""


@dataclass(frozen=True)
class EncoderOrigin:
    """What every rank knows of the pretrained encoder, whose arrays the root alone reads."""

    revision: str
    weights: int

    @classmethod
    def of(cls, arrays: Arrays) -> "EncoderOrigin":
        weights = sum(array.size for name, array in arrays.items() if name.startswith("weights/"))
        return cls(arrays["encoder/revision"][0], weights)

    def fingerprint(self) -> str:
        return f"revision {self.revision}"
