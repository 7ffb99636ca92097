"""The models with one class per word, against enumeration and their own definitions."""

import copy
import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy import integrate

import aiparse_hpc
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.models.induction.clusters import exchange, proposals
from aiparse_hpc.models.induction.clusters import stage as clusters_stage
from aiparse_hpc.models.induction.clusters.batched_stage import BatchedClusters
from aiparse_hpc.models.induction.clusters.graph import count_pairs, saturated, word_graph
from aiparse_hpc.models.induction.clusters.paths import bit_strings
from aiparse_hpc.models.induction.clusters.regrouping import merging_costs
from aiparse_hpc.models.induction.clusters.settings import ClusterSettings
from aiparse_hpc.models.induction.clusters.stage import Clusters
from aiparse_hpc.models.induction.clusters.voting import Votes, vote
from aiparse_hpc.models.induction.inducer import InductionTask
from aiparse_hpc.models.induction.pitman_yor.hyperparameters import Seating
from aiparse_hpc.models.induction.pitman_yor.stage import PitmanYorHmm
from aiparse_hpc.models.induction.pitman_yor.type_sampler import sweep
from aiparse_hpc.models.induction.settings import PypSettings
from aiparse_hpc.models.induction.tagging import predictor
from aiparse_hpc.parallel.world import World

A, B = 0.5, 1.0


def franchise_probability(events, outcomes):
    """The sum over all seatings of (context, outcome) events, by the chain rule."""
    states = {frozenset(): 1.0}
    for context, outcome in events:
        following = Counter()
        for state, chance in states.items():
            counts = Counter(dict(state))
            for depth in range(3):
                here = context[depth:]
                total = counts["n", here] + B
                join = (counts["n", here, outcome] - A * counts["t", here, outcome]) / total
                opening = (A * counts["t", here] + B) / total
                counts.update([("n", here), ("n", here, outcome)])
                if join:
                    following[frozenset(counts.items())] += chance * join
                counts.update([("t", here), ("t", here, outcome)])
                chance *= opening
            following[frozenset(counts.items())] += chance / outcomes
        states = following
    return sum(states.values())


def trigrams(symbols):
    padded = ["#", "#", *symbols, "#"]
    return [(tuple(padded[i : i + 2]), padded[i + 2]) for i in range(len(symbols) + 1)]


def joint_probability(sentences, class_of, classes):
    events = [event for s in sentences for event in trigrams([class_of[word] for word in s])]
    chance = franchise_probability(events, classes + 1)
    alphabet = len(set("".join(class_of))) + 1
    for k in range(classes):
        seen = Counter()
        for word in (word for s in sentences for word in s if class_of[word] == k):
            chance *= (seen[word] - A if seen[word] else A * len(seen) + B) / (seen.total() + B)
            seen[word] += 1
        chance *= franchise_probability([e for word in seen for e in trigrams(word)], alphabet)
    return chance


def test_the_sampler_visits_classes_as_often_as_enumeration_says():
    sentences = [["a", "ab", "a"], ["b", "ab"], ["a", "bb"]]
    corpus = Corpus.of(form=sentences)
    words = corpus["form"].values
    exact = {
        classes: joint_probability(sentences, dict(zip(words, classes, strict=True)), 2)
        for classes in itertools.product(range(2), repeat=len(words))
    }
    chain = PitmanYorHmm(
        World(), InductionTask(TextShare.of(corpus), classes=2, seed=1), PypSettings()
    ).restarts[0]
    order, draws, visits = np.arange(len(words)), np.array([7], np.uint64), Counter()
    for _ in range(60_000):
        sweep(chain.context, chain.spelling, chain.lexicon, order, draws)
        visits[tuple(chain.lexicon.classes[:-1].tolist())] += 1
    total = sum(exact.values())
    assert max(exact.values()) > 3 * min(exact.values())
    for classes, chance in exact.items():
        assert visits[classes] / visits.total() == pytest.approx(chance / total, abs=0.008)


def test_hyperparameters_are_drawn_from_their_posterior():
    seating = Seating(np.array([9]), np.array([3]), np.array([5, 3, 1]))

    def likelihood(a, b):
        steps = [b, *(n - a for n in (1, 2, 3, 4)), b + a, 1 - a, 2 - a, b + 2 * a]
        return math.prod(steps) / math.prod(b + n for n in range(9))

    def moment(f):
        return integrate.dblquad(
            lambda b, a: f(a, b) * likelihood(a, b) * b**9 * math.exp(-10 * b) * 1e12, 0, 1, 0, 8
        )[0]

    assert seating.log_probability(0.3, 2) == pytest.approx(math.log(likelihood(0.3, 2)))
    random, draws = np.random.default_rng(0), [(0.5, 1.0)]
    for _ in range(1500):
        draws.append(seating.resample(*draws[-1], random))
    means = np.array([moment(lambda a, b: a), moment(lambda a, b: b)]) / moment(lambda a, b: 1)
    np.testing.assert_allclose(np.mean(draws, axis=0), means, atol=0.03)


