"""From one inducer's result to another's starting point, by way of its labels if need be.

Labels are handed over as their tally, which grows with the vocabulary and not with the text.
"""

import numpy as np

from aiparse_hpc.corpus.shares.share import TextShare, count_values
from aiparse_hpc.interfaces.stage import Arrays
from aiparse_hpc.parallel.world import World

# The share of each token that a start spreads over all classes. EM never leaves a zero.
DOUBT = 0.1
# A pseudo-count keeps possible the transitions that the labels lack.
_TRANSITION_PRIOR = np.float32(0.1)
# The rounds of EM that estimate the sizes of the classes, and the most words that they look at.
_SIZE_ROUNDS, _SIZE_WORDS = 10, 20_000


def label_type(classes: int) -> type[np.integer]:
    return np.uint8 if classes <= 256 else np.int16


def labels_by_word(text: TextShare, word_classes: np.ndarray, classes: int) -> np.ndarray:
    """The class of each token of a share, where each word has one."""
    labels = np.empty(text.corpus.tokens, label_type(classes))
    for start, stretch in text.stretches():
        at = text.corpus.offsets[start]
        labels[at : at + stretch.tokens] = word_classes.take(stretch["form"].ids)
    return labels


def pair_counts(
    text: TextShare, rows: np.ndarray, labels: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """How often each row, such as a gold tag, has each class in this share."""
    counts = np.zeros(shape, np.int64)
    for start, stretch in text.stretches():
        tokens = slice(text.corpus.offsets[start], text.corpus.offsets[start] + stretch.tokens)
        np.add.at(counts.ravel(), rows[tokens] * np.int64(shape[1]) + labels[tokens], 1)
    return counts


def transition_counts(
    world: World, text: TextShare, labels: np.ndarray, classes: int
) -> np.ndarray:
    """(K + 1, K) for the whole text, the start last."""
    counts = np.zeros((classes + 1) * classes, np.int64)
    for start, stretch in text.stretches():
        own = labels[text.corpus.offsets[start] :][: stretch.tokens].astype(np.int32)
        previous = np.roll(own, 1)
        previous[stretch.offsets[:-1]] = classes
        np.add.at(counts, previous * classes + own, 1)
    return world.sum(counts).reshape(-1, classes)


def tally(world: World, text: TextShare, labels: np.ndarray, classes: int) -> Arrays:
    """The counts of all ranks' labels, on the root. Cell `w * K + k` is word w in class k."""
    transitions = transition_counts(world, text, labels, classes)
    cells, found = map(world.gather_rows, _own_cells(text, labels, classes))
    if not world.is_root:
        return {}
    counts = np.zeros(len(text.words) * classes, np.int64)
    np.add.at(counts, cells, found)
    cells = np.flatnonzero(counts)
    return _tally(cells, counts[cells], transitions)


def _own_cells(text: TextShare, labels: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells that this share has, and their counts. Only its own words take up room."""
    is_own = count_values(text.corpus["form"]) > 0
    words, rows = np.flatnonzero(is_own), np.cumsum(is_own) - 1
    counts = np.zeros(len(words) * classes, np.int64)
    for start, stretch in text.stretches():
        own = labels[text.corpus.offsets[start] :][: stretch.tokens]
        np.add.at(counts, rows.take(stretch["form"].ids) * classes + own, 1)
    cells = np.flatnonzero(counts)
    return words[cells // classes] * classes + cells % classes, counts[cells]


def _tally(cells: np.ndarray, counts: np.ndarray, transitions: np.ndarray) -> Arrays:
    return {"tally/cells": cells, "tally/counts": counts, "tally/transitions": transitions}


def with_tally(world: World, text: TextShare, model: Arrays, classes: int) -> Arrays:
    """The root's model with its tally, which is stored only if nothing else in it gives that."""
    word_classes = world.broadcast(model.get("word_classes"))
    if word_classes is not None:
        labels = labels_by_word(text, word_classes, classes)
        transitions = transition_counts(world, text, labels, classes)
        cells = np.arange(len(word_classes)) * classes + word_classes
        return model and model | _tally(cells, text.word_counts, transitions)
    if (labels := world.broadcast(model.get("labels"))) is not None:
        return model | tally(world, text, labels[text.first_token :], classes)
    return model


def label_counts(start: Arrays) -> np.ndarray:
    """How often each word has each class, from a tally."""
    cells, classes = start["tally/cells"], start["tally/transitions"].shape[1]
    counts = np.zeros((cells[-1] // classes + 1, classes), np.float32)
    counts.ravel()[cells] = start["tally/counts"]
    return counts


def word_classes_of(start: Arrays) -> np.ndarray:
    """Each word's most frequent class."""
    if "word_classes" in start:
        return start["word_classes"].astype(np.int32)
    return label_counts(start).argmax(axis=1).astype(np.int32)


def softened(counts: np.ndarray) -> np.ndarray:
    return (1 - DOUBT) * counts + DOUBT * counts.mean(axis=1, keepdims=True)


def smoothed_transitions(counts: np.ndarray) -> np.ndarray:
    smoothed = counts.astype(np.float32) + _TRANSITION_PRIOR
    return smoothed / smoothed.sum(axis=1, keepdims=True)


def transitions_of(start: Arrays) -> np.ndarray:
    """p(class | previous class), the start last."""
    if "transitions" in start:
        return np.vstack([start["transitions"], start["start"]])
    return smoothed_transitions(start["tally/transitions"])


def transition_arrays(transitions: np.ndarray) -> Arrays:
    """A (K + 1, K) table as a model stores it."""
    return {"transitions": transitions[:-1], "start": transitions[-1]}


def hard_model(word_classes: np.ndarray, transitions: np.ndarray) -> Arrays:
    """One class per word, with the `transition_counts`, which help to place unseen words."""
    smoothed = smoothed_transitions(transitions)
    return {"word_classes": word_classes.copy()} | transition_arrays(smoothed)


def class_counts(model: Arrays, classes: int) -> np.ndarray:
    """The training tokens in each class. Earlier releases stored only the labels."""
    if "class_counts" in model:
        return model["class_counts"]
    return np.bincount(model["labels"], minlength=classes)


def estimated_class_counts(model: Arrays, classes: int) -> np.ndarray:
    """The tokens in each class, as far as the words' counts and p(word | class) tell."""
    counts = model["word_counts"]
    if "word_classes" in model:
        return np.bincount(model["word_classes"], counts, classes).astype(np.int64)
    common = np.argsort(-counts, stable=True)[:_SIZE_WORDS]
    table = model["theta" if "theta" in model else "emissions"][common]
    table = table.reshape(len(common), -1, classes).mean(axis=1) + np.float32(1e-30)
    shares, weights = np.ones(classes), counts[common] / counts[common].sum()
    for _ in range(_SIZE_ROUNDS):
        shares *= np.einsum("w,wk->k", weights / np.einsum("wk,k->w", table, shares), table)
    return np.rint(shares * counts.sum()).astype(np.int64)
