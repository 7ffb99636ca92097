"""The tagger, on an invented language whose right answers follow from its grammar."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aiparse_hpc
from aiparse_hpc.corpus.corpus import Corpus
from aiparse_hpc.errors import InputError
from aiparse_hpc.features.lemmas import Edit, apply_edit, edit_between, edit_of, lemma_of
from aiparse_hpc.models.tagger.hashes import Tally, Texts, concatenated

COLUMNS = ("form", "lemma", "upos", "xpos", "feats")
SYLLABLES = [c + v for c in "bdfgklmnprtz" for v in "aeiou"]
ENDINGS = {"Nom": "s", "Acc": "m", "Dat": "ry"}


def sentence(rng, endings):
    """A name, a verb, and a noun whose case alone tells that of the adjective before it."""
    name, verb, adjective, noun = ("".join(rng.choice(SYLLABLES, 3)) for _ in range(4))
    case = rng.choice([*endings])
    return [
        ("Ho", "ho", "INTJ", "I", "_"),
        (name.title(), name.title(), "PROPN", "P", "_"),
        (f"ge{verb}t", f"{verb}n", "VERB", "V", "Tense=Past|VerbForm=Fin"),
        (f"{adjective}x", adjective, "ADJ", "A", f"Case={case}"),
        (noun + endings[case], noun, "NOUN", "N", f"Case={case}"),
    ]


def sentences(seed, count, endings=ENDINGS):
    rng = np.random.default_rng(seed)
    return [sentence(rng, endings) for _ in range(count)]


def write(path, rows):
    def line(number, row):
        return "\t".join(
            [str(number), *row, str(number - 1), "dep" if number > 1 else "root", "_\t_\n"]
        )

    path.write_text("".join("".join(itertools.starmap(line, enumerate(s, 1))) + "\n" for s in rows))
    return path


def train(folder, rows, *settings, model="tagger"):
    folder.mkdir(exist_ok=True)
    data = write(folder / "train.conllu", rows)
    fixed = [f"model={model}", f"data.train={data}", f"output={folder / 'run'}", "tagger.folds=2"]
    return aiparse_hpc.train(None, [*fixed, *settings], quiet=True)


def tagged(model, words):
    return model.pipeline(Corpus.of(form=words))


def accuracy(model, rows, change=str, columns=COLUMNS[1:]):
    """The share of the tokens that are right in all of these columns."""
    found = tagged(model, [[change(row[0]) for row in s] for s in rows])
    gold = np.array([row for s in rows for row in s], object)
    return np.mean(np.all([found[n].tokens() == gold[:, COLUMNS.index(n)] for n in columns], 0))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("tagger"), sentences(0, 150))


def test_unseen_words_get_their_lemmas_and_tags_from_spelling_and_agreement(model):
    assert accuracy(model, sentences(1, 50)) > 0.98


@pytest.mark.parametrize("change", [str.upper, str.lower])
def test_text_in_one_case_is_tagged_as_well_and_keeps_its_forms(model, change):
    assert accuracy(model, sentences(1, 50), change) > 0.95
    words = [change(row[0]) for row in sentences(1, 1)[0]]
    assert tagged(model, [words])["form"].tokens().tolist() == words


def test_the_parser_gets_the_usual_case_of_a_sentence_in_capitals(model):
    words = [row[0] for row in sentences(0, 1)[0]]
    handed_on = model.pipeline.run(Corpus.of(form=[[*map(str.upper, words)], ["HO", "Ho"]]))
    assert handed_on["form"].tokens().tolist() == ["ho", *words[1:], "HO", "Ho"]


def test_a_sentence_is_tagged_alike_in_any_company(model):
    words = [[row[0] for row in s] for s in sentences(2, 5)] + [["t"], ["_"], ["ge t", "İß" * 90]]
    together = tagged(model, words)
    for name in COLUMNS[1:]:
        alone = [value for s in words for value in tagged(model, [s])[name].tokens()]
        assert together[name].tokens().tolist() == alone and all(alone)


def test_thousands_of_tags_are_learnt_through_their_parts(tmp_path):
    def word(numbers):
        form = "".join(
            letters[k] for letters, k in zip(("abcdefghijklm",) * 3, numbers, strict=True)
        )
        # The features are out of order, which the output must not be.
        feats = "Z={}|M={}|A={}".format(*numbers)
        return form, form, "X", "-".join(map(str, numbers)), feats

    rows = [[word(numbers)] for numbers in itertools.product(range(13), repeat=3)]
    model = train(tmp_path, rows, "tagger.epochs=2")
    assert len(model["tagset/tags"]) == 13**3
    assert accuracy(model, rows, columns=["xpos"]) > 0.95
    assert tagged(model, [["abc"]])["feats"].values == ["A=2|M=1|Z=0"]


def test_columns_narrows_what_is_predicted(tmp_path):
    model = train(tmp_path, sentences(0, 60), "columns=lemma", "tagger.epochs=3")
    assert model.pipeline.provides == ("lemma",)
    assert accuracy(model, sentences(1, 20), columns=["lemma"]) > 0.9


def test_one_sentence_without_lemmas_is_enough_to_train_on(tmp_path):
    rows = sentences(0, 1)
    model = train(tmp_path, rows, "columns=xpos")
    assert model.pipeline.provides == ("xpos",)
    assert accuracy(model, rows, columns=["xpos"]) == 1


def test_unknown_values_teach_nothing(tmp_path):
    rng = np.random.default_rng(0)

    def hidden(row):
        return (
            (row[0], *["_"] * 4)
            if rng.random() < 0.6
            else (*row[:3], rng.choice([row[3], "_"]), row[4])
        )

    rows = [[*map(hidden, s)] for s in sentences(0, 300)]
    assert accuracy(train(tmp_path, rows, "data.partial=true"), sentences(1, 50)) > 0.95


def test_the_heavier_treebank_wins_where_two_disagree(tmp_path):
    paths = [write(tmp_path / f"{tag}.conllu", [[("w", "w", tag, "_", "_")]] * 30) for tag in "XY"]
    for weights, winner in (("[9,1]", "X"), ("[1,9]", "Y")):
        data = [f"data.train=[{paths[0]},{paths[1]}]", f"data.weights={weights}"]
        model = aiparse_hpc.train(
            None, ["model=tagger", *data, f"output={tmp_path / winner}"], quiet=True
        )
        assert tagged(model, [["w"]])["upos"].values == [winner]


def test_going_on_from_a_model_adds_tags_and_edits_and_keeps_the_old(model, tmp_path):
    new = {"Loc": "sh"}
    rows = sentences(3, 30, new | {"Nom": "s", "Acc": "m"})
    tuned = train(tmp_path, rows, f"init={model.settings['output']}")
    assert accuracy(model, sentences(4, 30, new)) < 0.7
    assert accuracy(tuned, sentences(4, 30, new)) > 0.95
    assert accuracy(tuned, sentences(1, 50, {"Dat": "ry"})) > 0.95


def test_a_chain_goes_on_with_new_tags_and_stays_a_chain(tmp_path):
    chain = train(tmp_path / "old", sentences(0, 40), "tagger.method=chain")
    init, rows = f"init={chain.settings['output']}", [[("7", "7", "NUM", "D", "_")]] * 20
    tuned = train(tmp_path / "new", rows, init)
    assert accuracy(tuned, rows + sentences(1, 20), columns=["upos", "xpos"]) > 0.95
    with pytest.raises(InputError, match="must stay as it is"):
        train(tmp_path / "other", rows, init, "tagger.method=ranking")


def test_word_classes_tell_the_tags_of_words_that_spelling_does_not(tmp_path):
    rng = np.random.default_rng(0)
    tags = {"".join(rng.choice(SYLLABLES, 3)): rng.choice(["NOUN", "VERB"]) for _ in range(200)}
    paths = Path(tmp_path / "paths")
    paths.write_text("".join(f"{int(tag == 'NOUN')}1\t{w}\t5\n" for w, tag in tags.items()))
    rows = [[(word, word, tag, "_", "_")] for word, tag in tags.items()]
    model = train(tmp_path, rows[:150], f"data.classes={paths}")
    assert accuracy(model, rows[150:], columns=["upos"]) > 0.9


def test_the_report_shows_the_commonest_tags_and_edits(model):
    from aiparse_hpc.models.tagger.report import tables

    tags, edits = tables(model, 10)
    assert ("INTJ", "I", "_", 150, "Ho") in tags.rows
    assert ("ge...t > ...n", 150) in [row[:2] for row in edits.rows]


@given(*[st.text("abcıß", min_size=1, max_size=6)] * 2)
def test_an_edit_leads_from_a_word_to_its_lemma(word, lemma):
    assert apply_edit(word, edit_of(word, lemma)) == lemma


@pytest.mark.parametrize(
    ("word", "lemma"), [("Dogs", "dog"), ("CDs", "CD"), ("paris", "Paris"), ("İzmir'de", "İzmir")]
)
def test_a_lemma_has_a_case_of_its_own(word, lemma):
    assert apply_edit(word, edit_of(word, lemma)) == lemma


def test_a_lemma_is_never_empty_and_has_no_space_at_an_end():
    plural = edit_between("dogs", "dog")
    assert plural == Edit(old_end="s")
    assert [lemma_of(word, plural, 0) for word in ("s", "a s")] == ["s", "a"]
    assert apply_edit("cat", edit_of("dogs", "dog")) is None


@given(st.lists(st.text("ab語", max_size=5), min_size=1), st.integers(0, 5))
def test_the_hash_of_a_piece_is_that_of_the_string_cut_out(words, cut):
    texts, heads = Texts(words), Texts([word[:cut] for word in words])
    assert (texts.piece(0, heads.lengths) == heads.hashes).all()
    tails = Texts([word[cut:] for word in words])
    assert (texts.ending(tails.lengths) == tails.hashes).all()
    assert (concatenated(heads.hashes, heads.lengths, tails.hashes) == texts.hashes).all()


def test_a_tally_lists_the_labels_of_a_key_by_their_counts():
    tally = Tally(
        np.array([7, 7, 7, 3, 5], np.uint64), np.array([1, 4, 1, 2, 0]), np.array([2, 3, 2, 1, 0])
    )
    rows = tally.rows(np.array([7, 5, 3, 9], np.uint64))
    assert tally.total[rows].tolist() == [7, 0, 1, 0]
    assert [part.tolist() for part in tally.labels(rows, 5)] == [[1, 4, 2], [2, 0, 1, 0]]
