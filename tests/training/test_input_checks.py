"""Text that is unlike the training data is refused with its cause, and other domains pass."""

import functools
import re

import numpy as np
import pytest
from support import run

import aiparse_hpc
from aiparse_hpc.corpus.corpus import Column, Corpus
from aiparse_hpc.corpus.formats.brackets import read_brackets
from aiparse_hpc.corpus.profile import InputCheck, profile_of
from aiparse_hpc.corpus.reading import read_source
from aiparse_hpc.errors import InputError, SentenceError

SOURCES = {"form": "form", "lemma": "lemma", "tag": "upos", "fine": "xpos", "feats": "feats"}
COLUMNS = list(SOURCES.values())
TWELVE_TAGS = {"PUNCT": ".", "CCONJ": "CONJ", "PART": "PRT", "PROPN": "NOUN", "AUX": "VERB"}
SPARSE = "model=sparse-perceptron epochs=1 labeller.epochs=1 filter.epochs=1"
LABELLING = "model=dep2label epochs=1 network.layers=1 network.hidden=8 network.char_hidden=0"
KERNEL = "model=kernel-perceptron epochs=1 labeller.epochs=1 vectors.dimensions=4"
TAGGED = [SPARSE, KERNEL, LABELLING]
WORDS_ONLY = [
    f"{SPARSE} tags=predicted tagger.epochs=1",
    f"{KERNEL} vectors.tags=[]",
    f"{LABELLING} columns=form",
    "model=hmm classes=4 hmm.iterations=1",
]


def train(folder, treebank, settings, *more):
    fixed = [f"data.train={treebank}", "data.limit=60", f"output={folder / 'run'}"]
    return aiparse_hpc.train(None, [*fixed, *settings.split(), *more], quiet=True)


def changed(corpus, name, change):
    return corpus.with_columns(**{name: Column.of(map(change, corpus[name].tokens()))})


def rewritten(source, target, field, change):
    rows = [line.split("\t") for line in source.read_text().split("\n")]
    for row in rows:
        row[field : field + 1] = map(change, row[field : field + 1])
    target.write_text("\n".join(map("\t".join, rows)))
    return target


def untokenised(corpus):
    lines = map(" ".join, corpus.by_sentence(corpus["form"].tokens()))
    return [re.sub(r" ([.,?!])", r"\1", line) for line in lines]


def pieces(corpus, size):
    starts = range(0, len(corpus), max(size, len(corpus) // 40))
    return (
        corpus.select(abs(np.arange(len(corpus)) - s - (size - 1) / 2) < size / 2) for s in starts
    )


@pytest.fixture(scope="module")
def corpora(sample):
    return [read_source([sample / f"{n}.conllu"], COLUMNS).corpus for n in ("train", "dev")]


@pytest.fixture(scope="module")
def verify(corpora):
    return functools.partial(InputCheck(profile_of(corpora[0], SOURCES)).verify, columns=COLUMNS)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("upos", lambda tag: TWELVE_TAGS.get(tag, tag), r"UPOS tags, such as `\.`"),
        ("xpos", lambda tag: tag.replace("NN", "N"), "XPOS tags, such as `N"),
        ("feats", str.lower, "FEATS tags"),
        ("form", lambda word: "_", "nearly every word"),
        ("form", lambda word: "слово", "`слово`, are in a script"),
        ("form", lambda word: word * 30, "far longer"),
    ],
)
def test_a_foreign_column_is_refused(corpora, verify, name, change, cause):
    with pytest.raises(SentenceError, match=cause):
        verify(changed(corpora[1], name, change))


@pytest.mark.parametrize("name", ["lemma", "feats"])
def test_a_column_that_only_a_few_rows_fill_is_refused(corpora, verify, name):
    values = corpora[1][name].tokens()
    values[np.arange(len(values)) % 30 > 0] = "_"
    with pytest.raises(SentenceError, match=f"lacks {name.upper()} in all or most rows"):
        verify(corpora[1].with_columns(**{name: Column.of(values)}))


def test_new_words_and_abbreviations_are_no_mismatch(corpora, verify):
    verify(changed(corpora[1], "form", lambda word: word[::-1]))
    sentence = "Prof. Kim Jr. left the U.S. on Jan. 3 , e.g. by boat , alone ."
    verify(Corpus.of(form=[sentence.split()]), columns=())


def test_a_model_of_untokenised_text_takes_such_text(corpora):
    raw = [Corpus.of(form=list(map(str.split, untokenised(corpus)))) for corpus in corpora]
    InputCheck(profile_of(raw[0], {})).verify(raw[1])


def test_a_profile_of_format_1_finds_the_twelve_tags(corpora):
    kept = ("input/columns", "input/blank_runs", "input/tag_column")
    profile = profile_of(corpora[0], SOURCES)
    check = InputCheck({n: profile[n] for n in kept} | {"input/tags": profile["input/upos/values"]})
    check.verify(corpora[1], COLUMNS)
    with pytest.raises(SentenceError, match="not in the model's tag set"):
        check.verify(changed(corpora[1], "upos", lambda tag: TWELVE_TAGS.get(tag, tag)), COLUMNS)


