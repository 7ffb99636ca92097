"""Settings of the span parser."""

from pydantic import Field

from aiparse_hpc.interfaces.settings import HeldOutSettings
from aiparse_hpc.neural.settings import NetworkSettings, NeuralSettings
from aiparse_hpc.recipes.supervised import SupervisedSettings


class SpanNetwork(NetworkSettings):
    spread: float = Field(3, gt=0, le=10)
    span_size: int = Field(256, ge=1, le=4096)
    """The length of a word's vector as a span's first word, and as its last."""
    label_size: int = Field(128, ge=1, le=4096)
    """The same for labels."""


class SpanSettings(NeuralSettings, SupervisedSettings):
    data: HeldOutSettings
    network: SpanNetwork = Field(default_factory=SpanNetwork)
