"""Settings that any neural model can include in its own."""

from typing import Annotated, Literal

from pydantic import Field

from aiparse_hpc.settings import AnyCase, Section

Device = AnyCase[Annotated[str, Field(pattern="^(cpu|cuda(:[0-9]+)?)$")]]
Precision = AnyCase[Literal["auto", "float32", "bfloat16"]]


class OptimiserSettings(Section):
    type: AnyCase[Literal["adam", "sgd"]] = "adam"
    """`adam` is AdamW on the mean loss of a token; `sgd` follows the mean loss of a sentence."""
    rate: float = Field(0.003, gt=0)
    """The learning rate."""
    decay: float = Field(0.02, ge=0)
    """The rate is divided by 1 + decay * epochs done."""
    warmup: int = Field(100, ge=0)
    """The steps over which the rate rises from zero."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """The momentum, or Adam's first beta."""
    l2: float = Field(0.05, ge=0)
    """The weight decay."""
    clip: float = Field(5.0, ge=0)
    """The largest norm of a gradient; 0 for no limit."""
    averaging: float = Field(0.15, ge=0, le=1)
    """The model averages the weights over about this share of the latest steps."""
