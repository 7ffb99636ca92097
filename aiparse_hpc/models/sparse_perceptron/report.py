"""What the sparse perceptron has learnt."""

from typing import Any

from aiparse_hpc.interfaces.arc_plot import arc_heat_map
from aiparse_hpc.interfaces.tables import Table
from aiparse_hpc.training.model import Model


def tables(model: Model, top: int) -> list[Table]:
    if "sparse-perceptron" not in model.stages:
        return []
    parser: Any = model.predictor
    return [Table("Heaviest features", ("feature", "weight"), parser.heaviest_features(top))]


PLOTS = {"arcs": arc_heat_map}
