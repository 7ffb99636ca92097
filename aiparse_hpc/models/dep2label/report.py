"""What the sequence-labelling parser has learnt. Its tables need no PyTorch."""

from aiparse_hpc.interfaces.plots.arc_plot import arc_heat_map
from aiparse_hpc.interfaces.report import Report
from aiparse_hpc.interfaces.tables import Table, largest
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.neural.report import parser_tables


def tables(model: TrainedModel, top: int) -> list[Table]:
    arrays = model.stages["dep2label"]
    own = [("encoding", arrays["encoding"][0]), ("links", f"{len(arrays['links']):,}")]
    counts = arrays["link_counts"]
    links = [(arrays["links"][k], int(counts[k])) for k in largest(counts, top)]
    summary, *others = parser_tables(arrays, own, top)
    return [summary, Table("Commonest links", ("link", "training tokens"), links), *others]


REPORT = Report(tables, {"arcs": arc_heat_map})
