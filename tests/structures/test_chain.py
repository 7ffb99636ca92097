"""The chain models against enumeration of every class sequence, and finite differences."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.corpus.vectors.word_vectors import TokenVectors
from aiparse_hpc.features.attributes import Templates
from aiparse_hpc.models.induction.em.baum_welch import BaumWelch
from aiparse_hpc.models.induction.em.emissions import Categorical
from aiparse_hpc.models.induction.em.gaussian import Gaussian
from aiparse_hpc.models.induction.feature_hmm.softmaxes import Softmaxes
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.latent_crf.autoencoder import Autoencoder
from aiparse_hpc.models.induction.settings import FeatureHmmSettings
from aiparse_hpc.parallel.rows import Shards
from aiparse_hpc.parallel.world import World

SENTENCES = st.lists(
    st.lists(st.sampled_from("abcD"), min_size=1, max_size=4), min_size=1, max_size=9
)
TEXT = Corpus.of(form=[list("abDa"), list("c"), list("Dab"), list("bb"), list("acD"), list("ca")])


def baum_welch(corpus, classes):
    words = corpus["form"]
    return BaumWelch(Shards(World(), len(words.values)), TextShare.of(corpus), words.ids, classes)


def paths(corpus, classes):
    """For each sentence: its tokens, and every class sequence with each one's predecessors."""
    for start, stop in itertools.pairwise(corpus.offsets):
        labels = np.array(list(itertools.product(range(classes), repeat=stop - start)))
        yield np.arange(start, stop), labels, np.insert(labels[:, :-1], 0, classes, axis=1)


@given(SENTENCES, st.sampled_from([1, 2, 3, 5]), st.integers(0, 99))
def test_baum_welch_matches_enumeration(sentences, classes, seed):
    corpus, random = Corpus.of(form=sentences), np.random.default_rng(seed)
    words = corpus["form"].ids
    transitions = random.dirichlet(np.ones(classes), classes + 1)
    emissions = random.dirichlet(np.ones(words.max() + 1), classes).T
    loss, edges, counts, best = 0, np.zeros_like(transitions), np.zeros_like(emissions), []
    for tokens, labels, before in paths(corpus, classes):
        chances = (transitions[before, labels] * emissions[words[tokens], labels]).prod(axis=1)
        loss -= np.log(chances.sum())
        np.add.at(edges, (before, labels), chances[:, None] / chances.sum())
        np.add.at(counts, (words[tokens], labels), chances[:, None] / chances.sum())
        best.append((labels, chances))

    chain = baum_welch(corpus, classes)
    table = chain.shards.select(emissions, 16)
    decoded = corpus.by_sentence(chain.decode(transitions, table))
    for found, (labels, chances) in zip(decoded, best, strict=True):
        assert chances[labels.tolist().index(found)] == pytest.approx(chances.max(), rel=1e-4)
    found_loss, found_edges = chain.expect(transitions, table, table)
    assert found_loss == pytest.approx(loss, abs=1e-4)
    np.testing.assert_allclose(found_edges, edges, atol=1e-4)
    np.testing.assert_allclose(chain.shards.gather(table)[:, :classes], counts, atol=1e-4)


