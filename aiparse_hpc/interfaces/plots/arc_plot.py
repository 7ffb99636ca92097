"""One sentence's arc scores, for any dependency parser."""

from typing import TYPE_CHECKING

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.interfaces.annotator import ArcScorer
from aiparse_hpc.interfaces.plots.drawing import heat_map
from aiparse_hpc.interfaces.report import View
from aiparse_hpc.interfaces.trained import TrainedModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def arc_heat_map(model: TrainedModel, view: View) -> "Figure":
    pipeline, parser = model.pipeline, model.predictor
    assert isinstance(parser, ArcScorer)
    sentence = view.read_sentence(model, [*pipeline.requires, "head?"])
    gold = None if sentence.heads is None or NO_HEAD in sentence.heads else sentence.heads
    try:
        prepared = pipeline.run(sentence, until=parser)
        heads, scores = np.asarray(parser(prepared).heads), parser.arc_scores(prepared, 0)
    except SentenceError as error:
        raise InputError(f"sentence {view.sentence}: {error}") from None
    scores = np.array(scores, float)
    np.fill_diagonal(scores, np.nan)
    scores = np.where(np.isfinite(scores), scores, np.nan)[:, 1:]
    # A child takes exactly one head, so only the differences within its column count.
    scores -= np.fmax.reduce(scores, axis=0)
    words = [f"{word} {n}" for n, word in enumerate(sentence["form"].tokens(), 1)]
    figure, axes = heat_map(
        scores, ["root 0", *words], words, "score, less the child's best", cmap="YlGnBu"
    )
    children = np.arange(len(words))
    title = f"sentence {view.sentence}"
    if gold is not None:
        axes.plot(children, gold, "rs", mfc="none", mew=1.5, ms=10, label="gold head")
        title += f": {int((gold == heads).sum())} of {len(words)} heads right"
    axes.plot(children, heads, "wo", mec="black", mew=0.5, ms=5, label="predicted head")
    axes.set(title=title, xlabel="child", ylabel="head")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
