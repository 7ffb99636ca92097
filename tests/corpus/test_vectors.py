"""Vector files, computed vectors, the 11th column, and the commands that write them."""

import gzip

import numpy as np
import pytest
from support import run

import aiparse_hpc
from aiparse_hpc import InputError
from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.corpus.vectors.embedding import _projection, compute_vectors
from aiparse_hpc.corpus.vectors.files import describe_vectors, read_vectors
from aiparse_hpc.corpus.vectors.word_vectors import Vectors

CONLL = "".join(
    f"{n}\t{word}\t_\t_\t_\t_\t{head}\tdep\t_\t_\n" if n else "\n"
    for n, word, head in [(1, "The", 2), (2, "cat", 0), (3, "-LRB-", 2), (0, "", 0), (1, "cat", 0)]
)


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def column(path):
    return [line.split("\t")[10] for line in path.read_text().splitlines() if line]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tabs.tsv", "a\t1\t2\n#\t3\t-4e0\n"),
        ("glove.txt.gz", "a 1 2\n# 3 -4"),
        ("word2vec.vec", "2 2\na 1.0 2.0 \n# 3.0 -4.0 \n"),
        ("mixed.txt", "\ufeffa\t1 2\r\n\r\n#\t3  -4\r\n"),
    ],
)
def test_every_format_gives_the_same_vectors(tmp_path, name, text):
    vectors = read_vectors([written(tmp_path / name, text)])
    assert (vectors.words, vectors.values.tolist()) == (["a", "#"], [[1, 2], [3, -4]])


def test_a_glove_word_may_hold_spaces(tmp_path):
    assert read_vectors([written(tmp_path / "v", "a 1 2\n. . . 3 4\n")]).words == ["a", ". . ."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 2\nb 1\n", "v:2: a vector of 1 numbers, not 2"),
        ("a 1 2\nb 1 2 3\n", "v:2: a vector of 3 numbers, not 2"),
        ("a 1 2\n\nb 1 nan\n", "v:3: 'nan' in a vector is not a finite number"),
        ("a 1 2\nb 1 1e60\n", "v:2: '1e60'"),
        ("a\t0,5\t1\n", "v:1: '0,5'"),
        ("a\n", "v:1: expected a word and its vector"),
        ("\n", "no vectors found"),
        ("0.5\t1\t2\n-1e-2\t3\t4\n", "v holds vectors without words"),
        ("a 0,5 1\n" * 500, "^[^\n]*v:1: '0,5'[^\n]*500 of the file's first 500 rows"),
        ("a 1 2\n" * 50 + "b 1\n" * 6, "^6 problems"),
    ],
)
def test_bad_vectors_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_vectors([written(tmp_path / "v", text)])


def binary(rows, end=b"\n"):
    body = b"".join(word + b" " + np.array(row, "<f4").tobytes() + end for word, row in rows)
    return b"%d %d\n" % (len(rows), len(rows[0][1])) + body


@pytest.mark.parametrize("end", [b"\n", b""])
def test_binary_word2vec(tmp_path, monkeypatch, end):
    monkeypatch.setattr("aiparse_hpc.corpus.vectors.word2vec._CHUNK_BYTES", 7)
    blanks = np.frombuffer(b"\n \n <  \n=", "<f4", 2).tolist()
    rows = [(b"cat", [0.25, -2]), ("é".encode(), blanks), (b"\xe2\x82", [1, 1]), (b"7", [0, 3])]
    (path := tmp_path / "v.bin.gz").write_bytes(gzip.compress(binary(rows, end) * 2))
    vectors = read_vectors([path])
    assert vectors.words == ["cat", "é", "7"] * 2
    assert vectors.values.tolist() == [[0.25, -2], blanks, [0, 3]] * 2
    assert describe_vectors(path, "utf-8") == "binary word2vec, 6 vectors of 2 numbers"


def test_enrich_from_binary_and_by_equivalent_spellings(tmp_path):
    (tmp_path / "v").write_bytes(binary([("ca\u0301t".encode(), [0.1, -2])]))
    written(tmp_path / "a.dp", CONLL.replace("cat", "c\u00e1t"))
    run("aiparse", "enrich", "v", "a.dp", "b.dp", cwd=tmp_path)
    assert column(tmp_path / "b.dp") == ["0.0 0.0", "0.1 -2.0"] * 2


