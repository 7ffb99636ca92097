"""What the sparse perceptron has learnt."""

from aiparse_hpc.interfaces.plots.arc_plot import arc_heat_map
from aiparse_hpc.interfaces.report import Report
from aiparse_hpc.interfaces.tables import Table
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.models.sparse_perceptron.predictor import SparseParser


def tables(model: TrainedModel, top: int) -> list[Table]:
    if "sparse-perceptron" not in model.stages:
        return []
    parser = model.predictor
    assert isinstance(parser, SparseParser)
    return [Table("Heaviest features", ("feature", "weight"), parser.heaviest_features(top))]


REPORT = Report(tables, {"arcs": arc_heat_map})
