"""The factored arc scores against the plain formula."""

import numpy as np
import pytest
from kernel_reference import (
    KERNELS,
    TRAINING,
    RandomText,
    all_arcs,
    arc_vector,
    as_matrix,
    features,
    kernel_matrix,
    set_up,
)

from aiparse_hpc.errors import InputError
from aiparse_hpc.models.kernel_perceptron.arcs.vectors import arc_vectors
from aiparse_hpc.models.kernel_perceptron.dual import DualModel
from aiparse_hpc.models.kernel_perceptron.primal import PrimalModel
from aiparse_hpc.models.kernel_perceptron.tiles.scoring import TileScorer
from aiparse_hpc.parallel.world import World

EVERYTHING = "c2v_tl_p0v_lbf_between_p-1v_dir_c0v_rbf_root_nl"
PARTS = ("p0v", "p-9v", "c1v", "tl", "rl", "l", "nl", "lbf", "rbf", "dir", "root", "between")


def random_model(encoder, count):
    """A model, and the function that lists the terms of each row's score."""
    chance = np.random.default_rng(2)
    arcs = np.array([a for s, n in enumerate(TRAINING.corpus.lengths) for a in all_arcs(s, n)])
    arcs = np.concatenate([arcs[:5], chance.permutation(arcs)[:count]]).astype(np.int32)
    alpha = chance.normal(size=len(arcs)).astype(np.float32)
    theirs = features(encoder.settings, TRAINING.sentences, arcs)
    if encoder.is_primal:
        weights = {"weights/averaged": (alpha @ theirs).astype(np.float32)}
        model = PrimalModel(encoder.layout(), encoder.order, weights)
    else:
        training = encoder.tokens(TRAINING.corpus, TRAINING.vectors)
        names = [f"hypotheses/{name}" for name in ("sentence", "head", "child", "averaged")]
        scorer = TileScorer(encoder.kernel(training), World())
        model = DualModel(scorer, dict(zip(names, [*arcs.T, alpha], strict=True)))
    return model, lambda ours: kernel_matrix(encoder.settings.kernel, ours, theirs) * alpha


def check(encoder, lengths, count, precision=3e-6):
    text = RandomText(lengths, seed=3)
    model, plainly = random_model(encoder, count)
    matrices = model.scores(encoder.tokens(text.corpus, text.vectors), [np.arange(len(lengths))])
    for sentence, (n, matrix) in enumerate(zip(lengths, matrices, strict=True)):
        ours = features(encoder.settings, text.sentences, all_arcs(sentence, n))
        terms = plainly(ours)
        found = matrix * (1 - np.eye(n + 1))
        rounding = precision * np.abs(terms).sum(axis=1).max() + 1e-6
        np.testing.assert_allclose(found, as_matrix(n, terms.sum(axis=1)), atol=rounding)


@pytest.mark.parametrize("transform", ["linear", "quadratic", "cubic"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("part", PARTS)
def test_each_part_with_each_kernel_and_transform(part, kernel, transform):
    # A raw length to the power of 24 is past float32.
    function = KERNELS[kernel] | ({"degree": 1} if transform != "linear" else {})
    # A distance is a difference of squared lengths, which a transformed raw length makes huge.
    cancels = part in ("rl", "l") and kernel == "rbf" and transform != "linear"
    encoder = set_up(f"c0v_{part}", function, transform)
    check(encoder, [1, 12, 3], count=30, precision=1e-4 if cancels else 3e-6)


@pytest.mark.lanes
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("pattern", [EVERYTHING, EVERYTHING.replace("between_", "")])
def test_many_tiles_and_long_sentences(pattern, kernel):
    check(set_up(pattern, KERNELS[kernel]), [7, 1, 43, 2, 30, 5, 31, 11, 9], count=600)


@pytest.mark.lanes
@pytest.mark.parametrize("transform", ["quadratic", "cubic"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_all_parts_under_a_transform(kernel, transform):
    pattern = "p1v_between_lbf_rbf_dir_root_c0v_nl"
    check(set_up(pattern, KERNELS[kernel], transform), [7, 1, 13], count=270)


def test_an_odd_degree_and_a_negative_bias():
    check(set_up("p0v_c0v_tl", {"degree": 5, "bias": -1}), [6, 8], count=40)


def test_a_score_ignores_the_other_sentences_and_the_threads(monkeypatch):
    encoder, text = set_up(EVERYTHING, KERNELS["polynomial"]), RandomText([7, 40, 3, 12], seed=4)
    tokens = encoder.tokens(text.corpus, text.vectors)
    together = list(random_model(encoder, 900)[0].scores(tokens, [np.arange(4)]))
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    alone = random_model(encoder, 900)[0].scores(tokens, np.split(np.arange(4), 4))
    for one, other in zip(together, alone, strict=True):
        np.testing.assert_array_equal(one, other)


def test_vectors_are_written_out_in_the_order_of_the_pattern():
    encoder, arcs = set_up(EVERYTHING, KERNELS["polynomial"]), all_arcs(2, 9)
    tokens = encoder.tokens(TRAINING.corpus, TRAINING.vectors)
    expected = [arc_vector(EVERYTHING, TRAINING.sentences[2], h, c, 0.6, 0.8) for _, h, c in arcs]
    np.testing.assert_allclose(arc_vectors(encoder.layout(), tokens, arcs), expected, atol=1e-6)


def test_an_overflow_is_refused():
    with pytest.raises(InputError, match="too much for float32"):
        check(set_up("p0v_rl", KERNELS["polynomial"], "cubic"), [40], count=1)
