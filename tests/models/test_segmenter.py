"""The segmenter on toy languages, judged by the official scorer and validator."""

import io
import textwrap
import unicodedata
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from raw_texts import (
    HAN_WORDS,
    STEMS,
    as_corpus,
    complaints,
    learnt,
    rebuilt,
    segmenter_of,
    spaced_sentence,
    surface_rows,
    treebank,
    unspaced_sentence,
)
from udtools import udeval

from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.formats.raw import Passage
from aiparse_hpc.corpus.formats.writing import write
from aiparse_hpc.corpus.spacing import Surface
from aiparse_hpc.errors import InputError
from aiparse_hpc.models.segmenter import predictor
from aiparse_hpc.models.segmenter.symbols import is_space

SEEN, UNSEEN = STEMS[:500], STEMS[500:]
NEW_GOLD, NEW_TEXTS = treebank(spaced_sentence, UNSEEN, 40, seed=2)
HAN_GOLD, HAN_TEXTS = treebank(unspaced_sentence, HAN_WORDS, 40, seed=2)


@pytest.fixture(scope="module")
def spaced():
    return learnt(treebank(spaced_sentence, SEEN, 200)[0])


@pytest.fixture(scope="module")
def unspaced():
    return learnt(treebank(unspaced_sentence, HAN_WORDS, 200)[0])


def segmented(model, *chunks, longest=None, **options):
    """CoNLL-U, with flat trees for the official tools."""
    segmenter = segmenter_of(model, **options)
    found = segmenter(list(segmenter.passages(chunks)), longest)
    corpus = found.corpus(np.arange(len(found)) + 1, ranges=True)
    heads = (corpus.positions() > 0).astype(np.int32)
    tags = Column(["X"], heads * 0)
    corpus = corpus.with_columns(upos=tags, deprel=Column(["root", "dep"], heads))
    return write(replace(corpus, heads=heads)).decode()


def sentences(conllu):
    corpus = as_corpus(conllu)
    return corpus.by_sentence(corpus["form"].tokens())


def least_score(gold, system):
    found = udeval.evaluate(*(udeval.load_conllu(io.StringIO(t), "", {}) for t in (gold, system)))
    return min(found[name].f1 for name in ("Tokens", "Words", "Sentences"))


def test_unseen_multiword_tokens_abbreviations_and_words_with_spaces(spaced):
    assert sentences(segmented(spaced, "".join(NEW_TEXTS))) == sentences(NEW_GOLD)


def test_ends_that_nothing_marks_are_found_at_about_their_rate():
    def unmarked(chance, vocabulary):
        return [(word, [word], " ") for word in chance.choices(vocabulary, k=chance.randint(8, 16))]

    train, dev, new = (treebank(unmarked, SEEN, 150, seed) for seed in (1, 2, 3))
    model = learnt(train[0], dev=dev[0])
    assert 60 < len(sentences(segmented(model, "".join(new[1])))) < 150


def test_curly_apostrophes_are_read_as_straight_ones():
    model = learnt(treebank(spaced_sentence, SEEN, 100)[0].replace("que", "'s"))
    text = "".join(NEW_TEXTS[:5]).replace("que", "\u2019s")
    assert sentences(segmented(model, text)) == sentences(NEW_GOLD.replace("que", "\u2019s"))[:5]


def test_words_take_their_capitals_from_the_token(spaced):
    (words,) = sentences(segmented(spaced, f"Du {SEEN[0]} DU {SEEN[1].upper()}QUE."))
    assert words == ["De", "le", SEEN[0], "DE", "LE", SEEN[1].upper(), "QUE", "."]


@pytest.mark.parametrize("between", ["", " "])
def test_a_script_without_spaces(unspaced, between):
    assert least_score(HAN_GOLD, segmented(unspaced, between.join(HAN_TEXTS))) > 0.97


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_hard_wrapping_changes_nothing(spaced, unspaced, newline):
    for model, text in ((spaced, "".join(NEW_TEXTS)), (unspaced, "".join(HAN_TEXTS))):
        wrapped = newline.join(textwrap.wrap(text, 23))
        assert sentences(segmented(model, wrapped)) == sentences(segmented(model, text))


def test_paragraphs_lines_and_tokens(spaced):
    text = "Bala du bela. Bila\nbola\n \t\nDr. Dala\xa0dela,\n"
    output = segmented(spaced, text)
    assert [words[0] for words in sentences(output)] == ["Bala", "Bila", "Dr."]
    assert ["# newpar" in lines for lines in output.split("\n\n")[:-1]] == [True, False, True]
    by_line = sentences(segmented(spaced, text, input="sentences"))
    assert by_line[:2] == [["Bala", "de", "le", "bela", ".", "Bila"], ["bola"]]
    given = [["Bala", "du", "bela.", "Bila"], ["bola"], ["Dr.", "Dala dela,"]]
    assert sentences(segmented(spaced, text, input="tokens")) == given


