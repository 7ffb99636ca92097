"""Long lists of words as a model stores them: one string, with a word on each line.

HDF5 takes a microsecond for each string that it reads, which for a pipeline's lexicons would be a
twentieth of the time that the command line takes for a sentence.
"""

from collections.abc import Iterable

import numpy as np

from aiparse_hpc.corpus.corpus import strings


def as_lines(words: Iterable[str]) -> np.ndarray:
    return strings(["\n".join(words)])


def words_in(texts: Iterable[str]) -> list[str]:
    """The words on the lines of any number of strings."""
    return "\n".join(texts).split("\n") if (texts := list(texts)) else []
