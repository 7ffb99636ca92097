"""Word classes as features: from tables, from raw text and from vectors."""

import random

import pytest

import aiparse_hpc
from aiparse_hpc import InputError
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.interfaces.classes import ClassSettings
from aiparse_hpc.models.classes.part import WordClasses

PARSER = {"model": "sparse-perceptron", "epochs": 1, "labeller.epochs": 1, "data.limit": 40}
WORDS_ALONE = {"tags": "predicted", "tagger.epochs": 1, "tagger.folds": 2}
PART = WordClasses(ClassSettings())


def classes_of(model, *words):
    found = PART.annotator(model)(Corpus.of(form=[words]))
    return {name: found[name].tokens().tolist() for name in found.columns if name != "form"}


@pytest.mark.parametrize(
    "text",
    [
        "cat\t7\t30\ndog\t7\t20\nruns\t2\t10\n",
        "\ufeffword\tclass\tcount\r\ncat\t7\t30\r\n\r\nruns\t2\t10 \r\ndog\t7\t20",
        '"cat"\t7\n"dog"\t"7"\n"runs"\t"2"\n',
        "cat N\ndog N\nruns V\n",
        "00000010\tcat\t30\n00000010\tdog\t20\n00000011\truns\t10\n",
    ],
)
def test_tables_of_classes(tmp_path, text):
    (tmp_path / "table").write_text(text)
    found = classes_of(PART.of_file(tmp_path / "table", "utf-8"), "cat", "Dog", "runs", "new")
    assert found["class"] == ["0", "0", "1", "_"]
    assert found.get("coarse_class") == (["0", "0", "0", "_"] if text[0] == "0" else None)


@pytest.mark.parametrize("title", ["", "Word classes\n\n", "Run 7\t\t\n\t\t\n"])
@pytest.mark.parametrize(
    "text",
    [
        "word\tclass\tcount\nword\t7\t30\nTotal\t2\t10\n",
        "word\t7\t30\nTotal\t2\t10\nTotal\t9\t40\n",
        "word\tcluster id\nword\t7\nTotal\t2\nTotal\n",
        "Word\tClass\nword\tN\nTotal\tA\n",
        "path\tword\tcount\n0\tword\t30\n1\tTotal\t10\nTotal\t\t40\n",
    ],
)
def test_titles_headers_and_totals_are_no_words(tmp_path, title, text):
    (tmp_path / "table").write_text(title + text)
    assert PART.of_file(tmp_path / "table", "utf-8")["class/words"].tolist() == ["word", "Total"]


@pytest.mark.parametrize(
    "text", ["cat\t7\ndog\nruns\t2\n", "\n0\tthe\tN/A\n10\tcat\t3\n11\truns\t2\n"]
)
def test_a_faulty_line_of_a_table_is_named(tmp_path, text):
    (tmp_path / "table").write_text(text)
    with pytest.raises(InputError, match="table:2: expected a word and its class"):
        PART.of_file(tmp_path / "table", "utf-8")


def test_classes_from_raw_text_and_vectors_stay_in_the_model(sample, tmp_path):
    words = sorted({*(sample / "synthetic.eng").read_text().split()})
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("".join(f"{w} {len(w) % 2} {1 - len(w) % 2}\n" for w in words))
    data = {"train": sample / "train.conllu", "raw": sample / "synthetic.eng", "vectors": vectors}
    settings = PARSER | WORDS_ALONE | {"data": data, "classes.count": 12, "output": tmp_path / "a"}
    model = aiparse_hpc.train(None, settings, quiet=True)
    vectors.unlink()
    found = classes_of(model.stages["classes"], *words)
    assert 6 < len({*found["class"]}) <= 12
    assert len({*zip(found["vector_class"], (len(w) % 2 for w in words), strict=True)}) == 2
    assert not model.stages["clusters"]
    assert "class" not in model.predict([words[:3]])[0]
    more = {"init": tmp_path / "a", "data.train": sample / "dev.conllu", "output": tmp_path / "b"}
    tuned = aiparse_hpc.train(None, more | {"data.limit": 10}, quiet=True)
    assert classes_of(tuned.stages["classes"], *words) == found


def test_a_tagger_that_goes_on_learns_from_classes_that_it_lacked(tmp_path):
    def treebank(name, words):
        path = tmp_path / f"{name}.conllu"
        path.write_text("".join(f"1\t{w}\t_\t{tags[w]}" + "\t_" * 6 + "\n\n" for w in words))
        return {"data.train": path, "output": tmp_path / name, "check_input": False}

    # Nothing in a word's spelling tells its tag.
    words = [f"w{number}" for number in range(100, 400)]
    tags = dict(zip(words, random.Random(0).choices("NV", k=len(words)), strict=True))
    (tmp_path / "table").write_text("".join(f"{word}\t{tag}\n" for word, tag in tags.items()))
    first = aiparse_hpc.train({"model": "tagger"}, treebank("a", words[:20]), quiet=True)
    more = {"init": first.path, "data.classes": tmp_path / "table"}
    tuned = aiparse_hpc.train(None, more | treebank("b", words[20:250]), quiet=True)
    found = tuned.predict([[word] for word in words[250:]])
    assert sum(row == [tags[w]] for row, w in zip(found, words[250:], strict=True)) > 45
