"""Raw text through a whole model: from files, and as Python's documents."""

import gzip
import os
import pickle
import re
import threading

import pytest
from raw_texts import STEMS, complaints, rebuilt, spaced_sentence, treebank

import aiparse_hpc
from aiparse_hpc import InputError
from aiparse_hpc.training import prediction

STORY = (
    "\ufeff  The farmer waits. In the harbour, the pilot\r\nopened the cafe\u0301.\r\n\r\n"
    "She\twaits.  They walk."
)


@pytest.fixture(scope="module")
def model(sample, tmp_path_factory):
    run = {
        "model": "sparse-perceptron",
        "data": {"train": sample / "train.conllu", "limit": 150},
        "output": tmp_path_factory.mktemp("raw") / "run",
        **{"tokens": "predicted", "tags": "predicted", "epochs": 2},
        **{part: {"epochs": 2} for part in ("segmenter", "tagger", "labeller")},
    }
    return aiparse_hpc.train(run, quiet=True)


@pytest.fixture
def predict(model, tmp_path):
    def predict(text, name="in.txt", model=model, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        model.predict_file(tmp_path / name, tmp_path / "out", **options)
        return (tmp_path / "out").read_bytes().decode()

    return predict


def test_a_story_becomes_valid_conllu_that_python_also_gives(model, predict):
    output = predict(STORY)
    assert not complaints(output)
    assert rebuilt(output) == STORY
    assert re.findall("# sent_id = (.*)", output) == ["1", "2", "3", "4"]
    assert "\n3\twaits\t" in output and output.count("# newpar") == 2
    assert output == str(model(STORY)) == predict(gzip.compress(STORY.encode()), "in.gz")
    assert predict(STORY.encode("utf-16-le"), encoding="utf-16-le") == output
    assert predict("") == predict(" \n\n") == str(model("")) == ""


@pytest.mark.parametrize(
    "prose",
    [
        "1 The farmer waits near the old wall of Elsby\n2 The pilot walks in the forest of Elsby\n",
        "1\tThe farmer waits.\n2\tThe pilot walks.\n3\tShe waits.\n",
        "((The farmer waits) (he said)) and then the pilot walked in the forest.\n",
        "wait\nwalk\nwork\n" * 20,
        "farmer,pilot,cook\n" * 5,
        "and/or he/she\n",
        "<s> She waits. </s>\n",
        "# A title\n",
    ],
)
def test_prose_is_never_taken_for_another_format(predict, prose):
    assert rebuilt(predict(prose)) == prose


def test_tables_keep_their_tokens_even_from_a_pipe(model, predict, sample, tmp_path):
    table = (sample / "dev.conllu").read_text().replace("\tthe\t", "\tthe.\t", 1)
    output = predict(table)
    assert re.findall(r"(?m)^\d+\t\S+", output) == re.findall(r"(?m)^\d+\t\S+", table)
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[table], daemon=True).start()
    model.predict_file(pipe, tmp_path / "piped")
    assert (tmp_path / "piped").read_text() == output
    with pytest.raises(InputError, match="bracketed trees"):
        predict((sample / "dev.mrg").read_text())


