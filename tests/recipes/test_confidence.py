"""HeadProb, n-best lists and kept arcs, for every dependency parser."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from trees import all_trees, is_tree
from udtools import udeval

import aiparse_hpc
from aiparse_hpc.cli.uncertain import command as uncertain
from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.held_out import HELD_OUT, hold_out
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.errors import InputError
from aiparse_hpc.recipes.calibration import Calibration, arc_weights, calibration_arrays
from aiparse_hpc.structures.all_trees.marginals import arc_marginals

CASES = Path(__file__).parents[1] / "contract"
SPARSE = {"model": "sparse-perceptron", "epochs": 1, "labeller": {"epochs": 1}}
SMALL = {"data.limit": 40, "epochs": 1}
HEAD, DEPREL, MISC = 6, 7, 9


def train(run, sample, folder, changes):
    data = {f"data.{split}": sample / f"{split}.conllu" for split in ("train", "dev")}
    aiparse_hpc.train(run, data | {"output": folder} | changes, quiet=True)
    return folder


@pytest.fixture(scope="module")
def sparse(sample, tmp_path_factory):
    return train(SPARSE, sample, tmp_path_factory.mktemp("sparse"), SMALL)


@pytest.fixture(scope="module", params=["sparse", "second order", "kernel-perceptron", "dep2label"])
def parser(request, sample, tmp_path_factory):
    if request.param == "sparse":
        return request.getfixturevalue("sparse")
    run = SPARSE | {"order": 2} if " " in request.param else CASES / f"{request.param}.yaml"
    return train(run, sample, tmp_path_factory.mktemp("parser"), SMALL)


@pytest.fixture(scope="module")
def text(sample):
    return "".join(f"{one}\n\n" for one in (sample / "dev.conllu").read_text().split("\n\n")[:25])


def predict(run, text, folder, overrides=(), keep=()):
    (folder / "in.conllu").write_text(text)
    model = aiparse_hpc.load(run, overrides)
    model.predict_file(folder / "in.conllu", folder / "out.conllu", keep=keep)
    return (folder / "out.conllu").read_text()


def words(sentence):
    return [line.split("\t") for line in sentence.splitlines() if re.match(r"\d+\t", line)]


def sentences(text):
    return [words(sentence) for sentence in text.strip().split("\n\n")]


def heads(rows):
    return [int(row[HEAD]) for row in rows]


def probs(rows):
    return np.array([float(row[MISC].rpartition("HeadProb=")[2]) for row in rows])


def conllu(rows):
    return "".join("\t".join(row) + "\n" for row in rows) + "\n"


def with_arcs(rows, given_heads, relations=None):
    pairs = zip(rows, given_heads, relations or "_" * len(rows), strict=True)
    return conllu([*row[:HEAD], str(head), relation, "_", "_"] for row, head, relation in pairs)


@pytest.mark.parametrize("projective", [True, False])
@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_calibration_finds_the_true_probabilities_whatever_the_scale(projective, scale):
    rng, trees, places = np.random.default_rng(0), all_trees(4, projective), np.arange(1, 5)
    parses, gold, truth = [], [], []
    for scores in rng.normal(size=(800, 5, 5)) * 2:
        weights = np.exp(scores[trees, places].sum(1))
        best, shares = trees[weights.argmax()], weights / weights.sum()
        parses.append((best, scores * scale))
        gold.append(trees[rng.choice(len(trees), p=shares)])
        truth.append(shares @ (trees == best))
    gold = np.where(rng.random(3200) < 0.1, -1, np.concatenate(gold))
    calibration = Calibration(calibration_arrays(parses, gold, projective, False))
    found = [
        arc_marginals(arc_weights(s, tree, calibration.temperature), projective, False)[
            tree, places
        ]
        for tree, s in parses
    ]
    assert np.abs(calibration(np.concatenate(found)) - np.concatenate(truth)).mean() < 0.03


def test_the_map_never_falls_even_if_the_scores_mislead():
    leads = np.linspace(0.1, 6, 400)
    parses = [(np.array([0, 1]), np.array([[0, lead, 0], [0, 0, 0], [0, 0, 0]])) for lead in leads]
    gold = np.where(leads[:, None] < 4, [0, 1], [2, 0]).ravel()
    mapped = Calibration(calibration_arrays(parses, gold, True, False))(np.linspace(0, 1, 50))
    assert (np.diff(mapped) >= 0).all() and mapped.mean() == pytest.approx(2 / 3, abs=0.05)


def test_confidence_adds_to_misc_and_changes_nothing_else(parser, text, tmp_path):
    plain = predict(parser, text, tmp_path)
    sure = predict(parser, text, tmp_path, {"confidence": True})
    assert re.sub(r"\|HeadProb=.*", "", re.sub(r"\tHeadProb=.*", "\t_", sure)) == plain
    found, is_right = probs(words(sure)), np.equal(heads(words(sure)), heads(words(text)))
    assert found.min() >= 0 and found.max() < 1
    assert found.mean() == pytest.approx(is_right.mean(), abs=0.08)
    # Notes on an earlier parse are replaced, or else dropped.
    stale = re.sub(r"HeadProb=.*", "HeadProb=7", sure)
    assert predict(parser, stale, tmp_path, {"confidence": True}) == sure
    assert predict(parser, stale, tmp_path) == plain


def test_any_given_arcs_stay_and_the_rest_makes_a_tree(parser, text, tmp_path):
    rng, given = np.random.default_rng(0), ""
    for rows in sentences(text):
        # A random tree has crossing arcs, and arcs that no parser would consider.
        order, tree = rng.permutation(len(rows)), np.zeros(len(rows), int)
        tree[order[1:]] = [order[rng.integers(k)] + 1 for k in range(1, len(rows))]
        known = rng.random((2, len(rows))) < rng.choice([0, 0.3, 0.7, 1])
        given += with_arcs(
            rows, np.where(known[0], tree.astype(str), "_"), [*np.where(known[1], "mine", "_")]
        )
    output = predict(parser, given, tmp_path, {"confidence": True}, keep=("head", "deprel"))
    for before, after in zip(sentences(given), sentences(output), strict=True):
        assert is_tree(heads(after))
        for old, new, prob in zip(before, after, probs(after), strict=True):
            assert old[HEAD] in ("_", new[HEAD]) and (prob == 1) == (old[HEAD] != "_")
            assert (new[DEPREL] == "mine") == (old[DEPREL] == "mine") and new[DEPREL] != "_"
    relabelled = words(predict(parser, given, tmp_path, keep=("head",)))
    assert heads(relabelled) == heads(words(output))
    assert all((row[DEPREL] == "root") == (row[HEAD] == "0") for row in relabelled)


def test_several_given_roots_stay_but_no_more_are_added(sparse, text, tmp_path):
    rows = max(sentences(text), key=len)
    given = with_arcs(rows, [0, 0, *"_" * (len(rows) - 2)])
    output = predict(sparse, given, tmp_path, {"nbest": 3, "confidence": True}, keep=("head",))
    for tree in map(heads, sentences(output)):
        assert is_tree(tree, several_roots=True) and tree[:2] == [0, 0] and 0 not in tree[2:]


@pytest.mark.parametrize(
    ("arcs", "why"),
    [("21_", "cycle"), ("_2_", "cycle"), ("__9", "word 3, HEAD must be"), ("x__", "from 0 to 3")],
)
def test_impossible_arcs_are_refused_with_their_line(sparse, text, tmp_path, arcs, why):
    rows = sentences(text)[0][:3]
    with pytest.raises(InputError, match=rf"in.conllu:5: .*{why}"):
        predict(sparse, with_arcs(rows, "___") + with_arcs(rows, arcs), tmp_path, keep=("head",))


@pytest.mark.parametrize("decoder", ["eisner", "mst"])
def test_nbest_lists_are_the_best_of_all_trees(sparse, text, decoder):
    model = aiparse_hpc.load(sparse, {"nbest": 6, "decoder": decoder, "check_input": False})
    names = {"form": 1, "lemma": 2, "upos": 3, "xpos": 4, "feats": 5}
    given = [
        {name: [row[k] for row in rows[: 1 + number % 5]] for name, k in names.items()}
        for number, rows in enumerate(sentences(text))
    ]
    plain = aiparse_hpc.load(sparse, {"decoder": decoder, "check_input": False}).predict(given)
    for columns, found, best in zip(given, model.predict(given), plain, strict=True):
        corpus = Corpus.of(**{name: [values] for name, values in columns.items()})
        scores, n = model.predictor.arc_scores(corpus, 0), corpus.tokens
        totals = np.sort(scores[all_trees(n, decoder == "eisner"), np.arange(1, n + 1)].sum(1))
        expected = totals[np.isfinite(totals)][::-1][:6]
        assert [entry["nbest_score"] for entry in found] == pytest.approx(expected, abs=1e-3)
        assert len({tuple(entry["head"]) for entry in found}) == len(found)
        assert best.items() <= found[0].items()
        assert all(entry["deprel"][entry["head"].index(0)] == "root" for entry in found)


def test_an_nbest_file_repeats_each_sentence_whole(sparse, text, tmp_path):
    rows = max(sentences(text), key=len)
    fused = f"1-2\t{rows[0][1]}{rows[1][1]}" + "\t_" * 8 + "\n"
    given = "".join(f"# sent_id = {k}\n# nbest_rank = 9\n{fused}{conllu(rows)}" for k in "ab")
    output = predict(sparse, given + "# the end\n", tmp_path, {"nbest": 3})
    openings = re.findall(
        r"# sent_id = (.)\n# nbest_rank = (.)\n# nbest_score = \S+\n1-2\t", output
    )
    assert openings == [(name, rank) for name in "ab" for rank in "123"]
    assert output.count("# the end") == 1
    (tmp_path / "out.conllu").write_text(output.partition("# the end")[0])
    assert len(udeval.load_conllu_file(str(tmp_path / "out.conllu")).words) == 6 * len(rows)


def test_nbest_is_refused_unless_trees_are_scored_by_their_arcs(parser, text, tmp_path):
    model = aiparse_hpc.load(parser)
    if model.settings.get("order") == 2 or not model.predictor.is_arc_factored:
        with pytest.raises(InputError, match="arc by arc"):
            predict(parser, text, tmp_path, {"nbest": 2})
        return
    lists = predict(parser, text, tmp_path, {"nbest": 2}).strip().split("\n\n")
    firsts = [words(one) for one in lists if "nbest_rank = 1" in one]
    assert len(firsts) < len(lists) and firsts == sentences(predict(parser, text, tmp_path))


def test_without_dev_data_training_sentences_calibrate(sample, tmp_path):
    changes = {"data.dev": None, "data.limit": 100}
    model = aiparse_hpc.load(train(SPARSE, sample, tmp_path / "a", changes), {"confidence": True})
    assert 0 < len(model["calibration/lengths"]) <= 5
    (parsed,) = model.predict(sample / "dev.conllu")[:1]
    assert len(parsed["head_prob"]) == len(parsed["head"]) and 0 < min(parsed["head_prob"]) < 1


@pytest.mark.parametrize("kind", ["too small", "dev is train"])
def test_no_probability_comes_from_sentences_that_were_trained_on(kind, sample, text, tmp_path):
    path = tmp_path / "train.conllu"
    path.write_text(text)
    dev = {"data.dev": None} if kind == "too small" else {"data.dev": path, "data.overlap": True}
    run = train(SPARSE, sample, tmp_path / "run", {"data.train": path} | dev)
    with pytest.raises(InputError, match=r"needs a calibrated model.*data.dev="):
        predict(run, text, tmp_path, {"confidence": True})


@pytest.mark.parametrize("at_end", [False, True])
def test_holding_out_loses_no_relation(sample, at_end):
    source = read_source([sample / "train.conllu"], ["form", "upos", "xpos", "head", "deprel"])
    source = source.select(np.arange(len(source.corpus)) < 200)
    lines = hold_out(source, at_end)[HELD_OUT].lines
    assert 8 <= len(lines) <= 10
    relations = source.corpus["deprel"].tokens()
    relations[source.corpus.offsets[:-1][source.lines == lines[2]]] = "rare"
    source = replace(source, corpus=source.corpus.with_columns(deprel=Column.of(relations)))
    parts = hold_out(source, at_end)
    assert "rare" in parts["data.train"].corpus["deprel"].values
    assert sorted([*parts["data.train"].lines, *parts[HELD_OUT].lines]) == [*source.lines]
    assert not at_end or parts[HELD_OUT].lines.min() > parts["data.train"].lines.max()


def test_held_out_sentences_lie_in_runs_throughout_the_treebank(sample):
    source = read_source([sample / "train.conllu"], ["form", "upos", "xpos", "head", "deprel"])
    source = source.select(np.arange(len(source.corpus)) < 600)
    held = np.flatnonzero(np.isin(source.lines, hold_out(source, False)[HELD_OUT].lines))
    assert held.tolist() == [*range(142, 157), *range(442, 457)]


def parsed_file(path, *lists):
    def row(number, prob):
        return [
            str(number),
            f"w{number}",
            *"____",
            str(number - 1),
            "dep",
            "_",
            f"A=b|HeadProb={prob}",
        ]

    path.write_text("".join(conllu(row(*pair) for pair in enumerate(one, 1)) for one in lists))
    return str(path)


@pytest.mark.parametrize(("by", "line"), [("mean", 1), ("lowest", 3), ("errors", 7)])
def test_the_least_certain_sentence_is_found(by, line, tmp_path):
    path = parsed_file(tmp_path / "p.conllu", [0.5], [0.1, 1, 1], [0.6] * 4, [0.9])
    result = CliRunner().invoke(uncertain, [path, "-n", "1", "--by", by, "--json"])
    assert [row["where"] for row in json.loads(result.output)] == [f"{path}:{line}"]


def test_uncertain_sentences_come_from_all_blocks_as_they_were_written(tmp_path):
    lists = [[0.9] * 20] * 1500
    lists[3], lists[1490], lists[1495] = [0.4, 0.4], [0.2], [0.4]
    path, target = parsed_file(tmp_path / "p.conllu", *lists), tmp_path / "todo.conllu"
    CliRunner().invoke(uncertain, [path, "-n", "3", "-o", str(target)], catch_exceptions=False)
    expected = parsed_file(tmp_path / "expected.conllu", [0.2], [0.4, 0.4], [0.4])
    assert target.read_text() == Path(expected).read_text()


def test_uncertain_says_what_is_wrong_with_a_file(sample, tmp_path):
    for path, why in [
        (sample / "dev.conllu", "no HeadProb in MISC.*confidence=true"),
        (parsed_file(tmp_path / "p.conllu", [0.5], [1, "high"]), "p.conllu:3: at word 2, HeadProb"),
    ]:
        with pytest.raises(InputError, match=why):
            CliRunner().invoke(uncertain, [str(path)], catch_exceptions=False)
