"""What follows from the arrays of a model with one class per word: its sizes, tables and files."""

from collections.abc import Iterator

import numpy as np

from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.parallel.sharding import balanced_bounds
from aiparse_hpc.parallel.world import World


def class_sizes(model: Arrays) -> np.ndarray:
    """The training tokens of each class."""
    sizes = np.bincount(model["word_classes"], model["word_counts"], len(model["start"]))
    return sizes.astype(np.int64)


def members(model: Arrays) -> list[np.ndarray]:
    """The numbers of each class's words, from the most frequent down."""
    order = np.lexsort((-model["word_counts"], model["word_classes"]))
    types = np.bincount(model["word_classes"], minlength=len(model["start"]))
    return np.split(order, np.cumsum(types)[:-1])


def emissions(model: Arrays) -> np.ndarray:
    """(words, K): p(word | class). Nothing needs this table, but users may ask for it."""
    classes, sizes = model["word_classes"], class_sizes(model)
    table = np.zeros((len(classes), len(sizes)), np.float32)
    table[np.arange(len(classes)), classes] = model["word_counts"] / sizes[classes]
    return table


def files(world: World, text: TextShare, model: Arrays, with_paths: bool) -> dict[str, bytes]:
    """This rank's part of each table for the run folder, by name. The root alone has the model."""
    classes, counts = world.broadcast(model.get("word_classes")), text.word_counts

    def rows(order: np.ndarray) -> Iterator[tuple[str, int, int]]:
        """Word, class and count for a run of whole classes, if class k is `order[k]`-th."""
        places = order[classes]
        start, stop = balanced_bounds(np.bincount(places), world.size)[world.rank :][:2]
        own = np.flatnonzero((start <= places) & (places < stop))
        own = own[np.lexsort((-counts[own], places[own]))]
        spellings = map(text.words.__getitem__, own.tolist())
        return zip(spellings, classes[own].tolist(), counts[own].tolist(), strict=True)

    lines = {"classes.tsv": (f"{w}\t{k}\t{n}\n" for w, k, n in rows(np.arange(classes.max() + 1)))}
    if with_paths:
        paths = world.on_root(lambda: _paths(model))
        by_path = rows(np.argsort(np.argsort(paths)))
        lines["paths.tsv"] = (f"{paths[k]}\t{w}\t{n}\n" for w, k, n in by_path)
    return {name: "".join(table).encode() for name, table in lines.items()}


def _paths(model: Arrays) -> np.ndarray:
    """Each class's bit string. A class without words has none."""
    from aiparse_hpc.models.induction.clusters.paths import bit_strings

    sizes = class_sizes(model)
    used, paths = np.flatnonzero(sizes), np.full(len(sizes), "", object)
    paths[used] = bit_strings(model["transitions"][np.ix_(used, used)] * sizes[used, None])
    return paths
