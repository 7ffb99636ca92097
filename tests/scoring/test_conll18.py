"""The CoNLL 2018 scores, against the official scorer."""

import pytest
from retokenising import analyses, officially

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.formats.conll import ConllBlock
from aiparse_hpc.errors import InputError
from aiparse_hpc.scoring.conll18 import conll18_scores


def corpus_of(text):
    return ConllBlock("", 1, text).parse(["form", "head"], whole=True).checked()[0]


@pytest.mark.parametrize("multiwords", [0, 0.3, 0.9])
@pytest.mark.parametrize("change", [0, 0.1, 0.6])
def test_every_f1_is_the_official_one(change, multiwords):
    for seed in range(8):
        texts = analyses(seed, 3 + 60 * seed, change=change, multiwords=multiwords)
        official = {name.lower(): 100 * s.f1 for name, s in officially(*texts).items()}
        del official["elas"], official["eulas"]
        assert conll18_scores(*map(corpus_of, texts)) == official


def test_words_alone_have_no_scores_of_trees():
    gold = Corpus.of(form=[["New York", "is"], ["big"]])
    scores = conll18_scores(gold, Corpus.of(form=[["New", "York", "is"], ["big"]]))
    assert (scores["sentences"], scores["words"]) == (100, pytest.approx(400 / 7))
    assert "uas" not in scores
    with pytest.raises(InputError, match="differ"):
        conll18_scores(gold, Corpus.of(form=[["Old York", "is"], ["big"]]))