@pytest.mark.parametrize("row", [b" 5 6", b"\t 5 6", b"\xd0\xb4\xd0 5 6", b"x 5", b"x 5 nan", b"x"])
def test_an_unusable_row_is_skipped_and_counted(tmp_path, caplog, row):
    (path := tmp_path / "v").write_bytes(row + b"\na 1 2\nb 3 4\nc 5 6\n")
    vectors = read_vectors([path])
    assert (vectors.words, vectors.values.tolist()) == (list("abc"), [[1, 2], [3, 4], [5, 6]])
    assert "skipped 1 of 4 rows" in caplog.text and "v:1: " in caplog.text


@pytest.mark.parametrize(
    "text", ["The cat sat\n", "3 1 4 1\n5 9 2\n", "a\tX\t0\n", "1 2\nçà et là\n", CONLL, ""]
)
def test_other_files_are_not_described_as_vectors(tmp_path, text):
    assert describe_vectors(written(tmp_path / "f", text), "utf-8") is None


def test_joined_lists_of_types_are_not_token_based(tmp_path):
    text = "".join(f"2 2\na {n} 0\nb 0 {n}\n" for n in (1, 2, 3))
    vectors, forms = read_vectors([written(tmp_path / "v", text)]), Column.of("bba")
    assert not vectors.is_token_based(forms)
    assert vectors.values[vectors.row_of("a")].tolist() == [3, 0]
    assert Vectors(list("abacadaeaf"), np.zeros((10, 1))).is_token_based(forms)


def test_equivalent_spellings_share_a_row_unless_each_has_its_own():
    vectors = Vectors(["\u00e9", "e\u0301", "o\u0308", "\u00f1", "a\u00a0b"], np.zeros((5, 1)))
    words = ["\u00e9", "e\u0301", "\u00f6", "\u00d6", "n\u0303", "a b"]
    assert list(map(vectors.row_of, words)) == [0, 1, 2, 2, 3, 4]


def test_a_missing_word_takes_its_first_stand_in():
    words = ["cat", "(", "<unk:x:ing>", "cat", "<unk>"]
    vectors = Vectors(words, np.arange(1, 6, dtype=np.float32)[:, None])
    forms = Column.of(["cat", "Cat", "-LRB-", "zorking", "zork"])
    found = vectors.by_type(forms)
    assert found.values[found.rows].ravel().tolist() == [4, 4, 2, 3, 5]
    found = Vectors(words[:1], vectors.values[:1]).by_type(forms)
    assert found.values[found.rows].ravel().tolist() == [1, 1, 0, 0, 0]


def test_the_projection_is_numpys():
    from scipy import sparse

    matrix = np.random.default_rng(0).random((30, 12))
    left, values, _ = np.linalg.svd(matrix, full_matrices=False)
    found = matrix @ _projection(sparse.csr_array(matrix), 4)
    np.testing.assert_allclose(np.abs(found), np.abs(left * values**0.5)[:, :4], atol=1e-9)


def test_computed_vectors_group_words_by_tag_and_survive_a_file(sample, tmp_path):
    corpus = read_source([sample / "train.conllu"], ["form", "upos"]).corpus
    vectors = compute_vectors(corpus, 16)
    tags = dict(zip(corpus["form"].tokens(), corpus["upos"].ids, strict=True))
    common = [word for word in vectors.words[:150] if word in tags]
    values = vectors.values[[vectors.index[word] for word in common]]
    nearest = np.argsort(values @ values.T)[:, -2]
    assert np.mean([tags[w] == tags[common[n]] for w, n in zip(common, nearest, strict=True)]) > 0.7
    run("aiparse", "embed", sample / "train.conllu", "-d", 16, "-o", tmp_path / "v.tsv.gz")
    again = read_vectors([tmp_path / "v.tsv.gz"])
    assert again.words == vectors.words
    np.testing.assert_array_equal(again.values, vectors.values)


def test_embed_writes_the_same_vectors_on_any_ranks(sample):
    command = "aiparse", "embed", sample / "synthetic.eng", "-d", 8, "--min-count", 1
    alone, together = run(*command), run(*command, ranks=3)
    assert (together.stdout, together.stderr) == (alone.stdout, alone.stderr)


def test_vectors_do_not_depend_on_how_much_is_counted_at_a_time(sample, monkeypatch):
    corpus = read_source([sample / "synthetic.eng"]).corpus
    whole = compute_vectors(corpus, 8)
    monkeypatch.setattr("aiparse_hpc.corpus.vectors.embedding._COUNTED_TOKENS", 500)
    monkeypatch.setattr("aiparse_hpc.corpus.vectors.embedding._PROJECTED_WORDS", 50)
    np.testing.assert_array_equal(compute_vectors(corpus, 8).values, whole.values)


