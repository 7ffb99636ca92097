"""A sentence's dependency tree as arcs above its words: one layout, as SVG or as a figure."""

import html
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Corpus
from aiparse_hpc.interfaces.plots.drawing import new_figure, shorten
from aiparse_hpc.interfaces.tables import printable, text_width

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Lengths are in pixels, with the origin at the top left.
_WORD_SIZE, _LABEL_SIZE = 15, 11
# A letter's mean width, as a share of the font's size.
_LETTER = 0.62
_GAP, _LEVEL, _ROW, _CORNER, _ARROW = 14, 22, 18, 6, 6
# Arcs leave a head so far beside the arrow that arrives there.
_ASIDE = 6
_PIXELS_PER_INCH, _POINTS_PER_PIXEL = 96, 0.75
_BLUE, _GREY = "#2f7fc1", "#808080"


class _Text(NamedTuple):
    """Centred on `x`, with its baseline at `y`. Without a colour, it has that of the page."""

    x: float
    y: float
    text: str
    size: int
    colour: str | None = None


class _Arc(NamedTuple):
    """It rises at `start`, runs along `top`, and comes down at `end`. The root's only falls."""

    start: float
    end: float
    top: float

    def path(self, base: float) -> list[tuple[str, list[tuple[float, float]]]]:
        """SVG's commands, each with its points."""
        start, end, top = self
        if start == end:
            return [("M", [(end, top)]), ("L", [(end, base - _ARROW)])]
        corner = _CORNER if end > start else -_CORNER
        return [
            ("M", [(start, base)]),
            ("L", [(start, top + _CORNER)]),
            ("Q", [(start, top), (start + corner, top)]),
            ("L", [(end - corner, top)]),
            ("Q", [(end, top), (end, top + _CORNER)]),
            ("L", [(end, base - _ARROW)]),
        ]

    def arrow(self, base: float) -> list[tuple[float, float]]:
        half = _ARROW / 2
        return [
            (self.end - half, base - _ARROW),
            (self.end + half, base - _ARROW),
            (self.end, base),
        ]


@dataclass(frozen=True)
class _Layout:
    width: float
    height: float
    # Where the arcs meet the words.
    base: float
    texts: list[_Text]
    arcs: list[_Arc]


def _layout(corpus: Corpus, sentence: int) -> _Layout:
    words = slice(*corpus.offsets[sentence : sentence + 2].tolist())

    def cells(name: str) -> list[str]:
        column = corpus.columns.get(name)
        values = [column.values[n] for n in column.ids[words]] if column else []
        values = values or [MISSING] * (words.stop - words.start)
        return ["" if v == MISSING and name != "form" else printable(shorten(v)) for v in values]

    forms, relations = cells("form"), cells("deprel")
    tags = cells("upos") if any(cells("upos")) else cells("xpos")
    heads = [] if corpus.heads is None else corpus.heads[words].tolist()
    widths = _GAP + np.maximum(_widths(forms, _WORD_SIZE), _widths(tags, _LABEL_SIZE))
    levels = _levels(heads)
    places = _places(widths, _GAP + _widths(relations, _LABEL_SIZE), heads, levels)
    width = float(places[-1])
    x = (width - places if _is_right_to_left(forms) else places).tolist()
    base = _LEVEL * max(levels.values(), default=0) + _ROW * bool(levels)
    texts = [_Text(x[n], base + _ROW, form, _WORD_SIZE) for n, form in enumerate(forms)]
    texts += [_Text(x[n], base + 2 * _ROW, tag, _LABEL_SIZE, _GREY) for n, tag in enumerate(tags)]
    arcs = []
    for child, level in levels.items():
        start = end = x[child]
        if head := heads[child]:
            start = x[head - 1] + math.copysign(_ASIDE, end - x[head - 1])
        arcs.append(_Arc(start, end, top := base - _LEVEL * level))
        texts.append(_Text((start + end) / 2, top - 4, relations[child], _LABEL_SIZE, _BLUE))
    height = base + _ROW * (1.5 + any(tags))
    return _Layout(width, height, base, [t for t in texts if t.text], arcs)


