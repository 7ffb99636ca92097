"""A parser writes the kind of trees that it was trained on."""

import pytest
from support import assert_same_model

import aiparse_hpc

# Roots at both ends and in the middle; and a root under another word's arc.
PROJECTIVE = {"! we go ; they stay .": [0, 3, 0, 0, 6, 0, 0], "we stay": [2, 0]}
CROSSING = {"we , go .": [3, 0, 0, 0], "they stay": [2, 0]}
RELATIONS = {"we": "nsubj", "they": "nsubj", "go": "root", "stay": "root"}
KERNEL = "model=kernel-perceptron vectors.dimensions=4"
LABELLING = (
    "model=dep2label epochs=12 batch=50 optimiser.warmup=0 optimiser.rate=0.01 dropout.words=0 "
    "network.layers=1 network.hidden=32 network.char_hidden=0 network.output_hidden=0"
)
PARSERS = [
    "model=sparse-perceptron",
    "model=sparse-perceptron order=2 filter.gap=99",
    "model=sparse-perceptron features=base",
    KERNEL,
    f"{KERNEL} kernel.type=linear transform=quadratic pattern=p0v_c0v_tl_dir_root labels=false",
    LABELLING,
    f"{LABELLING} encoding=brackets",
    f"{LABELLING} encoding=relative decoder=repair",
]


def columns_of(text):
    return {"form": text.split(), "upos": text.split()}


def train(folder, trees, settings, **options):
    rows = [
        "".join(
            f"{n}\t{word}\t_\t{word}\t_\t_\t{head}\t{RELATIONS.get(word, 'punct')}\t_\t_\n"
            for n, (word, head) in enumerate(zip(text.split(), heads, strict=True), 1)
        )
        for text, heads in trees.items()
    ]
    (folder / "train.conll").write_text("\n".join(rows * 30) + "\n")
    fixed = [f"data.train={folder / 'train.conll'}", f"output={folder / 'run'}"]
    return aiparse_hpc.train(None, [*fixed, *settings.split()], quiet=True, **options)


@pytest.mark.parametrize("settings", PARSERS)
@pytest.mark.parametrize("trees", [PROJECTIVE, CROSSING], ids=["projective", "crossing"])
def test_several_roots_are_learnt(trees, settings, tmp_path):
    model = train(tmp_path, trees, settings)
    for text, heads in trees.items():
        relations = [RELATIONS.get(word, "punct") for word in text.split()]
        expected = heads if "labels=false" in settings else {"head": heads, "deprel": relations}
        assert model.predict([columns_of(text)]) == [expected]


@pytest.mark.parametrize("settings", [PARSERS[1], KERNEL, f"{LABELLING} encoding=relative"])
def test_single_roots_stay_single_where_many_words_look_like_one(settings, tmp_path):
    model = train(tmp_path, {"go": [0], "stay": [0], "we go .": [2, 0, 2]}, settings)
    assert model.predict([columns_of("go stay we go . stay")])[0]["head"].count(0) == 1


def test_a_run_that_began_with_single_roots_goes_on_so(tmp_path):
    old, whole = tmp_path / "old", tmp_path / "whole"
    for folder, epochs in ((old, 1), (whole, 2)):
        folder.mkdir()
        settings = f"model=sparse-perceptron epochs={epochs} data.several_roots=false"
        assert not train(folder, PROJECTIVE, settings)["several_roots"]
    train(old, PROJECTIVE, "model=sparse-perceptron epochs=2")
    assert "resuming" in (old / "run/train.log").read_text()
    assert_same_model(old / "run", whole / "run")
    assert train(old, PROJECTIVE, "model=sparse-perceptron", overwrite=True)["several_roots"]