@pytest.fixture(params=[0, 3], ids="saturation {}".format)
def clustering(request, sample):
    """A word graph, its terms and four random classes."""
    corpus = read_source([sample / "synthetic.eng"], reading=Reading(limit=40)).corpus
    corpus = Corpus.join([corpus, Corpus.of(form=[["the", "the", "the", "boat"]])])
    random, words = np.random.default_rng(0), len(corpus["form"].values)
    pairs = saturated(count_pairs(World(), corpus), request.param)
    graph = word_graph(World(), pairs, random.integers(-1, 3, (words, 2)) * [1, 4])
    classes = np.append(random.integers(4, size=words), 4).astype(np.int32)
    return graph, exchange.Terms.of(graph, 4, 0.7), classes


def test_an_exchange_move_picks_the_class_of_least_loss(clustering):
    graph, terms, classes = clustering
    counts, words = exchange.count(graph, classes), len(classes) - 1
    for word in range(words):
        losses = []
        for k in range(4):
            moved = np.where(np.arange(words + 1) == word, k, classes)
            losses.append(exchange.loss(exchange.count(graph, moved), terms))
        exchange.sweep(graph, terms, counts, np.array([word]), 4)
        assert losses[classes[word]] == pytest.approx(min(losses), abs=1e-6)
        assert exchange.loss(counts, terms) == pytest.approx(min(losses), abs=1e-6)


def test_pairs_count_the_texts_bigrams():
    sentences = [["a", "b", "a", "a"], ["b"], ["a", "b", "c"]]
    corpus = Corpus.of(form=sentences)
    names = [*corpus["form"].values, "#"]
    pairs = zip(*count_pairs(World(), corpus), strict=True)
    expected = Counter(pair for s in sentences for pair in itertools.pairwise(["#", *s, "#"]))
    assert sorted(((names[a], names[b]), n) for a, b, n in pairs) == sorted(expected.items())


def test_a_batch_foresees_nearly_the_gains_that_recounting_finds(clustering):
    graph, terms, classes = clustering
    counts, weights = exchange.count(graph, classes), proposals.Weights.of(graph, 0.7)
    before = exchange.loss(counts, terms)
    assert proposals.loss(counts, weights) == pytest.approx(before)
    gains = proposals.all_gains(graph, proposals.Counts.of(counts), weights)
    for (word, k), gain in np.ndenumerate(gains):
        moved = exchange.count(graph, np.where(np.arange(len(classes)) == word, k, classes))
        error = 0.01 + 0.08 * graph.frequency[word]
        assert gain == pytest.approx(before - exchange.loss(moved, terms), abs=error)


def test_neighbours_that_move_together_leave_the_counts_true(clustering):
    graph, _, classes = clustering
    random, counts = np.random.default_rng(1), proposals.Counts.of(exchange.count(graph, classes))
    words = random.permutation(len(classes) - 1)[5:]
    moves = np.column_stack([words, (classes[words] + 1) % 4, words]).astype(np.int32)
    parts = [(0, 20), (20, 20), (20, len(moves))]
    contexts = np.vstack([proposals.contexts_of_moves(graph, counts, moves, *p) for p in parts])
    proposals.apply_moves(graph, counts, moves, contexts)
    assert classes[words].tolist() == moves[:, 1].tolist()
    for kept, recounted in zip(counts.clustering, exchange.count(graph, classes), strict=True):
        np.testing.assert_array_equal(kept, recounted)
    np.testing.assert_array_equal(counts.transposed, counts.clustering.bigrams.T)


def test_a_small_class_admits_only_the_word_that_gains_most():
    moves = np.array([[0, 0, 5], [1, 1, 1], [2, 0, 9], [3, 1, 2]], np.int32)
    admitted = proposals.admitted(moves, frequency=np.full(4, 10), tokens=np.array([0, 1000]))
    assert admitted.tolist() == moves[1:].tolist()


@pytest.fixture(scope="module")
def text(sample):
    return TextShare.of(read_source([sample / "synthetic.eng"], reading=Reading(limit=300)).corpus)


@pytest.mark.parametrize("classes", [1, 12, 1100])
def test_batches_end_near_the_loss_of_single_moves(text, classes):
    task, losses = InductionTask(text, classes, seed=1), []
    for kind, batches in ((Clusters, 0), (BatchedClusters, 8)):
        stage = kind(World(), task, ClusterSettings(batches=batches, iterations=5))
        while not stage.finished:
            stage.step()
        losses.append(stage.scores()["loss"])
    assert losses[1] == pytest.approx(losses[0], rel=0.02)


def test_a_sweep_resumes_from_any_of_its_pauses(text, monkeypatch):
    def new_stage():
        return Clusters(World(), InductionTask(text, 12, seed=1), ClusterSettings())

    whole, paused, saves = new_stage(), new_stage(), []
    whole.step()
    monkeypatch.setattr(clusters_stage, "_WORK_PER_PAUSE", 10_000)
    paused.pause = lambda: saves.append(copy.deepcopy((paused.model(), paused.state())))
    paused.step()
    assert len(saves) > 3
    for save in saves:
        resumed = new_stage()
        resumed.restore(*save)
        resumed.step()
        assert resumed.model()["word_classes"].tolist() == whole.model()["word_classes"].tolist()


