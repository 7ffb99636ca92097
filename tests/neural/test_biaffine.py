"""The biaffine parser's distance bands, draft and side task, against examples worked by hand."""

import numpy as np
import torch

from aiparse_hpc.corpus.corpus import NO_HEAD
from aiparse_hpc.models.biaffine.arcs import distance_bands
from aiparse_hpc.models.biaffine.draft import relatives
from aiparse_hpc.models.biaffine.valency import arc_kinds


def test_bands_tell_the_side_the_distance_and_the_root():
    assert distance_bands(3).tolist() == [[0, 0, 1, 2], [0, 14, 0, 1], [0, 15, 14, 0]]
    bands = distance_bands(200)
    assert bands[0, [9, 10, 12, 13, 200]].tolist() == [7, 8, 8, 9, 13]
    assert bands[-1, 1] == bands.max() == 26
    np.testing.assert_array_equal(bands[:3, :4], distance_bands(3))


def test_a_partial_tree_shows_which_dependents_a_word_has_but_not_which_it_lacks():
    root, subject, adverb, unknown = 0, 1, 2, -1
    # "dogs bark loudly", and the same without the last word's head.
    heads = np.array([2, 0, 2, 2, 0, NO_HEAD])
    relations = np.array([subject, root, adverb, subject, root, unknown])
    own, has, is_known = arc_kinds(np.array([3, 3]), heads, relations, kinds=6)
    assert own.tolist() == [2, 1, 5, 2, 1, unknown]
    assert np.argwhere(has).tolist() == [[1, 2], [1, 5], [4, 2]]
    assert is_known[:3].all()
    np.testing.assert_array_equal(is_known[3:], has[3:])


def test_a_certain_draft_shows_each_word_its_relatives():
    # "the dogs bark very loudly". A vector has a 1 in the place of its word, with the root at 0.
    heads, names = [2, 3, 0, 5, 3], torch.eye(6)[None]
    found = relatives(names[:, heads], names, names[:, 1:])[0].view(5, 5, 6)
    by_word = [[(kind > 0).nonzero().ravel().tolist() for kind in word] for word in found]
    assert by_word[0] == [[2], [3], [], [], []]
    assert by_word[1] == [[3], [0], [1], [], [5]]
    assert by_word[2] == [[0], [], [2], [5], []]
    assert by_word[4] == [[3], [0], [4], [], [2]]
