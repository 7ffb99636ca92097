"""No default lets dev data or gold columns flatter a score, or a spelling spoil one."""

import io
import unicodedata
from pathlib import Path

import pytest
from support import assert_same_model, run
from udtools import udeval

import aiparse_hpc
from aiparse_hpc import InputError
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.normal_forms import Respeller
from aiparse_hpc.training.runfile import load_settings
from aiparse_hpc.training.table import recipe_for

PARSER = {"model": "sparse-perceptron", "epochs": 1, "labeller.epochs": 1}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files, sample, name="train.conllu", end="\n\n"):
    sentences = (sample / name).read_text().split(end)
    for path, chosen in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(end.join([*sentences[chosen], ""]))


def sizes(model="sparse-perceptron", **data):
    settings = load_settings({"model": model, "data": data})
    read = recipe_for(settings).read()
    return [len(getattr(read[key], "corpus", read[key])) for key in read if key != "data.vectors"]


def test_held_out_files_and_sections_are_not_trained_on(sample):
    write({"t/00/a.dp": slice(30), "t/01/a.dp": slice(30, 50), "t/02/a.dp": slice(50, 60)}, sample)
    assert sizes(train="t", dev_sections="01") == [40, 20]
    assert sizes(train="t", sections="0-1", dev_sections="01") == [30, 20]
    assert sizes(train="t/*/*.dp", dev="t/02/../02/a.dp") == [50, 10]


def test_a_ud_folder_is_its_train_and_dev_files(sample):
    splits = {
        "train-a": slice(20),
        "train-b": slice(20, 30),
        "dev": slice(30, 45),
        "test": slice(9),
    }
    write({f"UD/x-ud-{name}.conllu": chosen for name, chosen in splits.items()}, sample)
    write({"UD/not-to-release/all.conllu": slice(60)}, sample)
    for name in ("README.md", "LICENSE.txt", "stats.xml", "x-ud-train.txt"):
        Path("UD", name).write_text("Some notes .\n")
    assert sizes(train="UD") == sizes(train="UD", dev="UD") == [30, 15]
    assert sizes("hmm", train="UD") == [30]
    run("aiparse", "check", "UD")
    write({"UD/x-ud-dev.conllu": slice(15)}, sample)
    assert "100% of the words" in run("aiparse", "check", "UD", status=2).stderr


@pytest.mark.parametrize("pattern", ["{}.conllu", "{}.txt", "en.{}"])
def test_other_folders_of_splits_keep_their_test_file_out(sample, pattern):
    splits = {"train": slice(30), "valid": slice(30, 45), "test": slice(45, 60)}
    write({f"all/a/{pattern.format(name)}": chosen for name, chosen in splits.items()}, sample)
    assert sizes(train="all/a") == [30, 15]
    assert sizes(train="all/*") == [30]
    write({f"all/a/{pattern.format('more')}": slice(60, 70)}, sample)
    if pattern.endswith("conllu"):
        with pytest.raises(InputError, match="is in none"):
            sizes(train="all/a")


@pytest.mark.parametrize(
    ("model", "name", "end"),
    [("sparse-perceptron", "train.conllu", "\n\n"), ("charniak", "train.mrg", "\n")],
)
def test_dev_sentences_in_training_are_refused_unless_meant(sample, model, name, end):
    write({"a": slice(50), "b": slice(40, 60), "c": slice(49, 80)}, sample, name, end)

    def read(dev, **more):
        settings = load_settings({"model": model, "data": {"train": "a", "dev": dev, **more}})
        return recipe_for(settings).read()

    assert "data.dev" in read("c")
    for dev in "ab":
        with pytest.raises(InputError, match=r"data\.overlap=true"):
            read(dev)
        assert "data.dev" in read(dev, overlap=True)


@pytest.fixture(scope="module")
def words_only(sample, tmp_path_factory):
    data = {"data.train": sample / "train.conllu", "data.limit": 60, "tags": "predicted"}
    data |= {"tagger.method": "chain"}  # It leaves LEMMA and FEATS unpredicted.
    output = tmp_path_factory.mktemp("words") / "run"
    return aiparse_hpc.train(PARSER | data | {"output": output}, quiet=True)


GOLD = """\
# text = Dogs bark
1\tDogs\tdog\tNOUN\tNNS\tNumber=Plur\t2\tnsubj\t2:nsubj\tNote=kept
2\tbark\tbark\tVERB\tVBP\tTense=Pres\t0\troot\t0:root\t_
2.1\tbark\tbark\tVERB\tVBP\t_\t_\t_\t2:conj\t_

"""