def test_a_tiny_text_still_has_vectors(tmp_path):
    vectors = compute_vectors(read_source([written(tmp_path / "t", "a\n")]).corpus, 5)
    assert vectors.words == ["<unk>"]
    assert np.isfinite(vectors.values).all() and vectors.values.shape == (1, 5)


@pytest.mark.parametrize(
    ("vectors", "options", "expected"),
    [
        ("cat\t1\t2\n(\t3\t4\nthe\t5\t6\n", [], ["0.0 0.0", "1 2", "3 4", "1 2"]),
        ("cat\t1\n*UNKNOWN*\t9\n", ["--unk_as_default"], ["9", "1", "9", "1"]),
        ("cat\t1\n?\t8\n", ["--unk_as_default", "--unk_key", "?"], ["8", "1", "8", "1"]),
        (
            "cat,77,1.50\n,,3,2\n",
            ["--delimiter", ",", "--offset", 2, "--length", 1],
            ["0.0", "1.50"] * 2,
        ),
        ("The\t1\ncat\t2\n(\t3\ncat\t4\n", ["--token"], ["1", "2", "3", "4"]),
    ],
)
def test_enrich(tmp_path, vectors, options, expected):
    written(tmp_path / "src/02/a b.dp", CONLL)
    written(tmp_path / "src/README", "not a treebank")
    run(
        "aiparse",
        "enrich",
        *options,
        written(tmp_path / "v.gz", vectors),
        "src",
        "out",
        cwd=tmp_path,
    )
    assert column(tmp_path / "out/02/a b.dp") == expected


@pytest.mark.parametrize(
    ("vectors", "arguments", "message"),
    [
        ("cat\t1\t2\n", ["out", "--length", 3], "v:1: a vector of 2 numbers, not 3"),
        ("cat\t1\n", ["out", "--unk_as_default"], "has no row for <unk> or *UNKNOWN*"),
        ("The\t1\ndog\t2\n", ["out", "--token"], "a.dp:2 has the word 'cat', but v:2 has 'dog'"),
        ("The\t1\n", ["out", "--token"], "a.dp:2: the vector file ends"),
        ("The\t1\ncat\t2\n(\t3\ncat\t4\nx\t5\n", ["out", "--token"], "v:5: the corpus ends"),
        ("cat\t1\n", ["src"], "lies in the corpus"),
    ],
)
def test_enrich_refuses(tmp_path, vectors, arguments, message):
    written(tmp_path / "src/02/a.dp", CONLL)
    written(tmp_path / "v", vectors)
    assert (
        message in run("aiparse", "enrich", "v", "src", *arguments, cwd=tmp_path, status=2).stderr
    )
    assert not (tmp_path / "out/02/a.dp").exists()
    assert (tmp_path / "src/02/a.dp").read_text() == CONLL


@pytest.mark.parametrize("kind", ["type", "token"])
def test_a_file_and_the_11th_column_give_the_same_model(starter, sample, tmp_path, kind):
    plain = {key: sample / f"{key}.conllu" for key in ("train", "dev")}
    rich = {key: tmp_path / f"{key}.conllu" for key in plain}
    tokens = {key: read_source([path]).corpus["form"].tokens() for key, path in plain.items()}
    if kind == "type":
        tokens = dict.fromkeys(plain, sorted({*tokens["train"], *tokens["dev"]}))
    for key, words in tokens.items():
        values = np.random.default_rng(0).normal(size=(len(words), 2)).round(3)
        rows = (f"{word}\t{x}\t{y}\n" for word, (x, y) in zip(words, values, strict=True))
        path = written(tmp_path / f"{key}.tsv", "".join(rows))
        run("aiparse", "enrich", path, plain[key], rich[key], *["--token"] * (kind == "token"))
    files = [tmp_path / f"{key}.tsv" for key in list(plain)[: 1 + (kind == "token")]]

    def train(name, data):
        overrides = {"data": data | {"limit": 60}, "epochs": 1, "output": tmp_path / name}
        return aiparse_hpc.train(starter / "jobs/kernel-poly.yaml", overrides, quiet=True)

    from_file, from_column = train("file", plain | {"vectors": files}), train("column", rich)
    assert from_file.scores == from_column.scores
    assert from_file.predict(rich["dev"]) == from_column.predict(rich["dev"])
    for model in (from_file, from_column):
        if kind == "token":
            with pytest.raises(InputError, match="token-based"):
                model.predict(plain["dev"])
        else:
            assert model.predict(plain["train"])[:60] == model.predict(rich["train"])[:60]
