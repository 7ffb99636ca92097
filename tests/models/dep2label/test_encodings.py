"""The encodings of trees as labels, against their definitions and against enumeration."""

import itertools
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_commands import decode_file, encode_files
from scipy.sparse.csgraph import connected_components
from support import run
from trees import all_trees, is_projective, is_tree

from aiparse_hpc import InputError
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.models.dep2label.encodings.beam_search import best_sequence, rules_for
from aiparse_hpc.models.dep2label.encodings.decoding import Candidates, LabelDecoder, unrepresented
from aiparse_hpc.models.dep2label.encodings.encoders import encode
from aiparse_hpc.models.dep2label.encodings.links import link_table
from aiparse_hpc.models.dep2label.encodings.names import ENCODINGS, LINK_PATTERNS, POINTERS

ROOT_AND_DEP = np.eye(2)
EXAMPLE = [("Kim", "PROPN", 2, "nsubj"), ("reads", "VERB", 0, "root")]
EXAMPLE += [("old", "ADJ", 4, "amod"), ("books", "NOUN", 2, "obj")]


def corpus_of(*trees):
    tags = [["AB"[word * word % 3] for word in range(len(tree))] for tree in trees]
    words = Corpus.of(tag=tags)
    return Corpus(words.offsets, words.columns, np.concatenate(trees).astype(np.int32))


def crossing_pairs(heads):
    arcs = [(head, child) for child, head in enumerate(heads, 1) if head]
    return [
        (one, other)
        for one, other in itertools.permutations(arcs, 2)
        if min(one) < min(other) < max(one) < max(other)
    ]


def is_two_planar(heads):
    """A graph has two colours unless its double cover joins a node to its twin."""
    cover = np.zeros((2, len(heads) + 1, 2, len(heads) + 1))
    for (_, one), (_, other) in crossing_pairs(heads):
        cover[0, one, 1, other] = cover[1, one, 0, other] = 1
    parts = connected_components(cover.reshape(2 * len(heads) + 2, -1), directed=False)[1]
    return np.not_equal(*parts.reshape(2, -1)).all()


CLASSES = dict.fromkeys(POINTERS, lambda heads: True) | {
    "brackets": lambda heads: all((a < b) != (c < d) for (a, b), (c, d) in crossing_pairs(heads)),
    "2-planar": is_two_planar,
    "hexatags": is_projective,
}


@st.composite
def trees(draw):
    order = draw(st.permutations(range(1, draw(st.integers(1, 12)) + 1)))
    heads = {word: draw(st.sampled_from(order[:k] or [0])) for k, word in enumerate(order)}
    return [heads[word] for word in sorted(heads)]


def decoded(
    encoding, corpus, values, links, scores=None, relations=None, method="mst", several=False
):
    links = np.array(links, np.int32).reshape(corpus.tokens, -1)
    scores = np.zeros(links.shape, np.float32) if scores is None else np.float32(scores)
    relations = (
        np.ones_like(links) if relations is None else np.int32(relations).reshape(links.shape)
    )
    best = Candidates(links, relations, scores)
    return LabelDecoder(encoding, values, ROOT_AND_DEP, several).decode(
        corpus, corpus["tag"], best, method
    )


def assert_round_trip(encoding, *heads, several=False):
    corpus = corpus_of(*heads)
    links = encode(encoding, corpus, "tag")
    assert all(map(LINK_PATTERNS[encoding].fullmatch, links.values))
    inside = [CLASSES[encoding](list(tree)) for tree in heads]
    lost = unrepresented(encoding, corpus, corpus["tag"], links)
    assert lost == inside.count(False)
    for method in ("mst", "repair"):
        found, _ = decoded(
            encoding, corpus, links.values, links.ids, None, corpus.heads > 0, method, several
        )
        same = np.logical_and.reduceat(found == corpus.heads, corpus.offsets[:-1])
        assert same[inside].all()


@pytest.mark.parametrize("encoding", CLASSES)
def test_every_small_tree_in_its_class_comes_back(encoding):
    assert_round_trip(encoding, *(tree for n in range(1, 6) for tree in all_trees(n, False)))


@pytest.mark.parametrize("encoding", CLASSES)
def test_every_small_tree_with_several_roots_comes_back(encoding):
    forests = (tree for n in range(1, 6) for tree in all_trees(n, False, several_roots=True))
    assert_round_trip(encoding, *forests, several=True)


@pytest.mark.parametrize("encoding", CLASSES)
@given(trees())
def test_a_random_tree_in_its_class_comes_back(encoding, heads):
    assert_round_trip(encoding, heads)


