"""One sentence's arc scores, for any parser whose predictor has `arc_scores`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from aiparse_hpc.corpus.corpus import NO_HEAD, Corpus
from aiparse_hpc.errors import InputError, SentenceError
from aiparse_hpc.interfaces.drawing import View, heat_map, read_sentence
from aiparse_hpc.training.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _one_sentence(model: Model, view: View) -> tuple[Corpus, np.ndarray | None]:
    """The sentence, and its gold heads if the file has them."""
    columns = list(model.predictor.columns)
    try:
        corpus, index = read_sentence(model, view, [*columns, "head"])
    except InputError:
        corpus, index = read_sentence(model, view, columns)
    sentence = corpus.select(np.arange(len(corpus)) == index)
    gold = sentence.heads
    return sentence, None if gold is None or (gold == NO_HEAD).any() else gold


def arc_heat_map(model: Model, view: View) -> "Figure":
    sentence, gold = _one_sentence(model, view)
    parser: Any = model.predictor
    try:
        heads, scores = parser.predict(sentence)["head"], parser.arc_scores(sentence, 0)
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
