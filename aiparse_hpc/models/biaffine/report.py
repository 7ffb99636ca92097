"""What the biaffine parser has learnt. Its tables need no PyTorch."""

from aiparse_hpc.interfaces.plots.arc_plot import arc_heat_map
from aiparse_hpc.interfaces.report import Report
from aiparse_hpc.interfaces.tables import Table
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.neural.report import parser_tables


def tables(model: TrainedModel, top: int) -> list[Table]:
    return parser_tables(model.stages["biaffine"], [], top)


REPORT = Report(tables, {"arcs": arc_heat_map})
