import gzip

import pytest

from aiparse_hpc import InputError
from aiparse_hpc.corpus.alignment import check_aligned
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Reading, read_blocks, read_source

TREES = ["form", "upos", "head", "deprel"]


def conll(*rows):
    """Each row is `ID FORM HEAD`, or a line to keep as it is."""
    parts = [row.split(" ") if row[:1].isdigit() else [row] for row in rows]
    lines = ("{}\t{}\t_\tX\t_\t_\t{}\tdep\t_\t_".format(*p) if len(p) == 3 else p[0] for p in parts)
    return "\n".join(lines) + "\n"


VARIANTS = {
    "bom": lambda text: "\ufeff" + text.replace("\n\n", "\n\n\ufeff", 1),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no final newline": lambda text: text.rstrip("\n"),
    "extra blank lines": lambda text: "\n" + text.replace("\n\n", "\n\n \n\n") + "\n\n",
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("name", "columns"), [("synthetic.eng", ["form"]), ("dev.conllu", TREES)])
def test_saved_variants_read_like_the_clean_file(sample, tmp_path, variant, name, columns):
    path = tmp_path / "a b.TXT.GZ"
    path.write_bytes(gzip.compress(VARIANTS[variant]((sample / name).read_text()).encode()))
    clean = read_source([sample / name], columns).corpus.fingerprint()
    assert read_source([path], columns).corpus.fingerprint() == clean
    parts = [block.parse(columns).corpus for block in read_blocks(path, characters=50)]
    assert Corpus.join(parts).fingerprint() == clean


def test_odd_tokens_and_lines_that_are_not_words(tmp_path):
    text = conll("# c", "1-2 ab _", "1 # 0", "2 _ 1", "2.1 e _", "3 a\u00a0b\u2028c 0", "")
    (tmp_path / "a").write_text(text.replace("\u00a0", " "))
    corpus = read_source([tmp_path / "a"], TREES).corpus
    assert corpus["form"].values == ["#", "_", "a b\u2028c"]
    assert corpus.heads.tolist() == [0, 1, 0]
    whole = read_source([tmp_path / "a"], TREES, whole=True).corpus
    assert write(whole) == (tmp_path / "a").read_bytes()
    (tmp_path / "b").write_text("# 1  a\u00a0b\u2028c\t_\n")
    assert read_source([tmp_path / "b"]).corpus["form"].values == ["#", "1", "a\u00a0b\u2028c", "_"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (conll("1 a 2", "2 b 1", "", "1 c 5"), r"(?s):1: the heads form a cycle.*:4: HEAD must be"),
        (conll("1 a 0", "1 b 0"), ":2: expected word 2.*empty line missing"),
        (conll("1 a 0", "2 b _"), ":2: HEAD must be a number from 0 to 2"),
        (conll("1 a 0", "2 b 1", "3\tc\t_"), ":3: expected 10 tab-separated columns, found 3"),
        (conll("1  0"), ":1: FORM is empty"),
        ("just text\n", "is plain text, but CoNLL"),
        ("a\tDT\nb\tNN\n\nc\tNN\n", ":1: the file has no trees"),
        ("", "no sentences"),
    ],
)
def test_faults_name_their_line(tmp_path, text, message):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(InputError, match=message):
        read_source([tmp_path / "bad"], TREES)


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1)])
def test_another_encoding_is_a_setting(tmp_path, encoding, line):
    (tmp_path / "a").write_text("ok\ncafé\n", encoding)
    with pytest.raises(InputError, match=f"a:{line}: .*data.encoding"):
        read_source([tmp_path / "a"])
    assert read_source([tmp_path / "a"], reading=Reading(encoding=encoding)).corpus[
        "form"
    ].values == ["ok", "café"]


@pytest.mark.parametrize("name", ["en_ewt", "he_htb", "ug_udt"])
def test_a_corpus_holds_all_of_a_treebank(real_data, name):
    path = real_data / f"ud/{name}/dev.conllu.gz"
    assert write(read_source([path], whole=True).corpus) == gzip.decompress(path.read_bytes())


def test_text_and_tags_must_align(tmp_path):
    (tmp_path / "a.eng").write_text("a b\n\nc d\ne\n")
    (tmp_path / "a.pos").write_text("A B\nC\n")
    with pytest.raises(
        InputError, match=r"(?s)a.pos:2: 1 tokens, but .*a.eng:3 has 2.*a.eng:4: no"
    ):
        check_aligned(read_source([tmp_path / "a.eng"]), read_source([tmp_path / "a.pos"]))


def test_globs_folders_sections_and_limits(tmp_path):
    root = tmp_path / "wsj [1]"
    for name in ("02/b.dp", "02/a.dp", "02/.hidden", "03/c.dp", "04/d.dp"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(conll(f"1 {name[3]} 0"))
    for paths, sections, words in [([root], [2, 4], "abd"), ([root / "0*/[cd].dp"], None, "cd")]:
        assert read_source(find_files(paths, sections)).corpus["form"].values == list(words)
    first = read_source(find_files([root]), reading=Reading(limit=2)).corpus
    assert first.fingerprint() == Corpus.of(form=[["a"], ["b"]]).fingerprint()
    with pytest.raises(InputError, match="no section 05"):
        find_files([root], [4, 5])


@pytest.mark.parametrize(
    ("name", "sentences", "tokens"), [("en_ewt", 12_544, 204_577), ("la_circse", 762, 12_493)]
)
def test_real_treebanks_have_their_published_sizes(real_data, name, sentences, tokens):
    corpus = read_source([real_data / f"ud/{name}/train.conllu.gz"], TREES).corpus
    assert (len(corpus), corpus.tokens) == (sentences, tokens)
