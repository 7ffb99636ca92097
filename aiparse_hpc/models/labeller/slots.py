"""The slots of each word's features, in a finished tree."""

import numpy as np

from aiparse_hpc.compiled.casts import int64
from aiparse_hpc.compiled.jit import inner
from aiparse_hpc.features.hashed_corpus import HashedCorpus
from aiparse_hpc.features.keys import SentenceSpace, describe, find_slots
from aiparse_hpc.features.pairs import fill_pair, neighbours
from aiparse_hpc.features.templates import ARC, Features


@inner
def fill_slots(
    features: Features,
    text: HashedCorpus,
    heads: np.ndarray,
    sentences: np.ndarray,
    space: SentenceSpace,
    slots: np.ndarray,
) -> None:
    """Give each word of the sentences a row of `slots`. Its own tree is the guiding tree."""
    row = 0
    for sentence in sentences:
        n = describe(features, text, heads, sentence, space)
        for child in range(1, n + 1):
            head = max(int64(heads[text.offsets[sentence] + child - 1]), 0)
            fill_pair(space.atoms, space.places, head, child, True, space.pair)
            inside, outside = neighbours(space.places, n, head, child)
            for template in range(find_slots(features, space, ARC, (head, child, inside, outside))):
                slots[row, template] = space.slots[template]
            row += 1
