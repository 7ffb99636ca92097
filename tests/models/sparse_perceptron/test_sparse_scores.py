"""The sparse parser's kernels against plain Python that follows the templates' definitions."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from trees import all_trees, is_tree

from aiparse_hpc.corpus.corpus import Corpus, strings
from aiparse_hpc.features.atoms import SOURCES, encode, sources_for
from aiparse_hpc.features.hashed_corpus import ATOMS_OF
from aiparse_hpc.features.templates import usable
from aiparse_hpc.models.sparse_perceptron.feature_sets import STANDARD, original_templates
from aiparse_hpc.models.sparse_perceptron.graph import ArcGraph, trees_of
from aiparse_hpc.models.sparse_perceptron.linear_parser import LinearParser

ONLY = np.array([0])
TAGS = ["NOUN", "VERB", "ADP", "PUNCT"]


def sentence(n, rng):
    words = {"form": list("abcd"), "upos": TAGS, "feats": ["_", "Case=Nom", "Case=Acc"]}
    corpus = Corpus.of(**{name: [rng.choice(values, n).tolist()] for name, values in words.items()})
    sources = sources_for(corpus, ["upos", "feats"], "upos")
    return corpus, sources, encode(corpus, sources)


def random_parser(templates, sources, rng, by_length=1, bits=12):
    table = rng.integers(-99, 99, (1 << bits) + 64).astype(np.int16)
    return LinearParser.of(
        {"templates": strings(usable(templates, sources)), "by_length": by_length}, table
    )


def pruned(text, rng, most):
    """A random projective tree, and some other heads for each word."""
    n = len(text.atoms)
    trees, candidates = all_trees(n, True), np.full((n, most), -1, np.int32)
    for child, head in enumerate(trees[rng.integers(len(trees))], 1):
        others = [h for h in rng.permutation(n + 1) if h not in (head, child)]
        kept = [head, *others[: rng.integers(most // 2, most)]]
        candidates[child - 1, : len(kept)] = kept
    return ArcGraph.pruned(text, candidates)


def gold_parts(parser, graph, tree):
    return parser.parts(graph, ONLY, tree)


def slots_of(parser, graph, tree):
    return parser.updates(graph, gold_parts(parser, graph, tree)).updates >> 1


def tree_score(parser, graph, heads):
    """The weights of all of a tree's features, as training lists them, under the best labels."""
    totals = []
    for label in range(32):
        parts = gold_parts(parser, graph, trees_of(heads, label))
        updates, ends, _ = parser.updates(graph, parts)
        totals.append(
            np.diff(np.append(0, np.cumsum(parser.table[updates >> 1]))[np.append(0, ends)])
        )
    return np.max(totals, 0).sum()


def allowed(graph, trees):
    return [heads for heads in trees if (graph.candidates == heads[:, None]).any(1).all()]


@pytest.mark.parametrize(("order", "decoder"), [(1, "eisner"), (1, "mst"), (2, "eisner")])
@pytest.mark.parametrize("n", [1, 2, 4, 5])
@pytest.mark.parametrize("several_roots", [False, True])
def test_the_search_is_exact(order, decoder, n, several_roots):
    rng = np.random.default_rng(n)
    for _ in range(6):
        _, sources, text = sentence(n, rng)
        parser, graph = (
            random_parser(STANDARD[order], sources, rng),
            pruned(text, rng, 4),
        )
        parser = replace(parser, several_roots=several_roots)
        trees = allowed(graph, all_trees(n, decoder == "eisner", several_roots))
        found = parser.parse(graph, ONLY, decoder)[:, 0]
        assert any((found == heads).all() for heads in trees)
        assert tree_score(parser, graph, found) == max(tree_score(parser, graph, t) for t in trees)


@pytest.mark.parametrize("several_roots", [False, True])
def test_climbing_ends_where_no_move_helps(several_roots):
    rng, gains = np.random.default_rng(0), []
    for _ in range(25):
        _, sources, text = sentence(5, rng)
        parser, graph = random_parser(STANDARD[2], sources, rng), pruned(text, rng, 5)
        parser = replace(parser, several_roots=several_roots)
        start, found = (parser.parse(graph, ONLY, decoder)[:, 0] for decoder in ("eisner", "mst"))
        score = tree_score(parser, graph, found)
        gains.append(score - tree_score(parser, graph, start))
        assert is_tree(found, several_roots)
        for heads in allowed(graph, all_trees(5, False, several_roots)):
            assert (heads != found).sum() != 1 or tree_score(parser, graph, heads) <= score
    assert min(gains) == 0 < max(gains)


