"""What both neural parsers can do on either encoder."""

import shutil

import numpy as np
import pytest
from tiny_encoder import write_encoder
from trees import is_tree

import aiparse_hpc
from aiparse_hpc.cluster import warming
from aiparse_hpc.cluster.submitting import check_inputs
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.neural.encoders.loading import read_encoder
from aiparse_hpc.report import evaluate, inspect
from aiparse_hpc.training.runfile import load_settings

COLUMNS = ["lemma", "upos", "xpos", "feats"]
LSTM = ["network.hidden=32", "network.layers=1", "network.char_hidden=16", "network.word_size=16"]
HEADS = {
    "biaffine": [
        "model=biaffine",
        "network.arc_size=32",
        "network.relation_size=16",
        "network.draft_size=8",
    ],
    "dep2label": ["model=dep2label", "network.output_hidden=32"],
}
QUICK = ["optimiser.rate=0.02", "optimiser.warmup=5", "epochs=4", "batch=100"]


def train(folder, *settings):
    return aiparse_hpc.train(None, [f"output={folder}", *settings], quiet=True)


def rewrite(source, target, change, sentences=150):
    """`change` edits a word's cells in place, and is given the word's number in the file."""
    lines = "\n\n".join(source.read_text().split("\n\n")[:sentences]).splitlines()
    rows = [line.split("\t") for line in lines]
    for number, cells in enumerate(row for row in rows if row[0].isdecimal()):
        change(cells, number)
    target.write_text("\n".join(map("\t".join, rows)) + "\n\n")
    return target


@pytest.fixture(scope="module")
def data(sample, tmp_path_factory):
    dev = tmp_path_factory.mktemp("data") / "dev.conllu"
    rewrite(sample / "dev.conllu", dev, lambda *_: None, sentences=40)
    return [f"data.train={sample / 'train.conllu'}", f"data.dev={dev}", "data.limit=150"]


@pytest.fixture(
    scope="module",
    params=[("biaffine", "encoder"), ("biaffine", "lstm"), ("dep2label", "encoder")],
    ids="-".join,
)
def model(request, sample, data, tmp_path_factory):
    """Its encoder's folder is gone once it is trained."""
    folder, (head, kind) = tmp_path_factory.mktemp("neural"), request.param
    encoder = write_encoder(folder / "encoder", (sample / "synthetic.eng").read_text())
    own = [f"encoder.name={encoder}", "encoder.rate=0.005", "dropout.encoder=0", "epochs=5"]
    own = own if kind == "encoder" else [*LSTM, "tags=joint"]
    trained = train(folder / "run", *HEADS[head], *data, *QUICK, *own)
    shutil.rmtree(encoder)
    return trained


def test_trees_and_all_tags_are_learnt_from_the_words(model, tmp_path):
    dev, scores = model.settings["data"]["dev"][0], model.scores[model.settings["model"]]
    assert scores["las"] > 40
    assert min(scores[name] for name in COLUMNS) > 55
    stored = aiparse_hpc.load(model.path)
    assert stored.pipeline.requires == ("form",)
    stored.predict_file(dev, tmp_path / "parsed")
    assert evaluate(dev, tmp_path / "parsed")["las"] == pytest.approx(scores["las"], abs=0.3)
    gold, parsed = (
        read_source([f], COLUMNS).corpus
        for f in (model.recipe.settings.data.dev[0], tmp_path / "parsed")
    )
    for name in COLUMNS:
        right = np.mean(gold[name].tokens() == parsed[name].tokens())
        assert 100 * right == pytest.approx(scores[name], abs=0.3)
    assert model.settings["model"] in str(inspect(stored))


def test_odd_and_overlong_sentences_get_trees(model):
    sentences = [["\u00ad", "x" * 900, "[SEP]"], ["The", "farmer", "waits", "and"] * 40, ["."]]
    for words, parsed in zip(sentences, model.predict(sentences), strict=True):
        assert is_tree(parsed["head"])
        assert all(len(parsed[name]) == len(words) and all(parsed[name]) for name in COLUMNS)
        assert [head == 0 for head in parsed["head"]] == [r == "root" for r in parsed["deprel"]]


