"""The sparse perceptron parser, as a user meets it."""

import functools
import gzip
import itertools

import numpy as np
import pytest
from support import metrics, run
from trees import is_projective, is_tree
from udtools import udeval

import aiparse_hpc
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.recipes.parsing import TREEBANK_COLUMNS
from aiparse_hpc.scoring.attachment import attachment_scores, is_punctuation

RECIPES = {
    "default": [],
    "best": ["epochs=3"],
    "original": ["epochs=3"],
    "tagging": ["tags=predicted", "tagger.epochs=4", "tagger.folds=2"],
}
LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL = range(2, 8)


def read(path):
    return read_source([path], TREEBANK_COLUMNS).corpus


def blanked(source, target, *columns):
    rows = [line.split("\t") for line in source.read_text().split("\n")]
    rows = [["_" if k in columns else field for k, field in enumerate(row)] for row in rows]
    target.write_text("\n".join(map("\t".join, rows)))
    return target


def official(gold, predicted):
    scores = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in (gold, predicted)))
    return {name: 100 * scores[name.upper()].f1 for name in ("uas", "las")}


def train(folder, treebank, *overrides, job=None):
    fixed = ["model=sparse-perceptron", "data.dev=null", f"data.train={treebank}"]
    return aiparse_hpc.train(job, [*fixed, f"output={folder}", *overrides], quiet=True)


@pytest.fixture(scope="module")
def models(starter, sample, tmp_path_factory):
    @functools.cache
    def model(name):
        job = starter / f"jobs/parser-{name}.yaml" if name in ("best", "original") else None
        overrides = [f"data.dev={sample / 'dev.conllu'}", "data.limit=400", *RECIPES[name]]
        return train(tmp_path_factory.mktemp(name), sample / "train.conllu", *overrides, job=job)

    return model


@pytest.mark.parametrize("name", RECIPES)
def test_the_official_scorer_confirms_the_reported_scores(models, name, sample, tmp_path):
    model, dev, parsed = models(name), sample / "dev.conllu", tmp_path / "parsed.conllu"
    model.predict_file(blanked(dev, tmp_path / "input.conllu", HEAD, DEPREL), parsed)
    scores = official(dev, parsed)
    assert scores["las"] > 80
    assert scores == pytest.approx(metrics(model.path)["scores"], abs=1e-3)
    assert attachment_scores(read(dev), read(parsed))["las"] == pytest.approx(scores["las"])


def test_only_the_predicted_columns_change(models, tmp_path):
    def text(first, second):
        return (
            "# text = du chat\n1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n"
            f"1\tde\tde\tADP\tIN\t_\t{first}\t2:case\tA=b\n"
            "1.1\tx\tx\tX\t_\t_\t_\t_\t2:dep\t_\n"
            f"2\tle\tle\tNOUN\tNN\tNumber=Sing\t{second}\t0:root\t_\n\n"
        )

    (tmp_path / "in.conllu").write_text(text("_\t_", "9\tjunk"))
    command = ("aiparse", "predict", models("default").path, tmp_path / "in.conllu")
    assert run(*command, "--keep", "deps").stdout == text("2\tcase", "0\troot")


@pytest.mark.parametrize("name", ["default", "best", "original"])
def test_a_very_long_sentence_gets_a_tree_from_either_decoder(models, name, sample):
    dev, projective = read(sample / "dev.conllu"), {}
    order = np.random.default_rng(0).integers(dev.tokens, size=400 if name == "original" else 1200)
    long = {column: dev[column].tokens()[order].tolist() for column in dev.columns}
    sentences = [{column: words[:size] for column, words in long.items()} for size in (1, 1200, 90)]
    for decoder in ("eisner", "mst"):
        parsed = aiparse_hpc.load(models(name).path, [f"decoder={decoder}"]).predict(sentences)
        for tree in parsed:
            assert is_tree(tree["head"])
            assert [head == 0 for head in tree["head"]] == [r == "root" for r in tree["deprel"]]
        projective[decoder] = is_projective(parsed[2]["head"])
    assert projective == {"eisner": True, "mst": False}


def test_a_sentence_past_the_limit_is_refused(models):
    with pytest.raises(aiparse_hpc.InputError, match=r"sentence 2: .* the limit is 3,000"):
        models("tagging").predict(["a b", ["a"] * 3001])


@pytest.mark.parametrize("order", [1, 2])
def test_crossing_arcs_in_training_choose_the_spanning_tree(order, tmp_path):
    heads, relations = [3, 4, 0, 3], ["a", "b", "root", "c"]
    rows = zip(itertools.count(1), "wxyz", heads, relations)
    tree = "".join(f"{i}\t{w}\t_\t_\t{w}\t_\t{h}\t{r}\t_\t_\n" for i, w, h, r in rows)
    (tmp_path / "train.conll").write_text(f"{tree}\n" * 200)
    model = train(tmp_path / "run", tmp_path / "train.conll", f"order={order}", "filter.gap=99")
    parsed = model.predict([{"form": list("wxyz"), "xpos": list("wxyz")}])
    assert parsed == [{"head": heads, "deprel": relations}]


@pytest.mark.parametrize("absent", [(LEMMA, FEATS), (UPOS,), (LEMMA, UPOS, XPOS, FEATS, DEPREL)])
def test_a_column_that_the_treebank_lacks_is_not_needed(absent, sample, tmp_path):
    treebank, dev = (
        blanked(sample / name, tmp_path / name, *absent) for name in ("train.conllu", "dev.conllu")
    )
    model = train(tmp_path / "run", treebank, "data.limit=400")
    model.predict_file(dev, tmp_path / "parsed.conllu")
    assert attachment_scores(read(dev), read(tmp_path / "parsed.conllu"))["las"] > 70