@pytest.mark.parametrize(("order", "decoder"), [(1, "eisner"), (1, "mst"), (2, "eisner")])
def test_a_completion_is_the_best_tree_with_the_known_arcs(order, decoder):
    rng, trees = np.random.default_rng(3), all_trees(4, decoder == "eisner")
    for _ in range(6):
        _, sources, text = sentence(4, rng)
        known = np.where(rng.random(4) < 0.5, rng.choice(trees), -1)
        parser = random_parser(STANDARD[order], sources, rng)
        graph = pruned(text, rng, 5).with_gold(trees_of(known, -1))
        agreeing = [t for t in allowed(graph, trees) if ((t == known) | (known < 0)).all()]
        found = parser.completed(graph, ONLY, decoder)[:, 0]
        assert ((found == known) | (known < 0)).all()
        if agreeing:
            best = max(tree_score(parser, graph, tree) for tree in agreeing)
            assert tree_score(parser, graph, found) == best


def test_a_second_order_arc_score_is_the_gain_of_moving_one_word():
    rng = np.random.default_rng(4)
    _, sources, text = sentence(5, rng)
    parser = replace(random_parser(STANDARD[2], sources, rng), several_roots=True)
    graph = pruned(text, rng, 4)
    scores = next(parser.arc_scores(graph.with_gold(trees_of(graph.guide, -1))))
    assert np.isfinite(scores).sum() == (graph.candidates >= 0).sum()
    before = tree_score(parser, graph, graph.guide)
    for head, child in np.argwhere(np.isfinite(scores)):
        moved = np.where(np.arange(1, 6) == child, head, graph.guide)
        assert scores[head, child] == tree_score(parser, graph, moved) - before


def test_an_update_is_the_difference_of_two_trees_features():
    rng = np.random.default_rng(1)
    _, sources, text = sentence(5, rng)
    parser, graph = (
        random_parser(STANDARD[2], sources, rng, bits=20),
        pruned(text, rng, 3),
    )
    for pair in rng.choice(all_trees(5, False), (40, 2)):
        gold, found = (trees_of(heads, rng.integers(2, size=5)) for heads in pair)
        updates = parser.updates(graph, parser.parts(graph, ONLY, gold, found)).updates
        raised, lowered = (Counter(updates[updates % 2 == sign] >> 1) for sign in (0, 1))
        ours, theirs = (Counter(slots_of(parser, graph, tree)) for tree in (gold, found))
        assert raised + theirs == lowered + ours


def plain_value(template, tags, head, child):
    """What a template sees, from its description in the manual."""
    padded = ["<start>", "<start>", "<root>", *tags, "<none>", "<none>"]
    low, high = sorted((head, child))
    between = padded[low + 3 : high + 2]
    ranks = [min(between.count(padded[word + 2]), 2) for word in (head, child)]
    return {
        "h.tag c.tag distance": (padded[head + 2], padded[child + 2], child - head),
        "h-1.tag c+2.tag": (padded[head + 1], padded[child + 4]),
        "h.position c.position": (head, child),
        "ranks": tuple(ranks),
        "separators": (min(between.count("VERB"), 2), min(between.count("PUNCT"), 3)),
    }[template]


@pytest.mark.parametrize(
    "template",
    ["h.tag c.tag distance", "h-1.tag c+2.tag", "h.position c.position", "ranks", "separators"],
)
def test_arcs_share_a_weight_exactly_when_they_look_alike(template):
    rng = np.random.default_rng(2)
    corpus, sources, text = sentence(14, rng)
    parser = random_parser([template], sources, rng, by_length=0, bits=22)
    tags, pairs = corpus["upos"].tokens().tolist(), set()
    for head, child in itertools.product(range(15), range(1, 15)):
        if head != child:
            tree = trees_of(np.where(np.arange(1, 15) == child, head, 0))
            slot = slots_of(parser, ArcGraph.complete(text), tree)[child - 1]
            pairs.add((slot, plain_value(template, tags, head, child)))
    assert len(pairs) == len(dict(pairs)) == len({value for _, value in pairs}) > 5


def test_the_original_templates_and_shapes():
    options = ([], ["dist"], ["surround"], ["dist", "surround", "between"])
    assert [len(set(original_templates(chosen))) for chosen in options] == [25, 23, 29, 28]
    names, atoms = ATOMS_OF["form"], SOURCES["form"]
    assert dict(zip(names, atoms("Ét(é)-42€"), strict=True))["shape"] == "Xxbxb-ddc"