def test_several_files_and_any_block_size(model, tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    for name, text in {"a": STORY, "b": "", "c": "She waits.\n" * 9, "d e": "They walk"}.items():
        (tmp_path / "in" / name).write_bytes(text.encode())
    model.predict_file(tmp_path / "in", tmp_path / "large")
    monkeypatch.setattr(prediction, "_RAW_CHARACTERS", 10)
    model.predict_file(tmp_path / "in", tmp_path / "small")
    output = (tmp_path / "large").read_text()
    assert output == (tmp_path / "small").read_text()
    assert not complaints(output)
    assert rebuilt(output) == STORY + "She waits.\n" * 9 + "They walk"
    assert output.count("# newdoc id = ") == 3


def test_faults_name_their_line(predict):
    with pytest.raises(InputError, match=r"in\.txt:3: this is not utf-8"):
        predict(b"She waits.\r\n\r\ncaf\xe9")
    with pytest.raises(InputError, match=r"in\.txt:3: the words.*script"):
        predict("1.\n\n" + "Она ждёт. " * 30)


def test_a_document_has_offsets_and_columns(model):
    document = model(STORY)
    assert document.text == STORY
    assert [sentence.text for sentence in document][2:] == ["She\twaits.", "They walk."]
    assert [(w.id, w.form, w.upos, w.head, w.deprel) for w in document.sentences[3]] == [
        (1, "They", "PRON", 2, "nsubj"),
        (2, "walk", "VERB", 0, "root"),
        (3, ".", "PUNCT", 2, "punct"),
    ]
    written = [STORY[token.start : token.end] for token in document.tokens]
    assert written == re.findall(r"[A-Za-z\u0301]+|[.,]", STORY)
    assert document[1].metadata["sent_id"] == "2"
    assert "".join(map(str, document)) == str(pickle.loads(pickle.dumps(document)))
    assert document._repr_html_().count("<svg") == 4


def test_pipe_streams_and_agrees_with_single_calls(model, monkeypatch):
    texts = ["She waits. They walk.", "", [["She", "waits"]], STORY, model(STORY), "They walk"]
    assert list(map(str, model.pipe(texts))) == [str(model(text)) for text in texts]
    assert str(model(model(STORY))) == str(model(STORY))
    assert not complaints(str(model([["She", "waits", "."]])))
    monkeypatch.setattr(prediction, "_RAW_CHARACTERS", 100)
    assert len(next(model.pipe(iter(lambda: "She waits.", None)))) == 1


def test_n_best_lists_stay_with_their_text(model):
    texts = ["She opened the map of the pilot in the forest.", "They check some maps near Elsby."]
    first, second = aiparse_hpc.load(model.path, ["nbest=2"]).pipe([" ".join(texts)] * 2)
    assert str(first) == str(second)
    assert [sentence.text for sentence in first] == [texts[0]] * 2 + [texts[1]] * 2


def test_reading_a_treebank(model, tmp_path):
    conllu, texts = treebank(spaced_sentence, STEMS, 20)
    (tmp_path / "toy.conllu").write_text(conllu)
    gold = aiparse_hpc.read(tmp_path / "toy.conllu")
    assert (str(gold), gold.text) == (conllu, "".join(texts))
    for token in gold.tokens:
        parts = [gold.text[word.start : word.end] for word in token.words]
        is_split = token.form.endswith("que")
        assert parts == ([token.form[:-3], "que"] if is_split else [token.form] * len(parts))
    parsed = model(gold, keep=["head"])
    assert [(w.form, w.head) for w in parsed.words] == [(w.form, w.head) for w in gold.words]
    assert aiparse_hpc.evaluate(gold, parsed)["uas"] == 100


def test_given_arcs_are_kept(model):
    sentence = {"form": ["She", "waits", "."], "head": [0, None, None]}
    assert model.predict([sentence], keep=["head"])[0]["head"][0] == 0
    assert model([sentence], keep=["head"]).words[0].head == 0


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda model: model(["She waits.", "They walk."]), "model.pipe"),
        (lambda model: model.pipe("She waits."), "call the model"),
        (lambda model: model(None), "not NoneType"),
        (lambda model: model("She\0"), "NUL"),
        (lambda model: model("She", keep=["haed"]), "keep: give"),
        (lambda model: model.predict("She waits."), r"model\(text\)"),
    ],
)
def test_slips_in_python_get_advice(model, call, advice):
    with pytest.raises(InputError, match=advice):
        call(model)


def test_a_model_without_a_segmenter_takes_tokens(model, monkeypatch):
    monkeypatch.setattr(model, "segmenter", None)
    assert [word.head for word in model(["She waits ."]).words] == [2, 0, 2]
    with pytest.raises(InputError, match="tokens=predicted"):
        model("She waits.")