@pytest.mark.parametrize(
    ("absent", "message"),
    [
        ((UPOS, XPOS), "lacks UPOS tags.*tags=predicted"),
        ((LEMMA,), r"lacks LEMMA.*columns=\[form,"),
    ],
)
def test_input_without_a_needed_column_is_refused(models, absent, message, sample, tmp_path):
    bare = blanked(sample / "dev.conllu", tmp_path / "bare.conllu", *absent)
    with pytest.raises(aiparse_hpc.InputError, match=rf"bare\.conllu:\d+: .*{message}"):
        models("default").predict_file(bare, tmp_path / "parsed.conllu")
    assert not (tmp_path / "parsed.conllu").exists()
    with pytest.raises(aiparse_hpc.InputError, match=message):
        train(tmp_path / "run", sample / "train.conllu", f"data.dev={bare}")


def test_another_tag_set_is_refused(models):
    sentence = dict.fromkeys(("form", "lemma", "upos", "xpos", "feats"), ["NNS"] * 12)
    with pytest.raises(
        aiparse_hpc.InputError, match="such as `NNS`, are not in the model's tag set"
    ):
        models("default").predict([sentence])


def test_plain_text_is_tagged_and_parsed(models, sample, tmp_path):
    dev = read(sample / "dev.conllu")
    text = "".join(" ".join(words) + "\n" for words in dev.by_sentence(dev["form"].tokens()))
    output = run("aiparse", "predict", models("tagging").path, "-", stdin=text).stdout
    (tmp_path / "parsed.conllu").write_text(output)
    parsed = read(tmp_path / "parsed.conllu")
    assert np.mean(parsed["upos"].tokens() == dev["upos"].tokens()) > 0.9
    assert attachment_scores(dev, parsed)["las"] == pytest.approx(
        metrics(models("tagging").path)["scores"]["las"], abs=1e-3
    )
    refusal = run("aiparse", "predict", models("default").path, "-", stdin=text, status=2)
    assert "UPOS" in refusal.stderr


def test_a_jackknifed_tag_comes_from_a_tagger_that_never_saw_it(tmp_path):
    tags = np.random.default_rng(0).choice(["A", "B"], 200)
    rows = (
        f"1\t{chr(0x4E00 + k)}\t_\t{tag}\t_\t_\t0\troot\t_\t_\n\n" for k, tag in enumerate(tags)
    )
    (tmp_path / "train.conllu").write_text("".join(rows))
    settings = ["tags=predicted", "data.calibrate=false"]
    model = train(tmp_path / "run", tmp_path / "train.conllu", *settings)
    seen = [parsed["upos"][0] for parsed in model.predict(tmp_path / "train.conllu")]
    assert np.mean(tags == seen) > 0.95
    assert np.mean(tags == model["tagset/tags"][model["jackknifed"][:, 0], 0]) < 0.65


def test_the_heaviest_feature_is_named_and_scores_its_arc(tmp_path):
    tree = "1\tthe\t_\tD\t_\t_\t2\tdet\t_\t_\n2\tcat\t_\tN\t_\t_\t0\troot\t_\t_\n\n"
    (tmp_path / "train.conllu").write_text(tree * 8)
    settings = ["features=base", "objective=head", "margin=0", "damping=0", "dropout=0", "bits=20"]
    settings += ["batch=1", "averaging=none", "prune=0"]
    parser = train(tmp_path / "run", tmp_path / "train.conllu", *settings).predictor
    # Each word errs once. Of the first arc's 25 features, the child's own 5 cancel out, and the
    # second update lowers the 2 that see shapes only.
    weights = dict(parser.heaviest_features(100))
    assert weights["head.tag=N child.form=the"] == weights["distance=-1"] == 1
    assert "child.tag=D" not in weights
    scores = parser.arc_scores(Corpus.of(form=[["a"], ["the", "cat"]], upos=[["D"], ["D", "N"]]), 1)
    assert scores.shape == (3, 3) and scores[1, 1] == -np.inf
    assert scores[2, 1] == 18


def test_pruning_shrinks_the_model(sample, tmp_path):
    sizes = [
        len(train(tmp_path / p, sample / "train.conllu", "data.limit=50", f"prune={p}")["weights"])
        for p in ("0", "2")
    ]
    assert sizes[0] > 2 * sizes[1] > 0


def test_scores_with_and_without_punctuation():
    columns = {"form": [["a", "b", "!"], ["c", "d"]], "upos": [["_"] * 3, ["X", "_"]]}
    gold = Corpus.of(
        **columns, xpos=[["_"] * 3, [",", "``"]], deprel=[["x:y", "r", "p"], ["r", "p"]]
    )
    predicted = Corpus.of(deprel=[["x", "q", "p"], ["r", "p"]])
    assert is_punctuation(gold).tolist() == [False, False, True, False, True]
    scores = attachment_scores(
        Corpus(gold.offsets, gold.columns, np.array([2, 0, 2, 0, 1])),
        Corpus(gold.offsets, predicted.columns, np.array([2, 0, 1, 2, 0])),
    )
    assert list(scores.values()) == pytest.approx([40, 20, 50, 0, 200 / 3, 100 / 3, 50, 50])


def test_latin(real_data, starter, tmp_path):
    folder, dev = real_data / "ud/la_circse", tmp_path / "dev.conllu"
    dev.write_bytes(gzip.decompress((folder / "dev.conllu.gz").read_bytes()))
    model = train(
        tmp_path / "run", folder / "train.conllu.gz", job=starter / "jobs/parser-best.yaml"
    )
    model.predict_file(dev, tmp_path / "parsed.conllu")
    assert model["decoder"][0] == "mst"
    assert official(dev, tmp_path / "parsed.conllu")["las"] > 62