def test_a_model_blanks_what_it_owns_and_does_not_predict(words_only):
    Path("gold").write_text(GOLD)
    words_only.predict_file("gold", "out")
    texts = (io.StringIO(Path(name).read_text()) for name in ("gold", "out"))
    scores = udeval.evaluate(*(udeval.load_conllu(text, "", {}) for text in texts))
    assert scores["Lemmas"].f1 == scores["UFeats"].f1 == scores["ELAS"].f1 == 0
    assert "Note=kept" in Path("out").read_text()
    assert "2.1" not in Path("out").read_text()
    kept = run("aiparse", "predict", words_only.path, "gold", "--keep", "lemma,deps").stdout
    assert all(part in kept for part in ("\tdog\t", "2:nsubj", "2.1"))
    assert "Number=Plur" not in kept


def test_predict_keeps_further_columns_and_takes_globs(words_only):
    rows = "# global.columns = FORM MY:NOTE\nDogs\tA\nbark\tB\n\n"
    for name in ("1.conllup", "2.conllup"):
        Path(name).write_text(rows)
    words_only.predict_file("*.conllup", "out")
    header, *lines = Path("out").read_text().splitlines()
    assert header.split()[-3:] == ["DEPS", "MISC", "MY:NOTE"]
    assert [line.split("\t")[10] for line in lines if line[:1].isdigit()] == [*"ABAB"]


def test_a_flat_list_of_tokens_is_not_taken_for_sentences(words_only):
    with pytest.raises(InputError, match="list of their own"):
        words_only.predict(["Dogs", "bark", "."])
    assert len(words_only.predict([["Dogs"], ["bark"]])) == 2


def test_eval_does_not_credit_a_tagger_with_the_gold_trees():
    Path("gold").write_text(GOLD)
    Path("tagged").write_text(GOLD.replace("NNS", "NN"))
    assert aiparse_hpc.report.evaluate("gold", "tagged") == {"upos": 100, "xpos": 50}


def test_eval_gives_las_beside_induced_classes():
    Path("gold").write_text(GOLD)
    classes = GOLD.replace("NNS", "3").replace("VBP", "4")
    Path("tagged").write_text(classes)
    Path("parsed").write_text(classes.replace("\tnsubj", "\tobj"))
    assert "las" not in aiparse_hpc.report.evaluate("gold", "tagged")
    scores = aiparse_hpc.report.evaluate("gold", "parsed")
    assert (scores["las"], scores["many_to_one"]) == (50, 100)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        (PARSER, "train.conllu"),
        ({"model": "clusters", "classes": 8}, "train.conllu"),
        ({"model": "charniak"}, "train.mrg"),
    ],
)
def test_equal_spellings_give_equal_results_and_stay_as_written(sample, settings, name):
    write({"plain": slice(50)}, sample, name, "\n" if "mrg" in name else "\n\n")
    for form in ("NFC", "NFD"):
        text = Path("plain").read_text().replace("ll", "ậl").replace("he", "hệ")
        Path(form).write_text(unicodedata.normalize(form, text))
        model = aiparse_hpc.train(settings | {"data.train": form, "output": f"{form}-run"})
    assert_same_model("NFC-run", "NFD-run")
    for form in ("NFC", "NFD"):
        model.predict_file(form, f"{form}.out")
    composed, decomposed = (Path(f"{form}.out").read_text() for form in ("NFC", "NFD"))
    assert composed != decomposed == unicodedata.normalize("NFD", composed)
    evaluate = aiparse_hpc.report.evaluate
    assert evaluate("NFC", "NFD.out") == evaluate("NFC", "NFC.out")


@pytest.mark.parametrize(
    ("stored", "normalised", "expected"),
    [
        (["é"], True, ["é", "é", "a b", "a b"]),
        (["a\xa0b"], True, ["é", "é", "a\xa0b", "a\xa0b"]),
        (["é"], False, ["é", "é", "a b", "a\xa0b"]),
        (["e\u0301"], False, ["e\u0301", "e\u0301", "a b", "a\xa0b"]),
        (["e"], False, ["é", "e\u0301", "a b", "a\xa0b"]),
    ],
)
def test_new_text_is_spelt_as_the_models_was(stored, normalised, expected):
    text = Corpus.of(form=[["é", "e\u0301", "a b", "a\xa0b"]])
    assert Respeller([stored], normalised)(text)["form"].tokens().tolist() == expected
