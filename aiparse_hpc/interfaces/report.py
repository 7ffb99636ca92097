"""What a model tells `inspect` and `plot`. Its folder's report.py holds a Report as REPORT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.tables import Table
from aiparse_hpc.interfaces.trained import TrainedModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class View:
    """What to draw: `sentence` counts from 1 in `source`, by default the run's own data."""

    source: Path | None = None
    sentence: int = 1
    top: int = 3
    encoding: str = "utf-8"
    format: str | None = None

    def read(self, model: TrainedModel, columns: Sequence[str], **options: Any) -> Corpus:
        """`options` are those of `Reading`."""
        data = model.recipe.settings.data
        if self.source:
            files, known = find_files([self.source]), (self.encoding, self.format)
        else:
            try:
                files, known = model.recipe.files_to_show(), (data.encoding, data.format)
            except InputError as error:
                reason = str(error).partition(". Point")[0]
                raise InputError(f"{reason}; name a file with --input") from None
        return read_source(files, columns, Reading(*known, **options)).corpus

    def read_sentence(self, model: TrainedModel, columns: Sequence[str], **options: Any) -> Corpus:
        corpus = self.read(model, columns, limit=self.sentence, **options)
        if not 1 <= self.sentence <= len(corpus):
            place = self.source or "the run's data"
            raise InputError(f"{place} has no sentence {self.sentence}; they count from 1")
        return corpus.select(np.arange(len(corpus)) == self.sentence - 1)


@dataclass(frozen=True)
class Report:
    # What was learnt, with so many entries in each list.
    tables: Callable[[TrainedModel, int], list[Table]] = lambda model, top: []
    # Drawing functions by name. Each raises InputError where it does not apply.
    plots: dict[str, Callable[[TrainedModel, View], "Figure"]] = field(default_factory=dict)
