"""What the tagger's kernels are given, and the space in which they work."""

from typing import NamedTuple

import numpy as np

from aiparse_hpc.models.tagger.lexicon import Words
from aiparse_hpc.models.tagger.tagset import Tags
from aiparse_hpc.models.tagger.templates import (
    Templates,
)

# A score below every real one.
NEVER = -(1 << 30)


class Text(NamedTuple):
    """Sentences as the kernels read them. `types` gives each token's row in `words`."""

    offsets: np.ndarray
    is_caseless: np.ndarray
    types: np.ndarray
    classes: np.ndarray
    words: Words


class Search(NamedTuple):
    """How widely to look. Scores are in the table's units."""

    # So many tags that a rare word was never seen with are among its candidates.
    guesses: int
    # A candidate goes on to the second choice if its first score is so close to the best.
    beam: int
    # How much the neighbours' tags count. They are wrong more often in new text than in training.
    trust: float
    # A rival counts if its last score is so close to the best.
    closeness: int


class Gold(NamedTuple):
    """What is right, by token. Without tokens it asks for tagging alone."""

    # Rows like those of `Tags.values`, with UNKNOWN where a value is not given.
    values: np.ndarray = np.zeros((0, 0), np.int32)
    # The lemma's atom, and a bit for each casing that gives it. Both are 0 if it is not given.
    lemmas: np.ndarray = np.zeros(0, np.uint32)
    casings: np.ndarray = np.zeros(0, np.uint8)


class Practice(NamedTuple):
    """How training makes the task harder than it will be."""

    # The lead that a right tag needs for each of the rival's wrong columns, and that of a lemma.
    margins: np.ndarray = np.zeros(0, np.int64)
    lemma_margin: int = 0
    # The shares of features that are left out, and of sentences whose case is hidden.
    dropout: float = 0.0
    case_dropout: float = 0.0
    seed: int = 0


class Sentence(NamedTuple):
    start: int
    length: int
    is_caseless: bool


class Work(NamedTuple):
    """The model and the space for one sentence. Rows are by position in the sentence."""

    table: np.ndarray
    mask: int
    templates: Templates
    tags: Tags
    search: Search
    has_lemmas: bool
    text: Text
    gold: Gold
    practice: Practice
    # Each token's features by template, with -1 for none, and its candidates with their scores.
    slots: np.ndarray
    candidates: np.ndarray
    counts: np.ndarray
    word_scores: np.ndarray
    chosen: np.ndarray
    # For one token at a time.
    scores: np.ndarray
    part_scores: np.ndarray
    node_scores: np.ndarray
    updates: np.ndarray
    # How many updates there are, even if they do not fit, and how many tags were wrong.
    tally: np.ndarray
