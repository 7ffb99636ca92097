"""What the tagger has learnt."""

import numpy as np

from aiparse_hpc.interfaces.report import Report
from aiparse_hpc.interfaces.tables import Table, largest
from aiparse_hpc.interfaces.trained import TrainedModel


def tables(model: TrainedModel, top: int) -> list[Table]:
    counts = np.bincount(model["jackknifed"])
    rows = [(*model["classes"][k], int(counts[k])) for k in largest(counts, top)]
    return [Table("Commonest classes", (*model["columns"], "training tokens given it"), rows)]


REPORT = Report(tables)
