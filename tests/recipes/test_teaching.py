"""Students of a teacher, whose training text comes in several blocks."""

from collections import Counter

import pytest
import yaml
from support import assert_same_model, model_arrays, run

import aiparse_hpc
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.features.word_lists import words_in
from aiparse_hpc.parallel.world import World
from aiparse_hpc.recipes.teaching import TeachingStage, taught_blocks

SENTENCES, LINES = 30, 60
QUICK = {part: {"epochs": 1} for part in ("labeller", "filter")} | {
    "model": "sparse-perceptron",
    "tags": "predicted",
    "tagger": {"epochs": 1, "folds": 2},
    "epochs": 1,
}
NETWORK = {"hidden": 16, "layers": 1, "word_size": 8, "char_hidden": 0, "min_count": 1}
STUDENTS = {
    "sparse": QUICK | {"order": 2},
    "neural": {"model": "dep2label", "tags": "joint", "epochs": 2, "network": NETWORK},
}


@pytest.fixture(scope="module")
def school(sample, tmp_path_factory):
    """A teacher, its text, and a run file for each student."""
    folder = tmp_path_factory.mktemp("school")
    data = {"train": str(sample / "train.conllu"), "limit": SENTENCES}
    aiparse_hpc.train(QUICK | {"data": data, "output": folder / "teacher"}, quiet=True)
    lines = (sample / "synthetic.eng").read_text().splitlines(keepends=True)
    (folder / "raw.txt").write_text("".join(lines[-LINES:]))
    data |= {"raw": "raw.txt", "test": str(sample / "dev.conllu"), "overlap": True}
    for name, settings in STUDENTS.items():
        taught = {"data": data, "teacher": "teacher", "block_tokens": 400}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(settings | taught))
        train(folder, name, folder / name)
    return folder


def train(school, student, output, *overrides):
    overrides = [f"output={output}", *overrides]
    return aiparse_hpc.train(school / f"{student}.yaml", overrides, quiet=True)


def texts(school, sample):
    columns = ["form", "upos", "head", "deprel"]
    treebank = read_source([sample / "train.conllu"], columns, Reading(limit=SENTENCES))
    return treebank.corpus, read_source([school / "raw.txt"]).corpus


def trees(corpus):
    columns = (corpus["form"].tokens(), corpus.heads, corpus["deprel"].tokens())
    return list(map(repr, zip(*map(corpus.by_sentence, columns), strict=True)))


def test_the_blocks_hold_every_tree_once(school, sample):
    (treebank, raw), teacher = texts(school, sample), aiparse_hpc.load(school / "teacher").pipeline
    stage = TeachingStage(World(), teacher, raw)
    stage.step()
    blocks = list(taught_blocks(World(), treebank, raw, stage.model(), 3, 300))
    assert len(blocks) > 2 and max(block.tokens for block in blocks) < 450
    found = [tree for block in blocks for tree in trees(block)]
    assert Counter(found) == Counter(trees(treebank) + trees(teacher(raw)))
    assert {*treebank["deprel"].values} <= {*blocks[0]["deprel"].values}
    for weights in (block.sentences["weight"] for block in blocks):
        assert weights.sum() == pytest.approx((3 * SENTENCES + LINES) / len(blocks), abs=0.5)
        assert weights[0] == pytest.approx(3 * weights[-1])


def test_students_know_the_words_of_all_blocks_but_keep_no_text(school, sample):
    words = Counter(word for text in texts(school, sample) for word in text["form"].tokens())
    arrays, counted = aiparse_hpc.load(school / "sparse").stages["tagger"], Counter()
    for form, count in zip(
        words_in(arrays["lexicon/forms"]), arrays["lexicon/counts"][:, 0], strict=True
    ):
        counted[form] += count
    assert counted == words
    known = aiparse_hpc.load(school / "neural")["vocabulary/form"][1:]
    assert {*known} == {word.lower() for word in words}
    stored = model_arrays(school / "sparse")
    assert not [name for name in stored if "teacher" in name or "jackknifed" in name]


@pytest.mark.parametrize("student", STUDENTS)
def test_a_student_resumes_within_an_epoch(school, student, tmp_path):
    for _ in range(40):
        try:
            resumed = train(school, student, tmp_path, "walltime=0.001")
            break
        except aiparse_hpc.Stopped:
            pass
    assert (tmp_path / "train.log").read_text().count("resuming") > len(resumed.history)
    assert_same_model(tmp_path, school / student)


def test_two_ranks_train_the_same_student(school, tmp_path):
    run("aiparse-train", school / "sparse.yaml", f"output={tmp_path}", ranks=2)
    assert_same_model(tmp_path, school / "sparse")


def test_a_teacher_must_read_words_alone(school, tmp_path):
    train(school, "sparse", tmp_path / "gold", "teacher=null", "data.raw=null", "tags=gold")
    with pytest.raises(aiparse_hpc.InputError, match="from the words alone"):
        train(school, "sparse", tmp_path / "student", f"teacher={tmp_path / 'gold'}")
