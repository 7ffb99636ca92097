import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.report.tree_drawing import tree_svg


def drawn(words, heads=None):
    """Each text's place, and each arc's points. The sentence is the second of its corpus."""
    corpus = Corpus.of(form=[["x"], words], deprel=[["root"], [f"r{n}" for n in range(len(words))]])
    corpus = Corpus(corpus.offsets, corpus.columns, heads and np.array([0, *heads]))
    svg = ElementTree.fromstring(tree_svg(corpus, 1))
    texts = {"".join(t.itertext()): float(t.get("x")) for t in svg.iterfind("{*}text")}
    paths = [re.findall(r"([\d.]+),([\d.]+)", p.get("d")) for p in svg.iterfind("{*}path")]
    return texts, [np.array(path, float) for path in paths]


def test_arcs_join_heads_to_children_and_crossing_ones_keep_apart():
    words, heads = ["a", "b", "c", "d", "e"], [3, 4, 0, 3, 2]
    texts, arcs = drawn(words, heads)
    places = np.array([texts[word] for word in words])
    ends = [tuple(abs(places - arc[n, 0]).argmin() + 1 for n in (0, -1)) for arc in arcs]
    assert sorted(ends) == sorted((head or child, child) for child, head in enumerate(heads, 1))
    for one, other in combinations(arcs, 2):
        overlap = min(one[:, 0].max(), other[:, 0].max()) - max(one[:, 0].min(), other[:, 0].min())
        assert overlap <= 0 or one[:, 1].min() != other[:, 1].min()


def test_scripts_set_the_direction_and_the_width():
    hebrew, _ = drawn(["כלב", "נובח", "."], [2, 0, 2])
    assert hebrew["כלב"] > hebrew["נובח"] > hebrew["."]
    chinese, _ = drawn(["图书馆管理员", "大学图书馆员"])
    assert chinese["大学图书馆员"] - chinese["图书馆管理员"] > 6 * 15


def test_words_stay_text():
    words = ["<script>", "&amp;", "$x$", '"', "_"]
    texts, arcs = drawn([*words, "\x1b"])
    assert list(texts) == [*words, "\\x1b"] and not arcs
