import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn import metrics

from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.corpus.shares.share import TextShare
from aiparse_hpc.features import spelling
from aiparse_hpc.features.attributes import Attributes, Templates
from aiparse_hpc.features.notation import parse_template
from aiparse_hpc.features.settings import FeatureSettings
from aiparse_hpc.features.vocabulary import Vocabulary
from aiparse_hpc.models.induction.text.truecasing import Truecaser, case_counts
from aiparse_hpc.parallel.world import World
from aiparse_hpc.scoring.clustering import induction_scores

CORPUS = Corpus.of(form=[["The", "Nations", "of", "it"], ["I"]])


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("word-1", ["", "The", "Nations", "of", ""]),
        ("word+2", ["of", "it", "", "", ""]),
        ("closed_word-1", [None, "The", None, None, None]),
        ("closed_word+1", [None, None, "it", None, None]),
        ("prefix", ["Th The", "Na Nat", "of", "it", None]),
        ("suffix+1", ["ns ons", "of", "it", None, None]),
        ("listed_suffix", [None, "s", None, None, None]),
        ("shape", ["Aaa", "Aaaaaaa", "aa", "aa", "A"]),
        ("capital", ["yes", "yes", None, None, "yes"]),
        ("capital_inside", [None, "yes", None, None, None]),
        ("position", ["0", "1", None, None, "0"]),
        ("last", [None, None, None, "1", "1"]),
        ("last_two", [None, None, "2", "1", "1"]),
        ("bias", ["yes"] * 5),
    ],
)
def test_templates(template, expected):
    lists = {"closed_words": "english", "listed_suffixes": "english", "affix_lengths": [2, 3]}
    templates = Templates.fitted(
        FeatureSettings(features=[template], **lists),
        CORPUS["form"].values,
        np.bincount(CORPUS["form"].ids),
    )
    attributes = Attributes(templates, CORPUS["form"], CORPUS.offsets)
    found = [
        [n.removeprefix(f"{template}=") for n in attributes.names(i[i >= 0])]
        for i in attributes.ids
    ]
    assert [" ".join(values) if values else None for values in found] == expected


def test_word_lists_come_from_the_text_by_default():
    words = Corpus.of(form=[["ва", "китаблар", "ва", "өйлар", "бу", "ва", "бу"]])["form"]
    settings = FeatureSettings(
        features="closed_word,listed_suffix", closed_words=2, listed_suffixes=3
    )
    templates = Templates.fitted(settings, words.values, np.bincount(words.ids))
    assert templates.closed_words == ["ва", "бу"]
    assert set(templates.listed_suffixes) == {"р", "ар", "лар"}


@pytest.mark.parametrize(
    ("word", "shape", "coarse"),
    [
        ("U.S.-made", "A.A.*aaaa", "#;Aa"),
        ("known", "aaaaa", "a"),
        ("well-known", "aaaa*aaaaa", "#a"),
        ("Ἀθῆναι", "Aaaaaa", "Aa"),
        ("١٩٩٠", "0000", "0"),
        ("हिन्दी", "aaaaaa", "a"),
        ("。", "*", ";"),
        ("؟", "*", ";"),
    ],
)
def test_shapes_in_any_script(word, shape, coarse):
    assert (spelling.shape(word), spelling.coarse_shape(word)) == (shape, coarse)


def test_each_alphabet_keeps_the_shapes_that_stored_models_know():
    assert spelling.shape("Él-(2)中@", spelling.FOR_ARCS) == "Xx-bdbc@"
    assert spelling.shape("Él-(2)中@", spelling.FOR_GRAMMARS) == "aa-?0?a?"


@pytest.mark.parametrize(
    ("template", "terms"),
    [
        ("suffix1+1 shape", [("", 1, "suffix1"), ("", 0, "shape")]),
        ("lower-2&lower-1", [("", -2, "lower"), ("", -1, "lower")]),
        ("h.tag c-1.word verbs", [("h", 0, "tag"), ("c", -1, "word"), ("", 0, "verbs")]),
    ],
)
def test_one_notation_serves_the_guide_the_tagger_and_the_parsers(template, terms):
    assert parse_template(template) == terms


def test_users_templates_are_normalised_and_take_no_role():
    assert FeatureSettings(features="Word+0,word,SUFFIX-2").features == ["word", "suffix-2"]
    with pytest.raises(ValueError, match="did you mean word"):
        FeatureSettings(features="h.word")


def test_a_token_takes_its_first_entry_that_the_vocabulary_has():
    vocabulary = Vocabulary(["?", "bush", "Bush"], lambda token: (token, token.lower(), "?"))
    assert vocabulary.encode(["Bush", "BUSH", "tree"]).tolist() == [2, 1, 0]


def test_truecasing_lowers_only_incidental_capitals():
    text = Corpus.of(form=[["x", *["the"] * 4, "Bush", "Bush", "bush"], ["The", "Bush"]])
    new = Corpus.of(form=[["The", "THE", "Bush"], ["Bush", "Zork"]])
    found = Truecaser(case_counts(World(), TextShare.of(text)))(new)["form"].tokens().tolist()
    assert found == ["the", "the", "Bush", "Bush", "Zork"]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=40))
def test_scores_agree_with_scikit_learn_and_enumeration(pairs):
    classes, tags = np.array(pairs).T
    scores = induction_scores(classes, tags)
    assert scores["v_measure"] == pytest.approx(
        100 * metrics.v_measure_score(tags, classes), abs=1e-9
    )
    entropies = entropy(np.bincount(tags)) + entropy(np.bincount(classes))
    assert scores["vi"] == pytest.approx(
        entropies - 2 * metrics.mutual_info_score(tags, classes), abs=1e-9
    )
    accuracy = {m: 100 * np.mean(np.array(m)[classes] == tags) for m in np.ndindex(4, 4, 4, 4)}
    assert scores["many_to_one"] == pytest.approx(max(accuracy.values()))
    assert scores["one_to_one"] == pytest.approx(
        max(a for m, a in accuracy.items() if len(set(m)) == 4)
    )
    assert scores["classes_used"] == len(set(classes))
