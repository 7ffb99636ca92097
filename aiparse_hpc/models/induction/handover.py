"""From one inducer's result to another's starting point, by way of its labels if need be."""

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.interfaces.stage import Arrays

# The share of each token that a start spreads over all classes. EM never leaves a zero.
DOUBT = 0.1
# A pseudo-count keeps possible the transitions that the labels lack.
_TRANSITION_PRIOR = np.float32(0.1)


def label_counts(items: np.ndarray, labels: np.ndarray, classes: int, rows: int = 0) -> np.ndarray:
    """How often each item, such as a word, has each class."""
    rows = rows or int(items.max()) + 1
    cells = items.astype(np.int64) * classes + labels
    return np.bincount(cells, minlength=rows * classes).reshape(rows, classes).astype(np.float32)


def emissions_of(words: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """p(word | class), as relative frequencies."""
    counts = label_counts(words, labels, classes)
    return counts / np.maximum(counts.sum(axis=0), 1)


def softened(counts: np.ndarray) -> np.ndarray:
    return (1 - DOUBT) * counts + DOUBT * counts.mean(axis=1, keepdims=True)


def transition_counts(corpus: Corpus, labels: np.ndarray, classes: int) -> np.ndarray:
    """(K + 1, K), the start last."""
    previous = np.roll(labels, 1)
    previous[corpus.offsets[:-1]] = classes
    return label_counts(previous, labels, classes, classes + 1)


def smoothed_transitions(corpus: Corpus, labels: np.ndarray, classes: int) -> np.ndarray:
    counts = transition_counts(corpus, labels, classes) + _TRANSITION_PRIOR
    return counts / counts.sum(axis=1, keepdims=True)


def transitions_of(model: Arrays, corpus: Corpus, classes: int) -> np.ndarray:
    """p(class | previous class), the start last."""
    if "transitions" in model:
        return np.vstack([model["transitions"], model["start"]])
    return smoothed_transitions(corpus, model["labels"], classes)


def transition_arrays(transitions: np.ndarray) -> Arrays:
    """A (K + 1, K) table as a model stores it."""
    return {"transitions": transitions[:-1], "start": transitions[-1]}


def word_classes_of(model: Arrays, corpus: Corpus, classes: int) -> np.ndarray:
    """Each word's most frequent class."""
    if "word_classes" in model:
        return model["word_classes"]
    counts = label_counts(corpus["form"].ids, model["labels"], classes)
    return counts.argmax(axis=1).astype(np.int32)


def hard_model(corpus: Corpus, word_classes: np.ndarray, classes: int) -> Arrays:
    """One class per word, with the class bigrams, which help to place unseen words."""
    words = corpus["form"].ids
    labels = word_classes[words]
    model = {"word_classes": word_classes.copy(), "labels": labels}
    return model | transition_arrays(smoothed_transitions(corpus, labels, classes))