def _widths(texts: list[str], size: int) -> np.ndarray:
    return _LETTER * size * np.array(list(map(text_width, texts)))


def _places(
    words: np.ndarray, labels: np.ndarray, heads: list[int], children: Iterable[int]
) -> np.ndarray:
    """Each word's middle, and then the right edge, given the widths of words and of labels."""
    steps = (np.append(0, words) + np.append(words, 0)) / 2
    for child in children:
        # Words move apart until the label fits over its arc. A root's needs room on both sides.
        low, high = sorted((child, heads[child] - 1))
        if heads[child]:
            under = steps[low + 1 : high + 1]
            under += max(0, labels[child] + _ASIDE - under.sum()) / max(len(under), 1)
        else:
            steps[child : child + 2] = steps[child : child + 2].clip(labels[child] / 2)
    return np.cumsum(steps)


def _levels(heads: list[int]) -> dict[int, int]:
    """Each word's arc lies above all shorter ones that it covers or crosses."""
    # The highest arc so far over the gap after each word.
    highest, levels = np.zeros(len(heads), int), {}
    children = (child for child, head in enumerate(heads) if head > 0)
    for child in sorted(children, key=lambda child: abs(heads[child] - 1 - child)):
        gaps = highest[slice(*sorted((child, heads[child] - 1)))]
        gaps[:] = levels[child] = int(gaps.max(initial=0)) + 1
    top = max(levels.values(), default=0) + 1
    return levels | {child: top for child, head in enumerate(heads) if head == 0}


def _is_right_to_left(forms: list[str]) -> bool:
    kinds = Counter(map(unicodedata.bidirectional, "".join(forms)))
    return kinds["R"] + kinds["AL"] > kinds["L"]


def tree_svg(corpus: Corpus, sentence: int) -> str:
    """The sentence of that index, with as much as it has of tags, heads and relations."""
    layout = _layout(corpus, sentence)

    def points(pairs: list[tuple[float, float]]) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs)

    parts = []
    for arc in layout.arcs:
        path = " ".join(command + points(pairs) for command, pairs in arc.path(layout.base))
        parts.append(f'<path d="{path}" fill="none" stroke="{_GREY}"/>')
        parts.append(f'<polygon points="{points(arc.arrow(layout.base))}" fill="{_GREY}"/>')
    for x, y, text, size, colour in layout.texts:
        # Jupyter would typeset what stands between two dollar signs, unless a tag parts them.
        escaped = html.escape(text).replace("$", "<tspan>$</tspan>")
        parts.append(
            f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" fill="{colour or "currentColor"}" '
            f'direction="{"rtl" if _is_right_to_left([text]) else "ltr"}">{escaped}</text>'
        )
    width, height = round(layout.width), round(layout.height)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" text-anchor="middle" '
        f'style="max-width:none">{"".join(parts)}</svg>'
    )


def tree_figure(corpus: Corpus, sentence: int) -> "Figure":
    from matplotlib.patches import PathPatch, Polygon
    from matplotlib.path import Path

    layout = _layout(corpus, sentence)
    figure = new_figure(layout.width / _PIXELS_PER_INCH, layout.height / _PIXELS_PER_INCH)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, layout.width), ylim=(layout.height, 0))
    axes.set_axis_off()
    codes = {"M": Path.MOVETO, "L": Path.LINETO, "Q": Path.CURVE3}
    for arc in layout.arcs:
        steps = [(point, codes[kind]) for kind, pairs in arc.path(layout.base) for point in pairs]
        path = Path([point for point, _ in steps], [code for _, code in steps])
        axes.add_artist(PathPatch(path, fill=False, color=_GREY, linewidth=_POINTS_PER_PIXEL))
        axes.add_artist(Polygon(arc.arrow(layout.base), color=_GREY, linewidth=0))
    for x, y, text, size, colour in layout.texts:
        axes.text(x, y, text, size=size * _POINTS_PER_PIXEL, color=colour or "black", ha="center")
    return figure
