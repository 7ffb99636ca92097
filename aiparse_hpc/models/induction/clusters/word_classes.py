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


def files(model: Arrays) -> dict[str, str]:
    """The tables for the run folder, by name. A model without word classes has none."""
    if "word_classes" not in model:
        return {}
    order = np.concatenate(members(model))
    words, classes, counts = (model[n][order] for n in ("words", "word_classes", "word_counts"))
    return {"classes.tsv": _lines(words, classes, counts)}


def _lines(*columns: np.ndarray) -> str:
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return "".join([f"{first}\t{second}\t{third}\n" for first, second, third in rows])