def test_text_and_misc_teach_the_same(spaced):
    for sources in ({"text": False}, {"misc": False}):
        model = learnt(treebank(spaced_sentence, SEEN, 200, **sources)[0])
        assert all(np.array_equal(model[name], array) for name, array in spaced.items())
    with pytest.raises(InputError, match=r"neither `# text`.*data\.segmented"):
        learnt(treebank(spaced_sentence, SEEN, 5, text=False, misc=False)[0])


def test_going_on_from_a_model_keeps_what_it_knew(spaced):
    both = learnt(treebank(unspaced_sentence, HAN_WORDS, 100)[0], init=spaced)
    assert least_score(NEW_GOLD, segmented(both, "".join(NEW_TEXTS))) > 0.95
    assert least_score(HAN_GOLD, segmented(both, "".join(HAN_TEXTS))) > 0.9


def test_decomposed_text_is_segmented_as_composed_text_is(spaced):
    text = "Bélaque dû 한글. Zuålo Dr. Élo."
    decomposed = segmented(spaced, unicodedata.normalize("NFD", text))
    assert sentences(decomposed) == sentences(segmented(spaced, text))


ODD = [
    *("Bala", "du", "que", "zu", "Dr.", "10", "000", ".", ",", "。", *HAN_WORDS[:3], "#", "_", "="),
    *(" ", " ", " ", "\n", "\n\n", "\r\n", "\r", "\t", "\xa0", "\u2028", "\u2029", "\x0c", "\x1f"),
    *("\x07", "\x85", "\x96", "\ufeff", "\u200b", "\u200d", "\xad", "\u3000", "|", "\\", "\\s"),
    *("e\u0301", "\u0338", "\u0323", "\u1100", "\u1161", "\u212b", "İ", "ß", "👍", "\U0001f3fd"),
    *("\ufffd", "\U0001d15e"),
]
TEXTS = st.lists(st.sampled_from(ODD), min_size=1, max_size=40).map("".join)


@given(TEXTS, st.sampled_from(["text", "sentences", "tokens"]), st.booleans(), st.integers(1, 9))
def test_any_text_gives_valid_conllu_that_rebuilds_it(spaced, unspaced, text, how, han, step):
    model = unspaced if han else spaced
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(predictor, "PASSAGE_CHARACTERS", 24)
        output = segmented(model, text, input=how)
        chunks = (text[start : start + step] for start in range(0, len(text), step))
        assert segmented(model, *chunks, input=how) == output
    if not output:
        assert all(map(is_space, text.replace("\ufeff", "")))
        return
    assert rebuilt(output) == Surface.of(as_corpus(output)).layout().text == text
    assert not complaints(output)
    for form, misc in surface_rows(output):
        start, stop = map(int, misc["TokenRange"].split(":"))
        assert text[start:stop] == form or "SpacesInToken" in misc


@settings(max_examples=20)
@given(st.lists(TEXTS, min_size=2, max_size=4))
def test_no_passage_affects_another(spaced, texts):
    segmenter = segmenter_of(spaced)

    def output(some):
        found = segmenter(list(map(Passage, some)))
        return write(found.corpus(np.ones(len(found), int)))

    assert output(texts) == b"".join(output([text]) for text in texts)


def test_a_long_paragraph_is_cut_between_sentences(spaced, monkeypatch):
    whole = segmented(spaced, "".join(NEW_TEXTS))
    monkeypatch.setattr(predictor, "PASSAGE_CHARACTERS", 700)
    assert len(list(segmenter_of(spaced).passages(NEW_TEXTS))) > 3
    assert segmented(spaced, *NEW_TEXTS) == whole


@pytest.mark.parametrize("unit", ["a", "bala ", "a,", "\u0301", HAN_WORDS[0]])
def test_endless_text_streams_in_short_sentences(spaced, unit, monkeypatch):
    monkeypatch.setattr(predictor, "PASSAGE_CHARACTERS", 1000)
    segmenter = segmenter_of(spaced)
    stream = segmenter.passages(iter(lambda: unit * 100, None))
    passages = [next(stream) for _ in range(4)]
    assert all(0 < len(passage.text) <= 1000 for passage in passages)
    assert all(a.offset + len(a.text) == b.offset for a, b in pairwise(passages))
    found = segmenter(passages, longest=30)
    assert found.corpus(np.arange(len(found))).lengths.max() <= 30
