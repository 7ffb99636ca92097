"""Reading, converting and scoring bracketed trees."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run

from aiparse_hpc import InputError
from aiparse_hpc.corpus.formats.bracket_syntax import looks_like_trees
from aiparse_hpc.corpus.formats.brackets import parse_brackets, read_brackets
from aiparse_hpc.corpus.formats.lines import Block
from aiparse_hpc.corpus.reading import read_blocks, read_source
from aiparse_hpc.corpus.rooting import rooted
from aiparse_hpc.report.evaluation import compare_files, evaluate

AS_DISTRIBUTED = """\
*x*  A banner (with brackets)  *x*

( (S
    (NP-SBJ-1 (DT The) (NN dog) )
    (VP (VBD wanted)
      (S (NP-SBJ (-NONE- *-1) )
        (VP (TO to) (VP (VB bark)
          (PRN=2 (-LRB- -LRB-) (ADVP|PRT (RB loudly)) (-RRB- -RRB-) )))))
    (. .) ))
((S (-NONE- *)))
(TOP (NP (# #) (CD 1\\/2)))
"""


def parse(text):
    return parse_brackets([[Block.of("f", [text])]]).trees


def write(folder, name, text):
    (folder / name).parent.mkdir(exist_ok=True, parents=True)
    (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder / name


nodes = st.recursive(
    st.tuples(st.sampled_from(["NN", "-NONE-", "."]), st.sampled_from(["a", "é", "b\u00a0c"])),
    lambda below: st.tuples(st.sampled_from(["S", "NP"]), st.lists(below, min_size=1, max_size=3)),
    max_leaves=12,
)


def show(node, gap=" "):
    label, rest = node
    return (
        f"({label}{gap}{rest if isinstance(rest, str) else gap.join(show(n, gap) for n in rest)})"
    )


def spoken(node):
    label, rest = node
    if isinstance(rest, str):
        return None if label == "-NONE-" else node
    children = list(filter(None, map(spoken, rest)))
    return (label, children) if children else None


@given(st.lists(nodes, min_size=1, max_size=4), st.sampled_from([" ", "\n", "\n\t "]))
def test_trees_agree_with_a_recursive_reading(forest, gap):
    trees = parse(gap.join(show(node, gap) for node in forest))
    assert trees.lines() == list(map(show, forest))
    parents, stops = [], []

    def visit(node, parent):
        number = len(parents)
        parents.append(parent)
        stops.append(None)
        for child in node[1] if isinstance(node[1], list) else []:
            visit(child, number)
        stops[number] = len(parents)

    for node in forest:
        visit(node, -1)
    assert (trees.parents.tolist(), trees.stops.tolist()) == (parents, stops)
    kept = [show(node) for node in map(spoken, forest) if node]
    assert trees.without(trees.is_empty()).lines() == kept


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(S (A a))\n(S (A a)\n(S (A a))", "f:2: unbalanced.*lacks 1"),
        ("( (S (A a)))\n( (S\n (A a))\n( (S (A a))))", "f:2: unbalanced"),
        ("(S (A a))\n\n(S\n(A a)))", "f:4: unbalanced.*too many"),
        ("(S (A a (B b))", "f:1: unbalanced.*after 'a'"),
        ("(S (A a) b)", "f:1: 'b' has no tag"),
        ("\n(S (NP the dog) (VP barks))", "^f:2: the words 'the dog' have no tags"),
        ("(S (NP I) (VP saw (NP it)))\n" * 50, "^f:1: [^\n]*20 of the file's first 20 trees"),
        ("(S (V (A 0=a) (C 2=c)) (B 1=b))\n" * 3, "^f holds discontinuous trees"),
        ("(S (V (A 0) (C 2)) (B 1))\ta b c", "^f holds discontinuous trees"),
        ("# one (\n/* two\nthree */\n(S (A a)", "f:4: unbalanced"),
        ("(S (A a))\nplain", "f:2: 'plain' has no tag"),
        ("\nplain text", "f:2: expected a bracketed tree"),
        ("(S (A a) (B) (C c))", "f:1: .* needs a word"),
        ("(A a)\n" + "(S " * 6000 + "(A a)" + ")" * 6000, "f:2: a tree of 6,000 levels"),
        ("(S " + "(A a)" * 5001 + ")", "f:1: a tree of 5,001 words"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_name_their_line(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


PLAIN = "(S (N cats) (V nap))"
DIALECTS = {
    "comments": (f"# id = (1\n;; a)b\n% c\n// d\n/~*\n(e\n*~/\n{PLAIN}\n#end", [PLAIN]),
    "features": ("(S##h=v## (N##lem=(|n=p## cats) (V##_## nap))", [PLAIN]),
    "hashes": ("(S (###a=b## #) (NFP ####))", ["(S (# #) (NFP ####))"]),
    "tiger": (
        "(VROOT ($( () (N a) ($(-X -) ($( )))",
        ["(VROOT ($-LRB- -LRB-) (N a) ($-LRB--X -) ($-LRB- -RRB-))"],
    ),
    "bare brackets": ("(S (( () (N a) () )))", ["(S (-LRB- -LRB-) (N a) (-RRB- -RRB-))"]),
    "spaces": ("(S (N con mèo ) (V ngủ))", ["(S (N con\u00a0mèo) (V ngủ))"]),
    "padded": ("( S ( N cats ) ( V nap ) )", [PLAIN]),
    "bracketed words": (
        "(S (NP (*)) (VB\t(beli)) (SBAR (0) (CD (0)) (NN (air minum))))",
        ["(S (VB beli) (SBAR (CD 0) (NN air\u00a0minum)))"],
    ),
    "sejong": (
        "; 개가 (1+\n(S\t(NP_SBJ 개/NNG + 가/JKS)\n\t(X (/SS + 1/SN + +/SW+)/SS))",
        ["(S (NP_SBJ (NNG 개) (JKS 가)) (X (SS -LRB-) (SN 1) (SW +) (SS -RRB-)))"],
    ),
    "chunks": ("(S (NP a/DT cat/NN) naps/VBZ)", ["(S (NP (DT a) (NN cat)) (VBZ naps))"]),
    "historical": (
        "( (CODE <p2>))\n( (IP (NP *pro*) (C 0) (NUM 0) (CODE {a b}) (NP (N *ICH*-2)))\n (ID x,1))",
        ["( (IP (NUM 0)))"],
    ),
    "bare traces": ("(S (NP *T*-1) (C 0) (V go))", ["(S (V go))"]),
    "no traces": ("(S (LS 0) (NFP *) (UH *sigh*) (ID x))", None),
    "tagged traces": ("( (S (-NONE- *T*-1) (LS 0)))", ["( (S (LS 0)))"]),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_each_dialect_is_told_and_read(name):
    text, expected = DIALECTS[name]
    assert looks_like_trees(text)
    trees = parse(text)
    assert trees.without(trees.is_empty()).lines() == (expected or [text])


@pytest.mark.parametrize(
    "text",
    [
        "(Reuters) - Shares fell .",
        "( a ) first\n( b ) second",
        "( see ( the appendix ) ) for more",
        "(Laughter (and applause))\nThank you .\nGood night .",
        "(1) One\n(2) Two",
        "(Applause)\n(Music)",
        "null\nNone",
        "# only a comment",
        "",
    ],
)
def test_text_that_starts_with_a_bracket_is_no_tree(text):
    assert not looks_like_trees(text)


@pytest.mark.parametrize(
    "failure",
    ["(())", "()", "(ROOT )", "(TOP ())", "(S1)", "null", 'No parse for: "a ( b"', ""],
)
def test_a_failed_parse_is_a_skipped_sentence(tmp_path, failure):
    text = f"{failure}\n{PLAIN}\n{failure}\n"
    assert looks_like_trees(text)
    scores = evaluate(write(tmp_path, "gold", f"{PLAIN}\n" * 3), write(tmp_path, "test", text))
    assert (scores["skipped"], scores["valid"], scores["f1"]) == (2, 1, 100)


def test_a_word_with_a_space_reads_back_as_it_was():
    written = parse("(S (N con mèo) (V ngủ))").lines()[0]
    assert len(written.encode().split()) == 5
    assert parse(written).forms.values == ["con mèo", "ngủ"]


def test_a_tree_cannot_run_on_into_the_next_file(tmp_path):
    files = [write(tmp_path, "a", "\n(S (A a)"), write(tmp_path, "b", "(A a))")]
    with pytest.raises(InputError, match="a:2: unbalanced"):
        read_brackets(files)


@pytest.mark.parametrize(
    ("text", "options", "tags"),
    [
        (
            "\ufeff" + AS_DISTRIBUTED.replace("\n", "\r\n"),
            [],
            "DT NN VBD TO VB -LRB- RB -RRB- .\n# CD\n",
        ),
        ("#\tSYM\nNew York\tPROPN\n\n\nb\tX", [], "SYM PROPN\nX\n"),
        ("# c\n1\ta\t_\tDET\tDT\t_\t_\t_\t_\t_\n", [], "DT\n"),
        ("1\ta\t_\tDET\tDT\t_\t_\t_\t_\t_\n", ["--tags", "upos"], "DET\n"),
    ],
    ids=["brackets", "columns", "xpos", "upos"],
)
def test_convert_to_text(tmp_path, text, options, tags):
    run("aiparse", "convert", write(tmp_path, "in", text), "-o", tmp_path / "out.eng", *options)
    assert (tmp_path / "out.pos").read_text() == tags
    words = (tmp_path / "out.eng").read_text().splitlines()
    assert [len(line.split(" ")) for line in words] == [len(t.split()) for t in tags.splitlines()]


def heads(text):
    return [int(line.split("\t")[6]) for line in text.splitlines() if line]


def test_convert_to_dependencies_in_sections(tmp_path):
    for name in ("wsj/02/wsj_0201.mrg", "wsj/03/wsj_0301.mrg", "wsj/04/wsj_0401.mrg"):
        write(tmp_path, name, AS_DISTRIBUTED)
    write(tmp_path, "wsj/02/MERGE.LOG", "merged (all) files")
    result = run("aiparse", "convert", "wsj", "--sections", "02-03", "-o", "out/", cwd=tmp_path)
    assert "converted 4 sentences, 22 tokens" in result.stderr
    files = sorted(tmp_path.glob("out/*/*"))
    assert [file.name for file in files] == ["wsj_0201.dp", "wsj_0301.dp"]
    assert heads(files[1].read_text()) == [2, 3, 0, 3, 4, 7, 5, 7, 3, 0, 1]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("1\nX A\n2\nX C\n", [3, 3, 0, 3]),
        ("X 2\nR D\nL A B\n", [0, 1, 1, 1]),
        ("1 2 X B", [2, 0, 2, 2]),
    ],
)
def test_head_rules_in_both_formats(tmp_path, rules, expected):
    trees, rules = (
        write(tmp_path, "t", "( (X (A a) (B b) (A a) (C c)))"),
        write(tmp_path, "h", rules),
    )
    result = run("aiparse", "convert", trees, "-o", "-", "--to", "conll", "--heads", rules)
    assert heads(result.stdout) == expected


def test_convert_keeps_its_input(tmp_path):
    source = write(tmp_path, "a.pos", "a\tX\n")
    run("aiparse", "convert", source, "-o", tmp_path / "a.eng", status=2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a\tX\n"]


@pytest.mark.parametrize(
    "text",
    [
        "( a/X ) b\nc\n",
        "<s> ( a/X\n) b </s> <s id=2>c</s>",
        "".join(f"{n}\t{w}" + "\t_" * 8 + "\n" for n, w in enumerate(["(", "a/X", ")", "b"], 1))
        + "\n1\tc"
        + "\t_" * 8,
    ],
)
def test_sentences_in_each_format(tmp_path, text):
    parts = [
        b.parse(["form"]).corpus for b in read_blocks(write(tmp_path, "in", text), characters=4)
    ]
    sentences = [words for part in parts for words in part.by_sentence(part["form"].tokens())]
    assert sentences == [["(", "a/X", ")", "b"], ["c"]]


def test_an_unclosed_sentence_is_refused(tmp_path):
    with pytest.raises(InputError, match="in:2: this <s> has no </s>"):
        read_source([write(tmp_path, "in", "<s> a </s>\n<s> b\n")])


def test_standard_scores_drop_no_sentence(tmp_path):
    gold = write(tmp_path, "gold", "( (S (NP-SBJ (A a) (B b))\n (VP (C c) (PRT (D d))) (. .)))")
    test = write(tmp_path, "test", "(S1 (S (A a) (VP (B b) (C c)) (ADVP (D d) (NN .))))")
    scores = json.loads(run("aiparse", "eval", gold, test, "--json").stdout)
    assert (scores["recall"], scores["mean_crossing"], scores["valid"]) == (50, 1, 1)
    assert scores["precision"] == pytest.approx(200 / 3)
    strict = compare_files(gold, test, None, "utf-8", write(tmp_path, "prm", "DELETE_LABEL ."))
    assert strict.scores()["errors"] == 1


def test_eval_refuses_a_short_file(tmp_path):
    gold, test = write(tmp_path, "gold", "(S (A a))\n" * 3), write(tmp_path, "test", "(S (A a))\n")
    with pytest.raises(InputError, match=r"has 3 trees and .* has 1"):
        evaluate(gold, test)


@pytest.mark.parametrize("top", ["VROOT", "UTT"])
def test_a_label_that_wraps_every_tree_is_no_bracket(tmp_path, top):
    gold = write(tmp_path, "gold", f"({top} (S (A a) (B b)) (C c))\n({top} (A a) (B b))")
    test = write(tmp_path, "test", f"({top} (A a) (S (B b) (C c)))\n({top} (A a) (B b))")
    assert evaluate(gold, test)["f1"] == 0
    trees, wrapper = rooted(read_brackets([gold]).trees)
    assert (wrapper, trees.lines()[1]) == (top, "( (A a) (B b))")


def test_equivalent_spellings_are_one_word(tmp_path):
    gold = write(tmp_path, "gold", "(S (A caf\u00e9) (B b c))\n(S (-NONE- *))\n")
    scores = evaluate(gold, write(tmp_path, "test", "(S (A cafe\u0301) (B b\u00a0c))"))
    assert (scores["valid"], scores["f1"]) == (1, 100)


def test_the_report_is_that_of_evalbs_program(tmp_path):
    gold = write(tmp_path, "gold", "(S (X (A a) (B b)) (Y (C c) (D d)))\n" * 3)
    lines = ["(S (Z (A a) (Z (B b) (C c))) (E d))", "(S (A other))", "(())"]
    report = run("aiparse", "eval", gold, write(tmp_path, "test", "\n".join(lines)), "--report")
    assert report.stdout.splitlines()[3:18] == [
        "   1    4    0   33.33  33.33     1      3    3      2      4     3    75.00",
        "   2    4    1    0.00   0.00     0      0    0      0      0     0     0.00",
        "   3    4    2    0.00   0.00     0      0    0      0      0     0     0.00",
        "=" * 76,
        "                 33.33  33.33      1     3     3      2      4     3    75.00",
        "=== Summary ===",
        "",
        "-- All --",
        "Number of sentence        =      3",
        "Number of Error sentence  =      1",
        "Number of Skip  sentence  =      1",
        "Number of Valid sentence  =      1",
        "Bracketing Recall         =  33.33",
        "Bracketing Precision      =  33.33",
        "Bracketing FMeasure       =  33.33",
    ]


def test_the_scores_of_evalbs_sample(real_data):
    gold, test, prm = (real_data / f"formats/evalb/sample.{e}.gz" for e in ("gld", "tst", "prm"))
    scores = compare_files(gold, test, None, "utf-8", prm).scores()
    published = {"errors": 5, "skipped": 2, "valid": 17, "recall": 87.76, "precision": 90.53}
    published |= {"exact_match": 52.94, "no_crossing": 94.12, "tag_accuracy": 98.15}
    assert {name: round(scores[name], 2) for name in published} == published
