"""What a model tells `inspect` and `plot`. Its folder's report.py holds a Report as REPORT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.detection import File
from aiparse_hpc.corpus.formats.lines import BLOCK_CHARACTERS
from aiparse_hpc.corpus.formats.prose import open_prose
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
    # The scores to draw, if not all.
    scores: tuple[str, ...] = ()

    def read(self, model: TrainedModel | None, columns: Sequence[str], **options: Any) -> Corpus:
        """`options` are those of `Reading`. To a model with a segmenter, plain text is raw."""
        if self.source or not model:
            files: list[Path | File] = [*find_files([self.source or Path()])]
            known = self.encoding, self.format
        else:
            try:
                files, data = [*model.recipe.files_to_show()], model.recipe.settings.data
            except InputError as error:
                reason = str(error).partition(". Point")[0]
                raise InputError(f"{reason}; name a file with --input") from None
            known = data.encoding, data.format
        if self.source and model and (segmenter := model.segmenter):
            opened = open_prose(find_files([self.source])[0], *known, BLOCK_CHARACTERS)
            if not isinstance(opened, Path | File):
                passages = [*islice(segmenter.passages(opened), options.get("limit"))]
                found = segmenter(passages, model.predictor.longest)
                return found.corpus(np.arange(len(found)), ranges=False)
            files[0] = opened
        return read_source(files, columns, Reading(*known, **options)).corpus

    def read_sentence(
        self, model: TrainedModel | None, columns: Sequence[str], **options: Any
    ) -> Corpus:
        corpus = self.read(model, columns, limit=self.sentence, **options)
        if not 1 <= self.sentence <= len(corpus):
            place = self.source or "the run's data"
            raise InputError(f"{place} has no sentence {self.sentence}; they count from 1")
        return corpus.select([self.sentence - 1])


@dataclass(frozen=True)
class Report:
    # What was learnt, with so many entries in each list.
    tables: Callable[[TrainedModel, int], list[Table]] = lambda model, top: []
    # Drawing functions by name. Each raises InputError where it does not apply.
    plots: dict[str, Callable[[TrainedModel, View], "Figure"]] = field(default_factory=dict)
