"""What the span parser has learnt, and a drawing of a tree."""

from aiparse_hpc.interfaces.plots.phrase_plot import phrase_drawing
from aiparse_hpc.interfaces.report import Report
from aiparse_hpc.interfaces.tables import Table
from aiparse_hpc.interfaces.trained import TrainedModel


def tables(model: TrainedModel, top: int) -> list[Table]:
    rows = [
        ("encoder", model.settings["encoder"]["name"] or "BiLSTM"),
        ("epoch kept", str(model["epoch"])),
        ("tags", f"{len(model['tags/xpos']):,}"),
        ("labels and chains of labels", f"{len(model['chains']):,}"),
    ]
    return [Table("The parser", ("property", "value"), rows)]


REPORT = Report(tables, {"tree": phrase_drawing})
