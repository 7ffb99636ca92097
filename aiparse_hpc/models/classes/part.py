"""Word classes from a table, a tag inducer or word vectors (Koo, Carreras and Collins 2008).

A model holds `COLUMN/classes` for each of the class columns that it has, and the `words` that they
belong to. Coarse classes share the words of the fine ones.
"""

import warnings
from pathlib import Path

import numpy as np

from aiparse_hpc.corpus.corpus import MISSING, Column, Corpus, column_of, strings
from aiparse_hpc.corpus.vectors.word_vectors import Vectors, canonical, unit_length
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator
from aiparse_hpc.interfaces.classes import ClassPart
from aiparse_hpc.interfaces.part import CLASS_COLUMNS, Treebanks
from aiparse_hpc.interfaces.stage import Arrays, Stage
from aiparse_hpc.interfaces.trained import TrainedModel
from aiparse_hpc.models.classes.tables import read_table
from aiparse_hpc.parallel.world import World

FINE, COARSE, OF_VECTORS = CLASS_COLUMNS
# About as many coarse classes as parts of speech: so many groups, or prefixes of so many bits.
_COARSE_CLASSES, _COARSE_BITS = 40, 6
# Rarer words cover little of any text, and would slow the loading of the model.
_MOST_WORDS = 200_000
# k-means finds its centres among the commonest words, whose vectors are the most reliable.
_FITTED_WORDS = 20_000


class WordClasses(ClassPart):
    def of_file(self, path: Path, encoding: str) -> Arrays:
        words, classes, are_paths = read_table(path, encoding)
        fine = Column.of(classes)
        coarse = fine.mapped(lambda bits: bits[:_COARSE_BITS]).ids if are_paths else None
        return _arrays(FINE, words, fine.ids, coarse)

    def of_inducer(self, model: TrainedModel) -> Arrays:
        order, classes = np.argsort(-model["word_counts"], stable=True), _word_classes(model)
        coarse = None
        if "transitions" in model and classes.max() >= 2 * _COARSE_CLASSES:
            # Classes are alike if the same classes come before and after them.
            after = model["transitions"].astype(float)
            before = after.T * model["class_counts"] + 1e-9
            contexts = np.sqrt(np.hstack([after, before / before.sum(1, keepdims=True)]))
            coarse = _k_means(contexts, _COARSE_CLASSES, seed=0)[classes[order]]
        return _arrays(FINE, model["words"][order].tolist(), classes[order], coarse)

    def of_vectors(self, vectors: Vectors, seed: int) -> Arrays:
        if 4 * len(vectors.index) < 3 * len(vectors.words):
            raise InputError(
                "data.vectors: this model needs a vector for each word, not each token"
            )
        directions = unit_length(vectors.values[:_MOST_WORDS])
        return _arrays(OF_VECTORS, vectors.words, _k_means(directions, self.settings.count, seed))

    def stage(self, world: World, treebanks: Treebanks) -> Stage:
        return _Stored(treebanks.init["classes"])

    def annotator(self, model: Arrays) -> Annotator:
        return ClassLookup(model)


def _word_classes(model: TrainedModel) -> np.ndarray:
    """Each word's one class, or else its likeliest."""
    if "word_classes" in (last := list(model.stages.values())[-1]):
        return last["word_classes"]
    by_class = last["theta"] if "theta" in last else last.get("emissions")
    if by_class is None:
        raise InputError("data.classes: this model has no classes for words; use `model: clusters`")
    by_class = by_class.sum(1) if by_class.ndim == 3 else by_class
    return (by_class * last["class_counts"]).argmax(1)


def _k_means(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    from scipy.cluster.vq import kmeans2, vq

    fitted = np.unique(points[:_FITTED_WORDS], axis=0)
    with warnings.catch_warnings(action="ignore"):  # An empty cluster does no harm.
        centres = kmeans2(fitted, min(count, len(fitted)), minit="points", seed=seed % 2**32)[0]
    return vq(points, centres)[0]


def _arrays(
    column: str, words: list[str], classes: np.ndarray, coarse: np.ndarray | None = None
) -> Arrays:
    numbers = {column: classes} | ({} if coarse is None else {COARSE: coarse})
    arrays = {
        f"{name}/classes": ids[:_MOST_WORDS].astype(np.int32) for name, ids in numbers.items()
    }
    return arrays | {f"{column}/words": strings(map(canonical, words[:_MOST_WORDS]))}


class ClassLookup(Annotator):
    """A word that is not listed takes the class of another spelling, such as its lower case."""

    provides = ()

    def __init__(self, model: Arrays) -> None:
        self._model = model
        self.hands_on = tuple(name for name in CLASS_COLUMNS if f"{name}/classes" in model)
        self._lists = {
            name: Vectors(model[f"{name}/words"].tolist(), model[f"{name}/classes"])
            for name in (FINE, OF_VECTORS)
            if name in self.hands_on
        }

    def __call__(self, corpus: Corpus) -> Corpus:
        forms, columns = corpus["form"], {}
        rows = {n: [_row(words, form) for form in forms.values] for n, words in self._lists.items()}
        for name in self.hands_on:
            found = np.array(rows[FINE if name == COARSE else name], int)
            classes = np.where(found < 0, 0, 1 + self._model[f"{name}/classes"][found])
            names = [MISSING, *map(str, range(classes.max(initial=0)))]
            columns[name] = column_of(names, classes[forms.ids])
        return corpus.with_columns(**columns)


def _row(words: Vectors, form: str) -> int:
    row = words.row_of(form)
    return row if row >= 0 else words.index.get(form.capitalize(), -1)


class _Stored(Stage):
    """There is nothing to learn: the stage only brings the classes into the model file."""

    finished, progress = True, 1.0

    def __init__(self, model: Arrays) -> None:
        self._model = model

    def step(self) -> None:
        return None

    def model(self) -> Arrays:
        return self._model

    def state(self) -> Arrays:
        return {}

    def restore(self, model: Arrays, state: Arrays) -> None:
        pass


PART = WordClasses
