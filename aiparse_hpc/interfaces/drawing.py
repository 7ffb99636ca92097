"""What all plots share. Matplotlib is optional, so it is imported only when one is drawn."""

import contextlib
import functools
import io
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.corpus.splits import corpus_files, splits_of
from aiparse_hpc.errors import InputError
from aiparse_hpc.training.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LABELS = 120
_LONGEST_LABEL = 28
# For the scripts that Matplotlib's own font lacks.
_FALLBACK_FONTS = ("Noto Sans", "Source Han Sans", "WenQuanYi", "PingFang", "Arial Unicode")


@dataclass(frozen=True)
class View:
    """What to draw: `sentence` counts from 1 in `source`, by default the run's own data."""

    source: Path | None = None
    sentence: int = 1
    top: int = 3
    encoding: str = "utf-8"
    format: str | None = None


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise InputError(
            "plots need the `plot` extra; install it with `pip install matplotlib`"
        ) from None


@contextlib.contextmanager
def style() -> Iterator[None]:
    from matplotlib import font_manager, rc_context

    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    installed = font_manager.get_font_names()
    fonts = sorted(name for name in installed if name.startswith(_FALLBACK_FONTS))
    settings: Any = {
        "text.parse_math": False,  # `$` and `PRP$` are words and tags.
        "font.family": ["DejaVu Sans", *fonts],
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-5, 9),
    }
    with rc_context(settings):
        yield


@functools.cache
def _figure_class() -> type["Figure"]:
    from matplotlib.figure import Figure

    class Plot(Figure):
        """Needs neither pyplot nor a display, and shows itself in Jupyter."""

        def savefig(self, *arguments: Any, **options: Any) -> None:
            with style():  # Tick labels are made only now.
                super().savefig(*arguments, **options)

        def _repr_png_(self) -> bytes:
            image = io.BytesIO()
            self.savefig(image, format="png")
            return image.getvalue()

    return Plot


def new_figure(width: float, height: float) -> "Figure":
    """The size is in inches."""
    return _figure_class()(figsize=(width, height), dpi=110, layout="constrained")


def shorten(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


def heat_map(
    values: np.ndarray, rows: Sequence[str], columns: Sequence[str], legend: str, **colours: Any
) -> tuple["Figure", "Axes"]:
    """Cells that are not finite stay grey."""
    height, width = (max(2.2, 0.17 * min(count, MOST_LABELS)) for count in values.shape)
    margins = [0.07 * max(len(shorten(label)) for label in side) for side in (rows, columns)]
    figure = new_figure(width + margins[0] + 2.2, height + margins[1] + 1.2)
    axes = figure.subplots()
    axes.set_facecolor("0.85")
    image = axes.imshow(values, aspect="auto", interpolation="nearest", **colours)
    for axis, labels, angle in ((axes.yaxis, rows, 0), (axes.xaxis, columns, 90)):
        ticks = range(0, len(labels), 1 + (len(labels) - 1) // MOST_LABELS)
        axis.set_ticks(ticks, [shorten(labels[tick]) for tick in ticks], rotation=angle, size=8)
    figure.colorbar(image, label=legend, shrink=0.7, aspect=30)
    return figure, axes


def view_files(model: Model, view: View) -> tuple[list[Path], str, str | None]:
    """The files that a view's sentence comes from, their encoding and their format if named."""
    if view.source:
        return find_files([view.source]), view.encoding, view.format
    data = model.settings["data"]
    paths = [Path(path) for path in data.get("dev") or data["train"]]
    has_dev = data.get("dev") or data.get("dev_sections") or "dev" in splits_of(paths[0])
    sections = data.get("dev_sections" if has_dev else "sections")
    try:
        files = corpus_files(paths, sections, data["encoding"], "dev" if has_dev else "train")
    except InputError as error:
        raise InputError(f"{error}; name a file with --input") from None
    return files, data["encoding"], data["format"]


def read_sentence(model: Model, view: View, columns: Sequence[str]) -> tuple[Corpus, int]:
    """A corpus that ends with the chosen sentence, and that sentence's index."""
    files, encoding, given = view_files(model, view)
    corpus = read_source(files, columns, encoding, limit=view.sentence, given=given).corpus
    if not 1 <= view.sentence <= len(corpus):
        raise InputError(f"{files[-1]} has no sentence {view.sentence}; they count from 1")
    return model.respell(corpus), view.sentence - 1
