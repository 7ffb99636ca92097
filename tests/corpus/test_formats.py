"""Files with a token a line, text with tags, and what is not running text."""

import bz2
import csv
import io
import lzma
import re
import shlex
import tarfile
import zipfile
from pathlib import Path

import pytest
from support import run
from xopen import xopen

import aiparse_hpc
from aiparse_hpc import InputError
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.report.checking import check_files

TREES = ["form", "xpos", "head", "deprel"]
NAMES = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def sentences(sample):
    """Each is a list of rows by column name."""
    blocks = (sample / "dev.conllu").read_text().strip().split("\n\n")[:40]
    return [
        [dict(zip(NAMES, row.split("\t"), strict=True)) for row in b.split("\n") if row[0] != "#"]
        for b in blocks
    ]


def table(sentences, row, header="", before="", after="\n"):
    row = re.sub(r"[a-z]{2,}", r"{\g<0>}", row) + "\n"
    return header + "".join(before + "".join(map(row.format_map, s)) + after for s in sentences)


def tabs(text):
    return text.replace(" ", "\t")


def read(text, columns, given=None, name="file.txt"):
    Path(name).write_text(text)
    return read_source([Path(name)], columns, reading=Reading(format=given)).corpus


CLEAN = tabs(" ".join(NAMES))
LAYOUTS = {
    "plus": (
        TREES,
        tabs("form head X xpos deprel"),
        "# global.columns = FORM HEAD A:B XPOS DEPREL\n",
    ),
    "plus, wide": (
        TREES,
        CLEAN + "\t*\t7",
        f"# global.columns = {' '.join(NAMES).upper()} A:A A:B\n",
    ),
    "six": (TREES[:2], tabs("id form lemma upos xpos feats")),
    "eight": (TREES, tabs("id form lemma upos xpos feats head deprel")),
    "empty cells": (TREES, tabs("id form lemma upos xpos feats head deprel  ")),
    "spaces": (TREES, "   ".join(NAMES)),
    "floats": (TREES, CLEAN.replace("head", "head.0")),
    "2009": (TREES, tabs("id form lemma lemma xpos X feats _ head 0 deprel X _ _ _")),
    "2003": (TREES[:2], "form xpos I-NP O", "-DOCSTART- -X- -X- O\n\n"),
    "malt": (TREES, tabs("form xpos head deprel")),
    "all quoted": (TREES, tabs('"form" "xpos" head "deprel"')),
    "dp": (TREES[:3], tabs("form xpos head")),
    "tagged": (TREES[:2], "form xpos"),
    "lemma first": (TREES[:2], tabs("form lemma xpos")),
    "words": (TREES[:1], "form"),
    "vertical": (
        TREES[:2],
        tabs("form xpos lemma") + "\n<g/>",
        '<doc id="1">\n',
        "<s>\n",
        "</s>\n",
    ),
    "vertical words": (TREES[:1], "form", "", "<s>\n", "</s>\n"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_table_reads_like_its_conllu(sentences, name):
    columns, *shape = LAYOUTS[name]
    clean = read(table(sentences, CLEAN), columns).fingerprint()
    assert read(table(sentences, *shape), columns).fingerprint() == clean
    check_files([Path("file.txt")], "utf-8", print)


@pytest.mark.parametrize("mark", "/_")
def test_text_with_tags(sentences, mark):
    text = "".join(" ".join(f"{r['form']}{mark}{r['xpos']}" for r in s) + "\n" for s in sentences)
    clean = read(table(sentences, CLEAN), TREES[:2])
    assert read(text, TREES[:2]).fingerprint() == clean.fingerprint()
    assert mark in read(text, ["form"], "text")["form"].values[0]


def test_a_hash_and_a_no_break_space_are_words_in_spaced_columns():
    text = "It PRP B-NP\nsold VBD B-VP\nfor IN B-PP\n# # B-NP\n10\xa0000 CD I-NP\n\n" * 3
    assert read(text, ["form", "xpos"])["form"].values[2:] == ["for", "#", "10\xa0000"]


def test_convert_joins_files_with_different_columns(sentences):
    Path("a.txt").write_text("Dogs/NNS bark/VBP\n")
    Path("b.conllu").write_text(table(sentences, CLEAN))
    run("aiparse", "convert", "a.txt", "b.conllu", "-o", "both.conllu")
    assert Path("both.conllu").read_text().endswith(table(sentences, CLEAN))


def test_a_setting_names_other_columns(sentences):
    text = table(sentences, tabs("id head form X xpos"))
    with pytest.raises(InputError, match=r"columns that are not known.*data\.format"):
        read(text, ["form"])
    found = read(text, TREES[:3], "id,head,form,_,xpos")
    assert found.fingerprint() == read(table(sentences, CLEAN), TREES[:3]).fingerprint()


def test_a_spreadsheets_quoting_is_undone():
    rows = [[n, form, *"_X__", 0, "root", "_", "_"] for n, form in enumerate(['"', "1,5", "a"], 1)]
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([['# text = "'], *rows])
    assert read(text.getvalue().replace("1,5", '"1,5"'), TREES)["form"].values == ['"', "1,5", "a"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (CLEAN + "\tA\tB", "found 12"),
        (CLEAN.replace("head", "_"), "no trees"),
        (CLEAN.replace("head\tdeprel", "deprel\thead"), "not 'det'|not 'nsubj'"),
    ],
)
def test_a_wrong_layout_gets_one_message(sentences, row, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(table(sentences * 150, row), TREES)
    assert len(caught.value.problems) == 1


def test_a_doubled_tab_is_named(sentences):
    with pytest.raises(InputError, match=r":1: .*two tabs"):
        read(table(sentences, CLEAN).replace("\t", "\t\t", 1), ["form"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<?xml version="1.0"?>\n<text>Dogs bark .</text>\n', "markup"),
        ('<doc id="3" title="Dogs">\nDogs bark at night .\nCats do not .\n</doc>\n', "markup"),
        ('{"text": "Dogs bark ."}\n', "JSON"),
        ("id,text\n1,Dogs bark .\n2,Cats do not .\n", "comma-separated"),
        ("Dogs;NNS;2\nbark;VBP;0\n.;.;2\n\n" * 3, "comma-separated"),
        ("#BOS 1\nHunde\t\tNN\t--\t\tSB\t500\n#EOS 1\n", "NeGra"),
        ("".join(f"{n}\tThe dog barks at night .\n" for n in range(1, 9)), "cut -f 2"),
        ("dog 0.1 -0.2 0.3\n" * 4, "vectors"),
        ("The\ndog\nbarks\n.\n" * 9, "a word a line"),
    ],
)
def test_what_is_not_running_text_is_refused_unless_overruled(text, cause):
    with pytest.raises(InputError, match=f"{cause}.*data.format=text"):
        read(text, ["form"])
    assert read(text, ["form"], "text").tokens == len(text.split())


@pytest.mark.parametrize(
    "text",
    [
        "<unk> barks .\nThe <unk> barks\n<unk>\n",
        "Hello,world\nYes , it is , as you say .\n",
        "1 dog barks\n2 cats sleep all day\n3 birds\n",
        "a b c\n" * 30,
        "see http://a.b/c and/or 1/2\n",
        "I\tsaw\tit\t.\n",
        "It cost 1,000 pounds\nor 2,500 dollars\nor 300,000 yen\n",
        "# one\n# two three\n",
    ],
)
def test_odd_running_text_is_text(text):
    assert read(text, ["form"])["form"].tokens().tolist() == text.split()


def test_compressed_files_are_read_and_archives_named(sample):
    data = (sample / "synthetic.eng").read_bytes()
    Path("a.xz").write_bytes(lzma.compress(data))
    Path("a.bz2").write_bytes(bz2.compress(data))
    with xopen("a.zst", "wb", threads=0) as packed:
        packed.write(data)
    clean = read_source([sample / "synthetic.eng"]).corpus.fingerprint()
    assert {read_source([path]).corpus.fingerprint() for path in Path().glob("a.*")} == {clean}
    with zipfile.ZipFile("b.zip", "w") as one, tarfile.open("b.tgz", "w:gz") as other:
        one.writestr("a", data)
        other.add("a.xz")
    Path("cut.xz").write_bytes(lzma.compress(data)[:500])
    Path("lfs").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    causes = {"b.zip": "archive", "b.tgz": "archive", "cut.xz": "cannot read", "lfs": "Git LFS"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_source([Path(name)])


def test_the_commands_that_errors_recommend_work(sample):
    with pytest.raises(InputError) as caught:
        read_source([sample / "dev.mrg"])
    for command in re.findall("`(.*?)`", str(caught.value)):
        run(*shlex.split(command))
    assert len(read_source([Path("words.eng")]).corpus) == len(
        read_source([Path("trees.conllu")], TREES).corpus
    )
    with pytest.raises(InputError) as caught:
        read("".join(f"{n}\tThe dog barks at night .\tX\n" for n in range(1, 9)), ["form"])
    (command,) = re.findall("`(.*?)`", str(caught.value))
    assert read(run(*shlex.split(command), "file.txt").stdout, ["form"]).tokens == 48


def test_convert_takes_any_table_and_replaces_only_what_is_named(sentences):
    Path("a.dp").write_text(table(sentences, tabs("form xpos head")).replace("The\t", "The one\t"))
    run("aiparse", "convert", "a.dp", "-o", "b.conllu")
    assert aiparse_hpc.report.evaluate("a.dp", "b.conll*")["uas"] == 100
    Path("b.pos").write_text("mine")
    assert "b.pos would be" in run("aiparse", "convert", "a.dp", "-o", "b.eng", status=2).stderr
    assert (Path("b.pos").read_text(), Path("b.eng").exists()) == ("mine", False)
    run("aiparse", "convert", "a.dp", "-o", "b.eng", "--overwrite")
    run("aiparse", "convert", "a.dp", "-o", "b.eng")
    assert "The\xa0one" in read_source([Path("b.eng")]).corpus["form"].values


def test_a_corpus_on_one_line_is_cut_up_and_labelled_on_one_line(sample):
    words = (sample / "synthetic.eng").read_text().split() * 18
    Path("line").write_text(" ".join(words))
    settings = {"model": "hmm", "data.train": "line", "hmm.restarts": 1, "hmm.iterations": 1}
    model = aiparse_hpc.train(settings | {"classes": 3}, quiet=True)
    model.predict_file("line", "out")
    for path in (Path("runs/hmm/train.labels"), Path("out")):
        assert [len(line.split()) for line in path.read_text().splitlines()] == [len(words)]