def test_given_heads_get_their_own_relations_and_arcs_are_scored_as_parsed(model):
    corpus = read_source(model.recipe.settings.data.dev, ["form", "head"]).corpus
    parser = model.predictor
    labelled = parser.labelled(corpus)
    assert labelled.heads.tolist() == corpus.heads.tolist()
    assert ((labelled["deprel"].tokens() == "root") == (corpus.heads == 0)).all()
    matrices = list(parser.all_arc_scores(corpus))
    best = np.hstack([matrix[:, 1:].argmax(0) for matrix in matrices])
    assert np.mean(best == parser(corpus).heads) > 0.7
    if parser.is_arc_factored:
        np.testing.assert_allclose(matrices[3], parser.arc_scores(corpus, 3), atol=0.2)


def test_going_on_keeps_what_was_known_and_adds_what_is_new(model, sample, tmp_path):
    def rename(cells, _):
        if cells[7] == "det":
            cells[1], cells[3], cells[7] = "zork", "NUM", "quantifier"

    new = rewrite(sample / "train.conllu", tmp_path / "new.conllu", rename, sentences=40)
    settings = [f"init={model.path}", f"data.train={new}"]
    still = ["optimiser.rate=1e-9", "encoder.rate=1e-9", "epochs=1"]
    unmoved = train(tmp_path / "unmoved", *settings, *still)
    dev = model.recipe.settings.data.dev[0]
    before, after = ([t["upos"] + t["deprel"] for t in m.predict(dev)] for m in (model, unmoved))
    assert np.mean(np.hstack(before) == np.hstack(after)) > 0.93
    tuned = train(tmp_path / "tuned", *settings, "epochs=5", "batch=50")
    (parsed,) = tuned.predict(["zork farmer waits ."])
    assert (parsed["upos"][0], parsed["deprel"][0]) == ("NUM", "quantifier")
    assert tuned["relations"][:-1].tolist() == model["relations"].tolist()
    wider = "network.arc_size=8" if "weights/arcs/bias" in model else "network.output_hidden=8"
    with pytest.raises(aiparse_hpc.InputError, match="Leave `network`"):
        train(tmp_path / "wider", *settings, wider)


@pytest.mark.parametrize("head", HEADS)
def test_hidden_heads_and_relations_are_not_learnt_as_such(head, sample, data, tmp_path):
    hidden = np.random.default_rng(0).random((10_000, 2)) < 0.4

    def hide(cells, number):
        cells[6:8] = np.where(hidden[number], "_", cells[6:8])

    partial = rewrite(sample / "train.conllu", tmp_path / "partial.conllu", hide)
    settings = [*HEADS[head], *LSTM, *QUICK, *data, f"data.train={partial}", "data.partial=true"]
    model = train(tmp_path / "run", *settings)
    assert model.scores[head]["las"] > 55
    assert "_" not in model["relations"]
    if head == "dep2label":
        with pytest.raises(aiparse_hpc.InputError, match="encoding=auto"):
            train(tmp_path / "other", *settings, "encoding=hexatags")


def test_the_heavier_of_two_treebanks_decides(sample, tmp_path):
    def rename(cells, _):
        cells[7] = cells[7].replace("det", "article")

    source = sample / "train.conllu"
    plain = rewrite(source, tmp_path / "plain.conllu", lambda *_: None, sentences=40)
    other = rewrite(source, tmp_path / "other.conllu", rename, sentences=40)
    for weights, expected in (("[9,1]", "det"), ("[1,9]", "article")):
        own = [f"data.train=[{plain},{other}]", f"data.weights={weights}", "columns=form"]
        model = train(tmp_path / expected, *HEADS["biaffine"], *LSTM, *QUICK, *own)
        assert model.predict(["The farmer waits ."])[0]["deprel"][0] == expected