@pytest.mark.parametrize("method", ["mst", "eisner", "repair"])
@pytest.mark.parametrize("encoding", ENCODINGS)
@given(data=st.data())
def test_any_labels_at_all_give_a_tree(encoding, method, data):
    size, several = data.draw(st.integers(1, 9)), data.draw(st.booleans())
    pattern = {
        "tag-relative": "[-+][0-3]@(A|B|C|ROOT)",
        "absolute": "1?[0-9]",
        "relative": "[-+][0-9]",
    }
    link = st.from_regex(pattern.get(encoding, LINK_PATTERNS[encoding]), fullmatch=True)
    values = data.draw(st.lists(link, min_size=1, max_size=6))
    random = np.random.default_rng(data.draw(st.integers(0, 1000)))
    links, relations = (random.integers(n, size=(size, 3)) for n in (len(values), 2))
    scores = -np.sort(random.random((size, 3)))
    heads, chosen = decoded(
        encoding, corpus_of([0] * size), values, links, scores, relations, method, several
    )
    assert is_tree(heads, several)
    assert chosen.tolist() == (heads > 0).tolist()
    assert method != "eisner" or is_projective(heads)


@pytest.mark.parametrize("encoding", ["absolute", "relative", "hexatags", "brackets"])
def test_the_search_finds_the_best_tree(encoding):
    candidates = [tree for tree in all_trees(4, False) if CLASSES[encoding](list(tree))]
    links = encode(encoding, corpus_of(*candidates))
    compared = 0
    for seed in range(40):
        scores = np.random.default_rng(seed).normal(size=(4, len(links.values)))
        totals = scores[np.arange(4), links.ids.reshape(-1, 4)].sum(1)
        order = np.argsort(-scores)
        ranked = np.take_along_axis(scores, order, 1)
        heads, _ = decoded(encoding, corpus_of([0] * 4), links.values, order, ranked)
        if encoding not in POINTERS:
            # Well-formed labels may also spell a cycle, or a tree that is binarised in another way.
            rules = rules_for(link_table(encoding, links.values, False))
            chosen = best_sequence(rules, np.int32(order), np.float32(ranked))
            assert scores[np.arange(4), chosen].sum() >= totals.max() - 1e-5
            if not (links.ids.reshape(-1, 4) == chosen).all(1).any():
                continue
        assert heads.tolist() == candidates[totals.argmax()].tolist(), seed
        compared += 1
    assert compared >= 20


@pytest.mark.parametrize(
    ("labels", "heads"),
    [
        # No root: the likeliest second label that says so.
        (["2_a_.9 0_root_.05", "3_a_.6 0_root_.3", "2_a_.9 1_a_.1"], [2, 0, 2]),
        # None says so: the first word.
        (["2_a_.9 3_a_.1", "3_a_.6 1_a_.3", "1_a_.9 2_a_.1"], [0, 3, 1]),
        # Two roots: the less likely falls back to its second label.
        (["0_root_.6 2_a_.3", "3_a_.9 1_a_.1", "0_root_.8 2_a_.1"], [2, 3, 0]),
        # A cycle, and a head outside the sentence.
        (["2_a_.9 3_a_.1", "1_a_.9 3_a_.1", "0_root_.9 1_a_.1", "9_a_.9 1_a_.1"], [3, 1, 0, 3]),
    ],
)
def test_the_original_repair(tmp_path, labels, heads):
    rows = ("w\t" + row.replace("_.", "_0.").replace(" ", "\t") + "\t7_a_1e-05\n" for row in labels)
    (tmp_path / "best").write_text("".join(rows))
    text, _ = decode_file(tmp_path / "best", None, None, None, "repair", "utf-8")
    rows = [line.split("\t") for line in text.decode().splitlines() if line]
    assert [(int(row[6]), row[7] == "root") for row in rows] == [(h, not h) for h in heads]


@pytest.fixture
def example(tmp_path):
    rows = (
        f"{n}\t{w}\t_\t{t}\t_\t_\t{h}\t{r}\t_\t_\n" for n, (w, t, h, r) in enumerate(EXAMPLE, 1)
    )
    (tmp_path / "kim.conllu").write_text("".join(rows) + "\n")
    return tmp_path / "kim.conllu"


@pytest.mark.parametrize(
    ("name", "layout", "labels"),
    [
        ("1", 2019, "2_nsubj 0_root 4_amod 2_obj"),
        ("2", 2019, "+1_nsubj -2_root +1_amod -2_obj"),
        ("3", 2019, "+1_nsubj_VERB -1_root_ROOT +1_amod_NOUN -1_obj_VERB"),
        ("4", 2019, "._nsubj <L_root R_amod <L>_obj"),
        ("rel-pos", 2020, "+1@VERB{}nsubj -1@ROOT{}root +1@NOUN{}amod -1@VERB{}obj"),
        ("2-PLANAR", 2020, ".{}.{}nsubj <L{}.{}root R{}.{}amod <L>{}.{}obj"),
        ("hexatags", 2019, "lL>_nsubj rL<_root lR>_amod r!_obj"),
    ],
)
def test_the_commands_write_and_read_the_original_files(example, name, layout, labels):
    encoded = run("aiparse", "encode", example, "--encoding", name, "--layout", layout)
    mark = "[POStag]" * (layout == 2019)
    rows = [f"{w[0]}\t{mark}{w[1]}\t{k}" for w, k in zip(EXAMPLE, labels.split(), strict=True)]
    assert [line for line in encoded.stdout.splitlines() if line[:1] not in "-"] == rows
    assert encoded.stdout.startswith("-BOS-\t-BOS-\t-BOS-{}-BOS-") == (layout == 2020)
    assert "0 trees (0.0%) cannot be represented" in encoded.stderr
    for text in (encoded.stdout, encoded.stdout.replace("\t", " \t ")):
        assert run("aiparse", "decode", "-", stdin=text).stdout == example.read_text()


