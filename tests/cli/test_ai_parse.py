"""The `ai-parse` command, run as the original's manual prints it."""

import shlex

import numpy as np
import pytest
from support import run

import aiparse_hpc
from aiparse_hpc.corpus.reading import Reading, read_source

KERNEL = "-e p-1v_p0v_p1v_c-1v_c0v_c1v_tl -l 25 -k POLYNOMIAL -x LINEAR"
PER_SECTION = 4


@pytest.fixture(scope="module")
def corpora(sample, tmp_path_factory):
    """Sections 00 to 24, with vectors of 25 and of 50 numbers."""
    folder = tmp_path_factory.mktemp("sections")
    sentences = (sample / "train.conllu").read_text().split("\n\n")
    for section in range(25):
        path = folder / "plain" / f"{section:02}" / f"wsj_{section:02}01.dp"
        path.parent.mkdir(parents=True)
        path.write_text("\n\n".join(sentences[section * PER_SECTION :][:PER_SECTION]) + "\n\n")
    for size in (25, 50):
        run("aiparse", "embed", sample / "train.conllu", "-d", size, "-o", "v.gz", cwd=folder)
        run("aiparse", "enrich", "--unk_as_default", "v.gz", "plain", size, cwd=folder)
    return folder


@pytest.fixture
def ai_parse(corpora, tmp_path):
    def ai_parse(flags, size=25, **options):
        return run(
            "ai-parse", "-p", corpora / str(size), *shlex.split(flags), cwd=tmp_path, **options
        )

    return ai_parse


def test_optimize_then_parse(ai_parse, corpora, tmp_path):
    log = ai_parse(f"-o kernel -s optimize {KERNEL} -c 16 -m 10000").stdout
    assert f"{20 * PER_SECTION} sentences" in log and "sections 02, 03," in log
    assert "20, 21\n" in log and "sections 22\n" in log
    assert "uas" in ai_parse(f"-o kernel -s parse -t 0,23,24 {KERNEL} -c 16").stdout
    files = [
        path for section in ("00", "23", "24") for path in (corpora / "plain" / section).iterdir()
    ]
    assert (tmp_path / "kernel.gold.conll").read_text() == "".join(p.read_text() for p in files)
    gold, parsed = (
        np.array([row.split("\t") for row in path.read_text().splitlines() if "\t" in row])
        for path in (tmp_path / "kernel.gold.conll", tmp_path / "kernel.model.conll")
    )
    assert np.flatnonzero((gold != parsed).any(axis=0)).tolist() == [6, 7]
    assert set(parsed[:, 7]) == {"_"}
    trees = aiparse_hpc.load(tmp_path / "kernel.model").predict(corpora / "25/00/wsj_0001.dp")
    heads = read_source(
        [tmp_path / "kernel.model.conll"], ["head"], reading=Reading(limit=PER_SECTION)
    ).corpus.heads
    assert np.concatenate(trees).tolist() == heads.tolist()
    refusal = ai_parse("-o kernel -s parse -t 0 -e p0v_c0v -l 50", status=2).stderr
    assert "trained with pattern p-1v" in refusal and "dimensions 25, not 50" in refusal


@pytest.mark.parametrize(
    ("size", "pattern"), [(25, "p0v_c0v_tl"), (50, "p-1v_p0v_p1v_c-1v_c0v_c1v_tl")]
)
def test_feature_function_mode(ai_parse, tmp_path, size, pattern):
    ai_parse(f"-s optimize -l {size} -e {pattern} -o scode -x QUADRATIC", size)
    width = size * pattern.count("v") + 9 + 1
    assert (
        aiparse_hpc.load(tmp_path / "scode.model")["weights/raw"].size == width * (width + 1) // 2
    )


def test_train_dumps_each_pass_and_ignores_the_cores(ai_parse, tmp_path):
    ai_parse(f"-o one -s train -t 2-12 -n 2 {KERNEL} -c 1 -v 1 -u RANDOM -g 200")
    ai_parse(f"-o two -s train -t 2-12 -n 1 {KERNEL}")
    ai_parse(f"-o two -s train -t 2-12 -n 2 {KERNEL} -c 2 -u RANDOM -g 200")
    one, two = (aiparse_hpc.load(tmp_path / f"{name}.model") for name in ("one", "two"))
    assert one.settings["data"]["sections"] == list(range(2, 12))
    np.testing.assert_array_equal(one["hypotheses/averaged"], two["hypotheses/averaged"])
    _, last = sorted(tmp_path.glob("*.sv"))
    expected = np.column_stack([one["hypotheses/raw"], one.predictor.hypothesis_vectors()])
    dumped = np.loadtxt(last, np.float32)
    assert dumped.shape == (200, 1 + 159)
    np.testing.assert_allclose(np.sort(dumped, axis=0), np.sort(expected, axis=0), atol=1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o m", "needs an embedding pattern"),
        ("-o m -e tl -t 5-5", "excludes its end"),
        ("-o m -e tl -t 20-30", "has no section 25"),
        ("-o m -e p0v -l 50", "a vector of 25 numbers, not 50"),
        ("-o m -s parse", "cannot read m.model"),
    ],
)
def test_bad_flags_are_refused(ai_parse, flags, message):
    assert message in ai_parse(flags, status=2).stderr