def test_classes_with_like_neighbours_have_like_paths():
    kinds = np.arange(40) % 4
    rates = np.array([[1, 1, 90, 60], [1, 1, 60, 90], [90, 60, 1, 1], [60, 90, 1, 1]])
    paths = bit_strings(rates[np.ix_(kinds, kinds)] * 100)
    assert sum(2.0 ** -len(path) for path in set(paths)) == 1
    assert len(set(paths)) == 40
    for depth, groups in ((1, kinds // 2), (2, kinds)):
        assert len({(p[:depth], group) for p, group in zip(paths, groups, strict=True)}) == 2**depth


def test_a_merge_costs_what_recounting_says(clustering):
    graph, terms, classes = clustering
    counts = exchange.count(graph, classes)
    costs = merging_costs(counts, terms)
    for b, a in itertools.combinations(range(4), 2):
        merged = exchange.count(graph, np.where(classes == a, b, classes))
        rise = exchange.loss(merged, terms) - exchange.loss(counts, terms)
        assert costs[a, b] == pytest.approx(rise, abs=1e-6)


@pytest.mark.parametrize(("classes", "share"), [(1, 1), (12, 0.25), (12, 1), (400, 0.1)])
def test_regrouping_never_raises_the_loss(sample, classes, share):
    corpus = read_source([sample / "synthetic.eng"], reading=Reading(limit=100)).corpus
    stage = Clusters(
        World(),
        InductionTask(TextShare.of(corpus), classes, seed=1),
        ClusterSettings(regroup=share),
    )
    losses = [stage.improve().objective for _ in range(12)]
    assert losses == sorted(losses, reverse=True)
    assert classes != 12 or losses[-1] < losses[1]
    assert stage.parameters()["word_classes"].max() < classes


def test_voting_sees_through_renamed_classes():
    truth = np.repeat(np.arange(3), 5)
    runs = [truth.copy(), (truth + 1) % 3, (truth + 2) % 3]
    for number, run in enumerate(runs):
        run[5 * number] = (run[5 * number] + 1) % 3
    assert vote(runs, np.ones(15), 3).tolist() == truth.tolist()


def test_votes_elect_whom_a_full_table_does():
    random, votes, table = np.random.default_rng(0), Votes(200, 7), np.zeros((200, 7))
    for ballot in random.integers(7, size=(6, 200)):
        votes.add(ballot)
        table[np.arange(200), ballot] += 1
        assert votes.winners().tolist() == table.argmax(axis=1).tolist()


@pytest.fixture(scope="module", params=["clusters", "pyp-hmm"])
def model(request, sample, tmp_path_factory):
    settings = {"model": request.param, "classes": 12, "truecase": False, "paths": True}
    changes = [f"data.train={sample}/synthetic.eng", f"output={tmp_path_factory.mktemp('run')}"]
    changes += ["pyp.iterations=3"] * (request.param == "pyp-hmm")
    return aiparse_hpc.train(settings, changes, quiet=True)


def test_the_table_of_classes_agrees_with_the_text_and_its_labels(model, sample):
    words = (sample / "synthetic.eng").read_text().split()
    pairs = Counter(zip(words, (model.path / "train.labels").read_text().split(), strict=True))
    rows = [line.split("\t") for line in (model.path / "classes.tsv").read_text().splitlines()]
    assert sorted(rows) == sorted([word, label, str(n)] for (word, label), n in pairs.items())
    assert rows == sorted(rows, key=lambda row: (int(row[1]), -int(row[2])))
    paths = [line.split("\t") for line in (model.path / "paths.tsv").read_text().splitlines()]
    assert sorted(row[1:] for row in paths) == sorted(row[::2] for row in rows)
    class_of = {word: label for word, label, _ in rows}
    assert len({(bits, class_of[word]) for bits, word, _ in paths}) == 12
    assert len({row[0] for row in paths}) == 12
    assert paths == sorted(paths, key=lambda row: (row[0], -int(row[2])))

    assert not any(array.shape == (len(rows), 12) for array in model.arrays.values())
    expected, number = np.zeros((len(rows), 12)), model["words"].tolist().index
    for (word, label), count in pairs.items():
        expected[number(word), int(label)] = count
    np.testing.assert_allclose(model["emissions"], expected / expected.sum(axis=0), rtol=1e-6)


def test_unseen_words_are_placed_as_by_the_whole_hmm(model, sample, monkeypatch):
    monkeypatch.setattr("aiparse_hpc.models.induction.clusters.predictor._PIECE_CELLS", 30)
    random, lines = np.random.default_rng(0), (sample / "synthetic.eng").read_text().splitlines()
    text = [[random.choice(["", "zq"]) + word for word in line.split()] for line in lines[:50]]
    arrays = model.stages[model.settings["model"]] | {"emissions": model["emissions"]}
    whole = predictor.ClassTagger(arrays, model.recipe.settings.crf, "xpos")
    assert model.predict(text) == whole.results(whole(Corpus.of(form=text)), "xpos")
