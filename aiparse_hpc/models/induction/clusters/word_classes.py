"""What follows from the arrays of a model with one class per word: its sizes, tables and files."""

import numpy as np

from aiparse_hpc.interfaces.stage import Arrays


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


def files(model: Arrays, with_paths: bool) -> dict[str, str]:
    """The tables for the run folder, by name. A model without word classes has none."""
    if "word_classes" not in model:
        return {}
    order = np.concatenate(members(model))
    words, classes, counts = (model[n][order] for n in ("words", "word_classes", "word_counts"))
    tables = {"classes.tsv": _lines(words, classes, counts)}
    if with_paths:
        paths = _paths(model)
        order = np.argsort(np.argsort(np.argsort(paths))[classes], stable=True)
        tables["paths.tsv"] = _lines(paths[classes[order]], words[order], counts[order])
    return tables


def _paths(model: Arrays) -> np.ndarray:
    """Each class's bit string. A class without words has none."""
    from aiparse_hpc.models.induction.clusters.paths import bit_strings

    sizes = class_sizes(model)
    used, paths = np.flatnonzero(sizes), np.full(len(sizes), "", object)
    paths[used] = bit_strings(model["transitions"][np.ix_(used, used)] * sizes[used, None])
    return paths


def _lines(*columns: np.ndarray) -> str:
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return "".join([f"{first}\t{second}\t{third}\n" for first, second, third in rows])
