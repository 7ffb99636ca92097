"""What all plots share. Matplotlib is optional, so it is imported only when one is drawn."""

import contextlib
import functools
import io
import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from aiparse_hpc.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LABELS = 120
_LONGEST_LABEL = 28
# For the scripts that Matplotlib's own font lacks.
_FALLBACK_FONTS = ("Noto Sans", "Source Han Sans", "WenQuanYi", "PingFang", "Arial Unicode")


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
