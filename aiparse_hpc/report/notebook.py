"""How a loaded model shows in Jupyter."""

from aiparse_hpc.interfaces.tables import Table
from aiparse_hpc.report.inspection import Inspection, inspect
from aiparse_hpc.training.model import Model


def model_html(model: Model) -> str:
    found = inspect(model)
    rows = [
        (name, " × ".join(map(str, array.shape)), "str" if array.dtype == object else array.dtype)
        for name, array in model.arrays.items()
    ]
    arrays = Table("Arrays", ("name", "shape", "type"), rows)
    return Inspection(found.run, [*found.learnt, arrays]).html(unfolded=("Progress", "Scores"))