def test_a_word_that_is_a_space_survives():
    text = "1\t \t_\tX\t_\t_\t0\troot\t_\t_\n\n"
    encoded = run("aiparse", "encode", "-", stdin=text).stdout
    assert run("aiparse", "decode", "-", stdin=encoded).stdout == text


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_odd_tags_and_relations_survive(example, tmp_path, encoding):
    text = (
        example.read_text().replace("VERB", "V_1@x").replace("root", "Pred").replace("obj", "O_M")
    )
    example.write_text("# kept\n" + text)
    for layout in (2019, 2020):
        (tmp_path / "labels").write_text(
            encode_files([example], encoding, None, layout, "utf-8")[0]
        )
        for method in ("mst", "repair"):
            decoded = decode_file(tmp_path / "labels", None, example, None, method, "utf-8")[0]
            assert decoded == example.read_bytes()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_several_roots_survive_the_commands(example, tmp_path, encoding):
    single = example.read_text()
    example.write_text(single + single[:-1] + "5\t.\t_\tPUNCT\t_\t_\t0\tpunct\t_\t_\n\n")
    labels, summary = encode_files([example], encoding, None, 2019, "utf-8")
    assert " 0 trees" in summary
    (tmp_path / "labels").write_text(labels)
    for method in ("mst", "eisner", "repair"):
        decoded = decode_file(tmp_path / "labels", None, None, None, method, "utf-8")[0]
        assert decoded == example.read_bytes()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_taggers_slips_make_no_second_root(sample, tmp_path, encoding):
    rows = encode_files([sample / "dev.conllu"], encoding, None, 2019, "utf-8")[0].split("\n")
    words, rng = np.flatnonzero(list(map(bool, rows))), np.random.default_rng(0)
    for word, other in rng.choice(words, (len(words) // 20, 2)):
        rows[word] = rows[word].rpartition("\t")[0] + "\t" + rows[other].rpartition("\t")[2]
    (tmp_path / "labels").write_text("\n".join(rows))
    text = decode_file(tmp_path / "labels", encoding, None, None, "mst", "utf-8")[0].decode()
    assert {sentence.count("\t0\t") for sentence in text.strip().split("\n\n")} == {1}


def test_a_taggers_output_finds_its_tag_column(sample, tmp_path):
    gold = sample / "dev.conllu"
    rows = encode_files([gold], "tag-relative", "xpos", 2019, "utf-8")[0].splitlines()
    best = "{0}\t{2}_0.9\t</unk>_0.01\t-BOS-_0.001"
    (tmp_path / "best").write_text("\n".join(row and best.format(*row.split("\t")) for row in rows))
    assert decode_file(tmp_path / "best", None, gold, None, "mst", "utf-8")[0] == gold.read_bytes()
    with pytest.raises(InputError, match="other tags"):
        decode_file(tmp_path / "best", None, gold, "upos", "mst", "utf-8")


def test_bad_labels_are_listed(tmp_path):
    (tmp_path / "bad").write_text(
        "a\tX\t2_dep\nb\tX\t0_root\nc\tX\t2_dep\n\nd\tX\tx_dep\ne\tX\t0\n"
    )
    with pytest.raises(InputError, match=r"(?s)bad:5: 'x_dep' is not .* absolute.*bad:6: '0'"):
        decode_file(tmp_path / "bad", None, None, None, "mst", "utf-8")


def test_without_pytorch_only_the_model_is_refused(example, tmp_path):
    def aiparse(*words, **options):
        program = "import sys, runpy; sys.modules['torch'] = None; runpy.run_module('aiparse_hpc')"
        return run(sys.executable, "-c", program, *words, cwd=tmp_path, **options)

    labels = aiparse("encode", example, "-e", "6").stdout
    assert aiparse("decode", "-", stdin=labels).stdout == example.read_text()
    refusal = aiparse("train", "model=dep2label", f"data.train={example}", status=2).stderr
    assert "`neural` extra" in refusal


def test_hexatags_lose_the_published_share_of_latin(real_data):
    files = [real_data / "ud/la_circse/train.conllu.gz"]
    assert "(64.0%) cannot" in encode_files(files, "hexatags", None, 2019, "utf-8")[1]
