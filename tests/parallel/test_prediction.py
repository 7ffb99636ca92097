"""What `predict` writes and refuses, whoever reads and writes."""

import gzip
from dataclasses import replace
from pathlib import Path

import pytest
from raw_texts import STEMS, learnt, rebuilt, segmenter_of, spaced_sentence, treebank

from aiparse_hpc.corpus.normal_forms import Respeller
from aiparse_hpc.corpus.profile import InputCheck
from aiparse_hpc.corpus.reading import Reading
from aiparse_hpc.errors import InputError
from aiparse_hpc.interfaces.annotator import Annotator, Pipeline
from aiparse_hpc.models.segmenter import predictor
from aiparse_hpc.parallel.current import current_world
from aiparse_hpc.parallel.world import World
from aiparse_hpc.training import prediction
from aiparse_hpc.training.prediction import Files, predict_files

pytestmark = pytest.mark.mpi


class Chain(Annotator):
    provides, block_characters = ("head",), 1 << 12

    def __call__(self, corpus):
        return replace(corpus, heads=corpus.positions())


def table(first, second):
    row = "{}\tw{}\t_\t_\t_\t_\t{}\t_\t_\t{}\n"
    sentences = (
        row.format(1, n, first, "_") + row.format(2, n, second, "é" * 500) for n in range(800)
    )
    return "\n".join([*sentences, ""]).encode()


TEXT, PARSED = table("_", "_"), table(0, 1)


@pytest.fixture
def predict(tmp_path, monkeypatch):
    world, chain = current_world(), Chain()
    pipeline = Pipeline([chain], chain, InputCheck({}, enabled=False), Respeller([], True))
    monkeypatch.setattr(prediction, "_ROUND_CHARACTERS", 2 * chain.block_characters)
    monkeypatch.chdir(world.broadcast(tmp_path))

    def predict(source, data, target):
        packed = gzip.compress(data) if source.endswith(".gz") else data
        world.on_root(lambda: Path(source).write_bytes(packed))
        predict_files(world, pipeline, Files([Path(source)], Reading(), Path(target), []))
        return Path(target).read_bytes()

    return predict


def test_plain_and_compressed_files(predict):
    assert predict("in", TEXT, "out") == predict("in.gz", TEXT, "out") == PARSED
    assert gzip.decompress(predict("in", TEXT.replace(b"\n", b"\r\n"), "out.gz")) == PARSED


def test_ranks_that_cannot_see_the_files(predict, monkeypatch):
    def absent(*_):
        raise FileNotFoundError

    with monkeypatch.context() as patch:
        if not current_world().is_root:
            for name in ("pathlib.Path.stat", "pathlib.Path.open", "os.open"):
                patch.setattr(name, absent)
        patch.setattr(Path, "read_bytes", str)
        predict("in", TEXT, "out")
    assert Path("out").read_bytes() == PARSED


@pytest.mark.parametrize("source", ["bad", "bad.gz"])
def test_the_first_fault_is_raised_and_the_old_output_stays(predict, source):
    current_world().on_root(lambda: Path("out").write_text("old"))
    # A root that reads ahead meets the second fault first.
    faulty = TEXT.replace(b"2\tw700\t", b"3\tw700\t").replace(b"w716", b"\xff")
    with pytest.raises(InputError, match=f"^{source}:2102: expected word 2"):
        predict(source, faulty, "out")
    assert Path("out").read_text() == "old"
    assert not current_world().on_root(lambda: list(Path().glob(".*")))


def test_raw_text_is_numbered_and_cut_as_on_one_process(tmp_path, monkeypatch):
    world, chain = current_world(), Chain()
    pipeline = Pipeline([chain], chain, InputCheck({}, enabled=False), Respeller([], True))
    conllu, texts = treebank(spaced_sentence, STEMS, 100)
    segmenter = segmenter_of(learnt(conllu))
    monkeypatch.setattr(predictor, "PASSAGE_CHARACTERS", 1000)
    monkeypatch.setattr(prediction, "_ROUND_CHARACTERS", chain.block_characters)
    monkeypatch.chdir(world.broadcast(tmp_path))
    text = "\n\n".join(texts) + "".join(texts) * 3

    def predict(world, target):
        files = Files([Path("in")], Reading(), Path(target), [])
        predict_files(world, pipeline, files, segmenter=segmenter)
        return Path(target).read_text()

    world.on_root(lambda: Path("in").write_text(text))
    shared = predict(world, "shared")
    chain.block_characters *= 100
    assert shared == world.on_root(lambda: predict(World(), "alone"))
    assert rebuilt(shared) == text