@pytest.mark.lanes
@pytest.mark.parametrize("classes", [17, 45, 70])
def test_wide_tables_and_long_sentences_match_the_textbook_recursion(classes):
    random = np.random.default_rng(classes)
    corpus = Corpus.of(form=[random.choice(list("abcde"), n).tolist() for n in (1500, 3, 700, 1)])
    transitions = random.dirichlet(np.full(classes, 0.3), classes + 1).clip(1e-10)
    emissions = random.dirichlet(np.ones(5), classes).T
    loss = 0
    for sentence in corpus.by_sentence(corpus["form"].ids):
        alpha = transitions[-1]
        for word in sentence:
            alpha = alpha * emissions[word]
            loss -= np.log(alpha.sum())
            alpha = alpha / alpha.sum() @ transitions[:-1]
    chain = baum_welch(corpus, classes)
    table = chain.shards.select(emissions, -(-classes // 16) * 16)
    found, edges = chain.expect(transitions, table, table)
    assert found == pytest.approx(loss, rel=1e-6)
    assert edges.sum() == pytest.approx(corpus.tokens, rel=1e-5)
    np.testing.assert_allclose(
        chain.shards.gather(table).sum(axis=1), np.bincount(corpus["form"].ids), rtol=1e-5
    )


class SmallCrf:
    """An autoencoder with random parameters, beside its definition."""

    classes = 3

    def __init__(self, kind, spread=1.0):
        random, words = np.random.default_rng(5), TEXT["form"].ids
        self.vectors = random.normal(size=(4, 2)).astype(np.float32)
        self.theta = (
            Gaussian(World(), TokenVectors(words, self.vectors), self.classes)
            if kind == "gaussian"
            else Categorical(World(), 4, self.classes, "theta", by_pair=kind == "pair")
        )
        self.theta.randomise(lambda shape: random.standard_normal(shape, np.float32))
        templates = Templates(["transition", "word", "word-1", "capital_inside"])
        self.crf = Autoencoder(InductionTask(TextShare.of(TEXT), 3, 1), templates, self.theta)
        self.shards = self.crf.weight_shards
        self.weights = spread * random.normal(size=(self.shards.rows, self.classes))
        rows = np.arange(self.classes + 1, self.shards.rows)
        self.row = dict(zip(self.crf.names(rows), rows, strict=True))

    def log_theta(self):
        """[word, previous class, class]"""
        arrays = self.theta.arrays()
        if "means" in arrays:
            spread = np.sqrt(arrays["variances"])
            table = norm.logpdf(self.vectors[:, None], arrays["means"], spread).sum(axis=2)
        else:
            table = np.log(arrays["theta"])
        return np.broadcast_to(
            table.reshape(4, -1, self.classes), (4, self.classes + 1, self.classes)
        )

    def scores(self, weights):
        words, forms, log_theta = TEXT["form"].ids, TEXT["form"].tokens(), self.log_theta()
        for tokens, labels, before in paths(TEXT, self.classes):
            free = weights[before, labels].sum(axis=1)
            for i, token in enumerate(tokens):
                names = [f"word={forms[token]}", f"word-1={forms[token - 1] if i else ''}"]
                names += ["capital_inside=yes"] * (i > 0 and forms[token] == "D")
                free += sum(weights[self.row[name], labels[:, i]] for name in names)
            clamped = free + log_theta[words[tokens], before, labels].sum(axis=1)
            yield free, clamped, (words[tokens], before, labels)

    def loss(self, weights):
        return sum(
            logsumexp(free) - logsumexp(clamped) for free, clamped, _ in self.scores(weights)
        )


@pytest.mark.lanes
@pytest.mark.parametrize("kind", ["class", "pair", "gaussian"])
def test_crf_loss_gradient_and_viterbi(kind):
    small = SmallCrf(kind)
    own, gradient = small.shards.select(small.weights, 16), small.shards.zeros(16)
    assert small.crf.loss(own, gradient) == pytest.approx(small.loss(small.weights), abs=1e-4)
    # A pass without the gradient gives the same loss, and leaves nothing behind for the next.
    again = small.shards.zeros(16)
    assert small.crf.loss(own) == small.crf.loss(own, again)
    np.testing.assert_array_equal(again, gradient)
    gradient = small.shards.gather(gradient)
    for place in np.ndindex(small.weights.shape):
        nudge = np.zeros_like(small.weights)
        nudge[place] = 1e-5
        derivative = (small.loss(small.weights + nudge) - small.loss(small.weights - nudge)) / 2e-5
        assert gradient[place] == pytest.approx(derivative, abs=1e-4)
    best = [parts[2][clamped.argmax()] for _, clamped, parts in small.scores(small.weights)]
    assert small.crf.decode(own).tolist() == np.concatenate(best).tolist()


@pytest.mark.parametrize("kind", ["class", "pair"])
def test_the_theta_step_normalises_the_posterior_counts(kind):
    small = SmallCrf(kind)
    counts = np.full((4, 4, 3), 1e-30)
    for _, clamped, places in small.scores(small.weights):
        np.add.at(counts, places, np.exp(clamped - logsumexp(clamped))[:, None])
    counts = counts if kind == "pair" else counts.sum(axis=1)
    small.crf.update_theta(small.shards.select(small.weights, 16))
    theta = small.theta.arrays()["theta"]
    np.testing.assert_allclose(theta, counts / counts.sum(axis=0), atol=1e-4)
    np.testing.assert_allclose(theta.sum(axis=0), 1, atol=1e-6)


@pytest.mark.parametrize("kind", ["class", "pair"])
def test_extreme_weights_stay_finite(kind):
    small = SmallCrf(kind, spread=1e4)
    gradient = small.shards.zeros(16)
    assert 0 <= small.crf.loss(small.shards.select(small.weights, 16), gradient) < 1e3
    assert np.abs(gradient).max() <= TEXT.tokens


def test_the_gaussian_step_gives_weighted_means():
    random = np.random.default_rng(0)
    vectors = random.normal(5, 3, size=(600, 3)).astype(np.float32)
    gaussian = Gaussian(World(), TokenVectors(np.arange(600, dtype=np.int32), vectors), 2)
    posteriors = random.dirichlet([1, 1], 600)
    gaussian.table = gaussian.shards.select(posteriors, 16)
    gaussian.maximise()
    for k in range(2):
        mean = np.average(vectors, 0, posteriors[:, k])
        np.testing.assert_allclose(gaussian.arrays()["means"][k], mean, atol=0.01)
        variance = np.average((vectors - mean) ** 2, 0, posteriors[:, k])
        np.testing.assert_allclose(gaussian.arrays()["variances"][k], variance, rtol=0.01)


@pytest.mark.lanes
@pytest.mark.parametrize("objective", ["marginal", "complete"])
def test_feature_hmm_gradients(objective):
    model = Softmaxes(
        World(), TextShare.of(TEXT), 3, FeatureHmmSettings(features=["word", "capital"])
    )
    weights, gradient, unused = (model.shards.zeros(16) for _ in range(3))
    weights[: model.rows, :3] = np.random.default_rng(1).normal(size=(model.rows, 3))
    tables = model.model(weights)
    transitions, loss = np.vstack([tables["transitions"], tables["start"]]), 0
    scores = tables["weights"][:4] + np.outer(
        np.array(TEXT["form"].values) == "D", tables["weights"][4]
    )
    emissions = np.exp(scores - logsumexp(scores, axis=0))
    for tokens, labels, before in paths(TEXT, 3):
        chances = transitions[before, labels] * emissions[TEXT["form"].ids[tokens], labels]
        loss -= np.log(chances.prod(axis=1).sum())
    assert model.expect(weights)[0] == pytest.approx(loss, abs=1e-4)

    function = getattr(model, objective)
    function(weights, gradient)
    for place in np.ndindex(model.rows, 3):
        nudge = np.zeros_like(weights)
        nudge[place] = 0.01
        derivative = (function(weights + nudge, unused) - function(weights - nudge, unused)) / 0.02
        assert gradient[place] == pytest.approx(derivative, abs=2e-3)
