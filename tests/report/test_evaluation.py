"""`aiparse eval`: against the official scorer, comparisons, analyses and n-best lists."""

import json
import re
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from retokenising import analyses, officially
from udtools import udeval

from aiparse_hpc.cli.eval import command
from aiparse_hpc.corpus.formats import detection
from aiparse_hpc.corpus.formats.lines import read_lines
from aiparse_hpc.errors import InputError
from aiparse_hpc.report import evaluate
from aiparse_hpc.scoring import words


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    def read(path, encoding, _):
        return read_lines(path, encoding, 1000 * len(path.name))

    monkeypatch.setattr(detection, "read_lines", read)


def write(**texts):
    for name, text in texts.items():
        Path(name).write_text(text)
    return list(texts)


def printed(*arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False).stdout


def tree(heads, relations="nsubj root obj", tags="N V N", forms="a b c", rank=None):
    rows = zip(forms.split(), tags.split(), heads.split(), relations.split(), strict=True)
    lines = (f"{n}\t{w}\t_\t{t}\t_\t_\t{h}\t{r}\t_\t_\n" for n, (w, t, h, r) in enumerate(rows, 1))
    return f"# nbest_rank = {rank}\n" * bool(rank) + "".join(lines) + "\n"


RIGHT, ONE_WRONG = tree("2 0 2"), tree("2 0 1")


@pytest.mark.parametrize("seed", range(4))
def test_every_figure_is_the_official_one_however_the_files_are_cut(small_blocks, seed):
    gold, system = analyses(seed, 700, change=0.05 * seed, multiwords=0.2 * (1 + seed))
    scores, official = evaluate(*write(gold=gold, out=system)), officially(gold, system)
    for title in official.keys() - {"ELAS", "EULAS"}:
        for suffix in ("", "_precision", "_recall", "_aligned_accuracy"):
            figure = getattr(official[title], suffix[1:] or "f1")
            assert scores.get(title.lower() + suffix) == (figure and 100 * figure)
    assert printed("gold", "out", "--report") == udeval.build_evaluation_table(official) + "\n"
    assert json.loads(printed("gold", "out", "--json")) == scores


def test_files_are_aligned_a_stretch_at_a_time(small_blocks, monkeypatch):
    sizes, align = [], words.align
    monkeypatch.setattr(words, "align", lambda a, b: sizes.append(len(a.text)) or align(a, b))
    gold, system = analyses(1, 2000)
    evaluate(*write(gold=gold, out=system))
    assert max(sizes) < sum(sizes) / 3


def test_the_same_words_are_scored_where_one_file_has_no_multiword_tokens(small_blocks):
    gold = ("1-2\tzz" + "\t_" * 8 + "\n" + RIGHT) * 60
    scores = evaluate(*write(gold=gold, out=(RIGHT + ONE_WRONG) * 30))
    assert (scores["words"], scores["tokens"], scores["exact"]) == (100, 40, 50)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            RIGHT + tree("2 0 2", forms="a bx c"),
            "out:5: this sentence has 'bx' where gold:5 has 'c'",
        ),
        (RIGHT + "2-4\tbc" + "\t_" * 8 + "\n" + RIGHT, "out:6: the multiword token 2-4 must"),
        (
            tree("2 0 2", rank=1) + tree("2 0 2", forms="a x c", rank=2),
            "out:7: this tree has other",
        ),
    ],
)
def test_faults_name_their_lines(text, complaint):
    with pytest.raises(InputError, match=complaint):
        evaluate(*write(gold=RIGHT * 2, out=text))


def test_documents_are_scored_as_their_files_are():
    gold, system = analyses(2)
    documents = (SimpleNamespace(conllu=lambda s=s: s + "\n\n") for s in system.split("\n\n"))
    scores = evaluate(SimpleNamespace(conllu=lambda: gold), documents)
    assert scores == evaluate(*write(gold=gold, out=system))
    assert f">{scores['las']:.2f}<" in scores._repr_html_()
    with pytest.raises(InputError, match="A must be a path, a document or a list of documents"):
        evaluate("gold", [1])


def test_a_comparison_gives_the_sign_tests_p_value():
    files = write(gold=RIGHT * 9, a=ONE_WRONG * 4 + RIGHT * 5, b=RIGHT * 8 + ONE_WRONG)
    las = json.loads(printed(*files, "--json"))["las"]
    assert las["scores"] == pytest.approx([2300 / 27, 2600 / 27])
    assert las["interval"][0] < las["difference"] == pytest.approx(300 / 27)
    # Of the 32 ways to swap five sentences, 12 leave a difference of three or more.
    assert las["p_value"] == pytest.approx(12 / 32, abs=0.02)
    assert evaluate(*files)["las"] == las != evaluate(*files, seed=2)["las"]
    assert evaluate(*files, scores=["las"]) == {"las": las}
    three = evaluate(*files, "a")
    assert three["b"]["las"] == las and three["a (3)"]["las"]["p_value"] == 1


def test_outputs_of_different_tokenisations_are_compared(small_blocks):
    gold, a, b = analyses(3, 600, count=3)
    compared = evaluate(*write(gold=gold, a=a, b=b), resamples=200)
    for title in ("Sentences", "Words", "LAS", "MLAS"):
        first, second = (100 * officially(gold, one)[title].f1 for one in (a, b))
        found = compared[title.lower()]
        assert found["scores"] == [first, second]
        assert found["interval"][0] < found["difference"] < found["interval"][1]
        assert found["difference"] == pytest.approx(second - first)