def test_a_lower_layer_learns_at_a_share_of_the_rate(sample, data, tmp_path):
    """Adam's first step moves a weight by the rate."""
    encoder = write_encoder(tmp_path / "encoder", "the")
    settings = [f"encoder.name={encoder}", "encoder.rate=0.01", "encoder.layer_decay=0.25"]
    settings += ["optimiser.schedule=inverse", "optimiser.warmup=0", "optimiser.l2=0"]
    # The biaffine parser's last layers start at zero, and would pass no gradient down.
    train(tmp_path / "start", *HEADS["biaffine"], *data, *settings, "data.limit=20", "epochs=1")
    before = aiparse_hpc.load(tmp_path / "start")
    after = train(tmp_path / "run", f"init={before.path}", *data, "batch=9000", "epochs=1")
    names = (f"weights/encoder/{layer}/inner/weights" for layer in (0, 1))
    low, top = (abs(after[name] - before[name]).max() for name in names)
    assert low / top == pytest.approx(0.25, rel=0.01)


def test_frozen_layers_stay_and_a_finished_run_drops_its_optimiser(sample, data, tmp_path):
    encoder = write_encoder(tmp_path / "encoder", "the")
    settings = [*HEADS["biaffine"], *data, "data.limit=20", "epochs=1", "batch=50"]
    settings += ["encoder.frozen=0.5"]
    model = train(tmp_path / "run", *settings, f"encoder.name={encoder}")
    changed = {
        name.split("/")[2]
        for name, array in read_encoder(str(encoder)).items()
        if not np.array_equal(array, model[name])
    }
    assert changed == {"1"}
    assert "optimiser/weights" not in aiparse_hpc.load(model.path / "checkpoint.h5").state
    with pytest.raises(aiparse_hpc.InputError, match="epochs was 1"):
        train(tmp_path / "run", *settings, f"encoder.name={encoder}", "epochs=2")
    moved = encoder.rename(tmp_path / "moved")
    train(tmp_path / "run", *settings, f"encoder.name={moved}")
    write_encoder(moved, "another")
    with pytest.raises(aiparse_hpc.InputError, match="encoder was revision"):
        train(tmp_path / "run", *settings, f"encoder.name={moved}")


def test_doctor_and_submit_fetch_the_encoder_but_not_that_of_init(sample, tmp_path, monkeypatch):
    fetched = []
    monkeypatch.setattr(warming, "fetch_encoder", lambda *names: fetched.append(names))
    given = ["model=biaffine", f"data.train={sample / 'train.conllu'}", "encoder.name=some/one"]
    settings = load_settings(None, [*given, "encoder.revision=v2"])
    check_inputs(settings)
    warming.download_encoder(settings.model_copy(update={"init": tmp_path}))
    assert fetched == [("some/one", "v2")]
    encoder = write_encoder(tmp_path / "encoder", "the")
    (settings,) = warming.settings_to_compile(None, [*given, f"encoder.name={encoder}"])
    warming.compile_kernels(settings)


def test_joint_labels_and_word_vectors_go_on_from_a_model(sample, data, tmp_path):
    (tmp_path / "vectors").write_text("the 1 0\nfarmer 0 1\n. 1 1\n")
    own = ["network.outputs=joint", "encoding=tag-relative", f"data.vectors={tmp_path / 'vectors'}"]
    first = train(tmp_path / "first", *HEADS["dep2label"], *LSTM, *QUICK, *data, *own, "epochs=2")
    still = [f"init={first.path}", *data, "data.limit=200", "optimiser.rate=1e-9", "epochs=1"]
    second = train(tmp_path / "second", *still)
    assert second["labels"][: len(first["labels"])].tolist() == first["labels"].tolist()
    assert second["lexicon/words"].tolist() == first["lexicon/words"].tolist()
    scores = (model.scores["dep2label"]["las"] for model in (first, second))
    assert next(scores) == pytest.approx(next(scores), abs=3)