@pytest.mark.parametrize("settings", WORDS_ONLY)
def test_untokenised_text_is_refused_until_the_check_is_overruled(
    settings, corpora, sample, tmp_path
):
    model, lines = train(tmp_path, sample / "train.conllu", settings), untokenised(corpora[1])
    (tmp_path / "raw.txt").write_text("\n".join(lines))
    with pytest.raises(InputError, match=r"raw\.txt:\d+: the text is not tokenised") as refusal:
        model.predict_file(tmp_path / "raw.txt", tmp_path / "out")
    advice = str(refusal.value).split()[-1]
    assert len(aiparse_hpc.load(model.path, [advice]).predict(lines)) == len(lines)


@pytest.mark.parametrize("settings", TAGGED)
def test_dev_data_is_checked_and_the_overruling_is_not_stored(settings, sample, tmp_path):
    dev = rewritten(
        sample / "dev.conllu", tmp_path / "dev.conllu", 3, lambda t: TWELVE_TAGS.get(t, t)
    )
    given = (tmp_path, sample / "train.conllu", settings, f"data.dev={dev}")
    with pytest.raises(InputError, match=r"dev\.conllu:\d+: .* UPOS tags") as refusal:
        train(*given)
    model = train(*given, str(refusal.value).split()[-1])
    with pytest.raises(InputError, match="UPOS tags"):
        model.predict(dev)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("train.conllu", WORDS_ONLY[-1]), ("train.mrg", "model=charniak guide.epochs=1")],
)
def test_ranks_refuse_alike_and_the_advice_works(name, settings, corpora, sample, tmp_path):
    model = train(tmp_path, sample / name, settings)
    with pytest.raises(InputError, match="not tokenised"):
        model.predict(untokenised(corpora[1]))
    (tmp_path / "raw.txt").write_text("\n".join(untokenised(corpora[1])))
    command = ("aiparse", "predict", model.path, tmp_path / "raw.txt")
    alone = run(*command, status=2).stderr
    assert alone in run(*command, ranks=2, status=2).stderr
    assert len(run(*command, alone.split()[-1]).stdout.splitlines()) == len(corpora[1])


@pytest.mark.parametrize("settings", [*TAGGED, WORDS_ONLY[0], WORDS_ONLY[-1]])
def test_a_treebank_without_words_is_refused(settings, sample, tmp_path):
    bare = rewritten(
        sample / "train.conllu", tmp_path / "bare", 1, lambda w: w if w == "?" else "_"
    )
    with pytest.raises(InputError, match=r"bare:\d+: nearly every word \(FORM\) is `_`"):
        train(tmp_path, bare, settings)


def test_trees_without_words_are_refused(tmp_path):
    (tmp_path / "bare").write_text("(S (NP (NN _)) (VP (VBZ _)))\n" * 9)
    with pytest.raises(InputError, match="bare: nearly every word"):
        train(tmp_path, tmp_path / "bare", "model=charniak")


@pytest.mark.parametrize("settings", [SPARSE, LABELLING])
def test_the_advice_trains_a_parser_that_ignores_words(settings, sample, tmp_path):
    bare = [
        rewritten(sample / f"{n}.conllu", tmp_path / n, 1, lambda w: "_") for n in ("train", "dev")
    ]
    with pytest.raises(InputError) as refusal:
        train(tmp_path, bare[0], settings)
    model = train(tmp_path, bare[0], settings, re.search(r"columns=\S+", str(refusal.value))[0])
    assert model.predict(sample / "dev.conllu") == model.predict(bare[1])


def test_a_tag_column_too_large_to_predict_is_logged_and_not_returned(sample, tmp_path):
    numbers = iter(range(10**6))
    fine = rewritten(sample / "train.conllu", tmp_path / "fine", 4, lambda t: f"T{next(numbers)}")
    model = train(tmp_path, fine, WORDS_ONLY[0], "tagger.method=chain")
    assert "predicts UPOS but not XPOS" in (model.path / "train.log").read_text()
    assert set(model.predict(["a b ."])[0]) == {"upos", "head", "deprel"}


def real_check(real_data, treebank):
    train, dev = (
        read_source([real_data / f"ud/{treebank}/{split}.conllu.gz"], COLUMNS).corpus
        for split in ("train", "dev")
    )
    sources = {source: name for source, name in SOURCES.items() if not train[name].is_missing}
    return InputCheck(profile_of(train, sources)), dev


@pytest.mark.parametrize("treebank", ["he_htb", "la_circse", "tr_imst", "ug_udt", "zh_pud"])
def test_real_dev_data_passes_whole_and_in_pieces(real_data, treebank):
    check, dev = real_check(real_data, treebank)
    for piece in [dev, *pieces(dev, 1), *pieces(dev, 10)]:
        check.verify(piece, COLUMNS)


def test_other_english_domains_pass_and_the_twelve_tags_do_not(real_data):
    check, dev = real_check(real_data, "en_ewt")
    words, tags = (read_source([real_data / f"masc/text.{e}.gz"]).corpus for e in ("eng", "pos"))
    gum = read_brackets([real_data / "brackets/gum/dev.mrg.gz"], "utf-8").trees.corpus
    for corpus in (words.with_columns(xpos=tags["form"]), gum):
        for piece in [corpus, *pieces(corpus, 50)]:
            check.verify(piece, ["xpos"])
    with pytest.raises(SentenceError, match="UPOS tags"):
        check.verify(changed(dev, "upos", lambda tag: TWELVE_TAGS.get(tag, tag)), COLUMNS)