@pytest.mark.parametrize(
    ("gold", "worse", "better", "score"),
    [
        (RIGHT, tree("2 0 2", tags="V N V"), tree("2 0 2", tags="N V V"), "upos"),
        ("(S (X (A a) (B b)) (C c))\n", "(S (A a) (B b) (C c))\n", None, "f1"),
        ("N V N\n", "1 1 2\n", "1 2 1\n", "v_measure"),
    ],
)
def test_tags_brackets_and_classes_are_compared(gold, worse, better, score):
    files = write(gold=gold * 30, a=worse * 30, b=(better or gold) * 28 + worse * 2)
    alone = [evaluate("gold", name) for name in "ab"]
    compared = evaluate(*files, resamples=999)
    for name, found in compared.items():
        assert found["difference"] == pytest.approx(alone[1][name] - alone[0][name])
    assert compared[score]["p_value"] < 0.01 < compared[score]["interval"][0]


def test_a_perfect_tagger_gets_its_accuracy():
    assert evaluate(*write(gold=tree("_ _ _")), "gold") == {"upos": 100}


def test_an_analysis_counts_by_relation_distance_length_and_tag():
    out = RIGHT + tree("3 0 2", "obj root obj", "N V V")
    tables = evaluate(*write(gold=RIGHT * 2, out=out), by="relation,distance,length,tag")[
        "analysis"
    ]

    def rows(title):
        return {first: rest for first, *rest in map(dict.values, tables[title])}

    assert rows("las by relation")["obj"] == pytest.approx([2, 3, 200 / 3, 100, 80])
    assert rows("las by distance") == {
        "root": [2, 2, 100, 100, 100],
        "1": [4, 3, 100, 75, pytest.approx(600 / 7)],
        "2": [0, 1, 0, None, 0],
    }
    assert rows("las by length") == {"1-10": [6, pytest.approx(500 / 6)]}
    assert rows("las by tag") == {"N": [4, 75], "V": [2, 100]}
    assert rows("commonest confusions of relation") == {"nsubj": ["obj", 1]}
    assert rows("commonest confusions of upos") == {"N": ["V", 1]}
    both = printed("gold", "gold", "out", "--by", "tag", "--as", "markdown")
    assert re.search(r"\| N +\| +4 \| +100.00 \| +75.00 \| +-25.00 \|", both)
    assert [*evaluate("gold", "out", by="length", scores=["upos"])["analysis"]] == [
        "upos by length"
    ]


def test_brackets_are_analysed_by_label_and_width():
    gold, out = "(S (X (A a) (B b)) (C c))\n", "(S (Y (A a) (A b)) (C c))\n"
    tables = evaluate(*write(gold=gold * 2, out=gold + out), by="relation,distance,tag")["analysis"]
    assert {r["relation"]: r["recall"] for r in tables["f1 by relation"]} == {
        "S": 100,
        "X": 50,
        "Y": None,
    }
    assert {r["distance"]: r["f1"] for r in tables["f1 by distance"]} == {"2": 50, "3-6": 100}
    assert tables["commonest confusions of label"] == [{"gold": "X", "predicted": "Y", "count": 1}]
    assert tables["commonest confusions of tag"] == [{"gold": "B", "predicted": "A", "count": 1}]


def test_lists_of_dependency_trees_get_their_oracle(small_blocks):
    best_heads = tree("2 0 2", "x root x", rank=2)
    lists = tree("3 3 0", rank=1) + best_heads + tree("2 0 1", rank=3) + tree("2 0 2", rank=1)
    scores = evaluate(*write(gold=RIGHT * 80, out=lists * 40))
    assert (scores["las"], scores["oracle_uas"]) == (50, 100)
    assert scores["oracle_las"] == pytest.approx(500 / 6)


def test_an_oracle_of_copies_is_the_score_itself_under_any_tokenisation(small_blocks):
    gold, system = analyses(4, 500)
    sentences = system.split("\n\n")[:-1]
    lists = "".join(f"# nbest_rank = {k}\n{one}\n\n" for one in sentences for k in (1, 2))
    scores = evaluate(*write(gold=gold, out=lists))
    assert scores["oracle_las"] == scores["las"] == 100 * officially(gold, system)["LAS"].f1


def test_lists_of_bracketed_trees_get_their_oracle():
    right, flat = "(S (X (A a) (B b)) (C c))\n", "(S (A a) (B b) (C c))\n"
    lists = f"-1.5\t{flat}-20.25\t{right}\n\n-3.0\t{flat}\n"
    scores = evaluate(*write(gold=right * 2, out=lists))
    assert [scores["f1"], scores["oracle_f1"]] == pytest.approx([200 / 3, 600 / 7])
    with pytest.raises(InputError, match="has 3 trees and out has 2 lists"):
        evaluate(*write(gold=right * 3), "out")


def test_what_the_parser_was_given_is_not_listed_as_its_work():
    lines = printed(*write(gold=RIGHT * 2, out=RIGHT + ONE_WRONG)).splitlines()
    assert lines[:2] == ["uas                83.33", "las                83.33"]
    assert Counter(len(line.split()) for line in lines) == {2: 11}
