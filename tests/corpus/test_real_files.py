"""Files as people have them, bad ones included, through `check` and through training."""

import gzip
import re
import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from label_commands import decode_file
from support import assert_same_model, metrics, run
from test_reading import TREES, conll

import aiparse_hpc
from aiparse_hpc import InputError
from aiparse_hpc.corpus.corpus import Column
from aiparse_hpc.corpus.formats.brackets import read_brackets
from aiparse_hpc.corpus.formats.conll import COLUMNS
from aiparse_hpc.corpus.formats.fields import Fields
from aiparse_hpc.corpus.paths import find_files
from aiparse_hpc.corpus.reading import Reading, read_source
from aiparse_hpc.corpus.vectors.files import read_vectors
from aiparse_hpc.report import evaluate
from aiparse_hpc.report.checking import check_files
from aiparse_hpc.training.runfile import load_settings

# The cases of the Universal Dependencies validator that are refused. The others are read.
REFUSED = {
    "duplicate-id": "expected word 2",
    "empty-field": "FORM is empty",
    "empty-head": "HEAD must be",
    "id-starting-from-2": "expected word 1",
    "invalid-line": "found ID '-'",
    "nan-id": "found ID 'a'",
    "nonsequential-id": "expected word 2",
    "cyclic-deps": "cycle",
    "extra-field": "'extra' in a vector",
    "invalid-head": "HEAD must be",
    "self-cycle-head": "cycle",
    "empty-file": "no sentences",
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(folder, **texts):
    for name, text in texts.items():
        (folder / name.replace("_", ".")).write_text(text)


def test_each_validator_case_has_its_outcome(real_data):
    paths = sorted(real_data.glob("formats/conllu/*/*.gz"))
    assert len(paths) == 34
    for path in paths:
        if (name := path.name.partition(".")[0]) in REFUSED:
            with pytest.raises(InputError, match=rf"{name}\.conllu\.gz:(\d+:)? .*{REFUSED[name]}"):
                check_files([path], "utf-8", print)
            continue
        check_files([path], "utf-8", print)
        rows = [
            line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().splitlines()
        ]
        words = [(row[1].strip(), int(row[6]), row[7].strip()) for row in rows if row[0].isdigit()]
        read = read_source([path], TREES).corpus
        found = zip(read["form"].tokens(), read.heads, read["deprel"].tokens(), strict=True)
        assert list(found) == words, name


def test_all_faults_of_a_run_come_in_one_message(tmp_path):
    train = conll("1 a 2", "2 b 1", "", "1\tb", "", "1 c 7", "", "1 d 0")
    write(tmp_path, train=train, dev="", vectors="a 1 2\nb 1\nc nan 1\nd 3 4\n")
    settings = ["model=kernel-perceptron", *(f"data.{n}={n}" for n in ("train", "dev", "vectors"))]
    places = ["train:1", "train:4", "train:6", "dev", "vectors:2", "vectors:3"]
    for command, ranks in ((["aiparse-train"], 2), (["aiparse", "check"], None)):
        errors = run(*command, *settings, ranks=ranks, status=2).stderr
        assert re.findall(r"/(\w+(?::\d+)?): ", errors) == places
    assert not (tmp_path / "runs").exists()


def test_check_lists_every_fault_of_every_format(tmp_path, sample):
    write(tmp_path, a_eng="a b\nc\n", a_pos="A\nC\n", many=conll("1 a 1", "") * 30)
    write(
        tmp_path,
        b_mrg="(S (A a)\n(S (A a))\n(S (A a) b)\n(S (A a))\n",
        c="a 0.5 1\nb 0.5 1\nc 1.5\nd 1\ne 0.5 1\n",
    )
    errors = run("aiparse", "check", "a.eng", "a.pos", "many", "b.mrg", "c", status=2).stderr
    places = [
        *(f"many:{n}" for n in range(1, 60, 2)),
        "b.mrg:1",
        "b.mrg:3",
        "c:3",
        "c:4",
        "a.pos:1",
    ]
    assert re.findall(r"^  (\S+): ", errors, re.MULTILINE) == places
    assert run("aiparse", "check", sample).stdout.endswith("no problems found\n")


@pytest.mark.parametrize(
    ("model", "name", "separator", "bad"),
    [
        ("sparse-perceptron", "train.conllu", "\n\n", [conll("1 x 1"), conll("1 y 0", "2\tz")]),
        ("charniak", "train.mrg", "\n", ["(ROOT (S (NN x))", "(ROOT (S (NN y) z))"]),
    ],
)
def test_skipping_bad_sentences_gives_the_clean_model(
    tmp_path, sample, model, name, separator, bad
):
    good = (sample / name).read_text().split(separator)[:40]
    mixed = [bad[0].strip(), *good[:9], bad[1].strip(), *good[9:]]
    write(tmp_path, clean=separator.join(good), dirty=separator.join(mixed))
    for data in ("clean", "dirty"):
        aiparse_hpc.train(
            {"model": model, "data": {"train": data, "skip_bad": True}, "output": f"{data}-run"}
        )
    assert_same_model("dirty-run", "clean-run")
    assert metrics("dirty-run")["skipped_sentences"] == {"data.train": 2}
    assert "skipped 2 bad sentences" in (tmp_path / "dirty-run/train.log").read_text()


def test_labels_stay_in_line_with_empty_and_skipped_lines(tmp_path):
    write(tmp_path, a_eng="\na b\n\nc d\nb a c\n", a_pos="A B\nC\nB A C\n")
    data = {"train": "a.eng", "gold": "a.pos", "skip_bad": True}
    aiparse_hpc.train({"model": "hmm", "data": data, "classes": 2, "output": "run"})
    lines = (tmp_path / "run/train.labels").read_text().splitlines()
    assert [len(line.split()) for line in lines] == [0, 2, 0, 0, 3]


def test_faults_beyond_the_limit_do_not_count(tmp_path):
    write(tmp_path, a=conll("1 a 0", "", "1 b 1", "", "1 c 0"))
    assert read_source([tmp_path / "a"], TREES, reading=Reading(limit=1)).corpus["form"].values == [
        "a"
    ]
    skipping = read_source([tmp_path / "a"], TREES, reading=Reading(limit=2, skip_bad=True))
    assert skipping.corpus["form"].values == ["a", "c"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"a": "(S (NP (DT a)) (VB b))\n"}, "bracketed trees"),
        ({"a": "some text\n", "b": conll("1 a 0")}, "b is CoNLL, but .*a is plain text"),
    ],
)
def test_what_is_not_running_text_is_refused(tmp_path, texts, message):
    write(tmp_path, **texts)
    with pytest.raises(InputError, match=message):
        read_source([tmp_path / name for name in texts])


@pytest.mark.parametrize(
    ("name", "text", "verdict"),
    [
        ("a", "1990\tNUM\nwas\tV\ngood\tA\n\nIt\tP\nis\tV\n", "columns"),
        ("a", "w T\n" * 70 + "\nw T\n", "columns"),
        ("a.eng", "the\tdog\tbarks\na\tcat\tsleeps\nwe\tlike\tit\n", "text"),
        ("a", "1\t2\t3\t4\t5\t6\t7\n" * 3, "text"),
        ("a", "(see (Smith 1990) for details)\n", "text"),
        ("a", "(())\n(S (N a) (V b))\n", "brackets"),
        ("a", "a\t1\t2\t3\nb\t4\t5\t6\nc\t7\t8\t9\n", "3 vectors"),
    ],
)
def test_formats_are_told_apart(tmp_path, name, text, verdict):
    (tmp_path / name).write_text(text)
    said = []
    check_files([tmp_path / name], "utf-8", said.append)
    assert verdict in said[0].rpartition(": ")[2]


def test_check_reads_a_pipe_once_and_all_of_a_folder(tmp_path):
    vectors = "a 0.1 nan 0.3\nb nan 0.1 0.2 0.3\nc 0.1 0.2 0.3\n"
    assert "2 problems" in run("aiparse", "check", "-", stdin=vectors, status=2).stderr
    write(tmp_path, a_mrg="(S (N a))\n", b_conllu=conll("1 a 9"))
    assert "b.conllu:1" in run("aiparse", "check", ".", status=2).stderr


def test_gold_tags_of_another_text_are_refused(tmp_path):
    write(tmp_path, a=conll("1 a 0"), b=conll("1 b 0"))
    with pytest.raises(InputError, match="has 'b' where"):
        aiparse_hpc.train({"model": "hmm", "data": {"train": "a", "gold": "b", "tags": "upos"}})


def test_linked_folders_are_read_once(tmp_path):
    for name in ("corpus", "elsewhere"):
        (tmp_path / name).mkdir()
        write(tmp_path / name, a="text\n")
    (tmp_path / "corpus/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "corpus")
    assert find_files([tmp_path / "corpus"]) == [tmp_path / "corpus/a", tmp_path / "corpus/more/a"]


def test_run_files_as_people_write_them(tmp_path):
    (tmp_path / "real/jobs").mkdir(parents=True)
    parent = "model: HMM\ndata: {train: ../text}\nhmm: {restarts: 3}\n"
    write(tmp_path / "real/jobs", a_yaml=parent, b_yaml="extends: a.yaml\nhmm:\n#  restarts: 9\n")
    (tmp_path / "link.yaml").symlink_to(tmp_path / "real/jobs/b.yaml")
    (tmp_path / "jobs").symlink_to(tmp_path / "real/jobs")
    loaded = load_settings("link.yaml", ["output=jobs/../run"])
    assert (loaded.hmm.restarts, loaded.data.train) == (3, [tmp_path / "real/text"])
    assert loaded.output == tmp_path / "real/run"
    with pytest.raises(InputError, match=r"hmm\.iterations or crf\.iterations"):
        load_settings("link.yaml", ["iterations=1"])


def test_the_users_own_files_are_safe(tmp_path, sample):
    shutil.copy(sample / "synthetic.eng", "text.eng")
    write(tmp_path, history_csv="mine\n")
    quick = [
        "aiparse-train",
        "model=hmm",
        "hmm.restarts=1",
        "hmm.iterations=3",
        "data.train=text.eng",
    ]
    assert "would replace its history.csv" in run(*quick, "output=.", status=2).stderr
    assert "would be read as data" in run(*quick, "data.train=t*", "output=t", status=2).stderr
    assert "without --overwrite" in run(*quick, "walltime=0.001", "--overwrite", status=75).stderr
    run(*quick)
    predict = ["aiparse", "predict", "runs/hmm"]
    assert "is an input" in run(*predict, "text.eng", "-o", "./text.eng", status=2).stderr
    (tmp_path / "bad.eng").write_bytes(b"fine\n" * 100_000 + b"\xff\n")
    assert "bad.eng:100001" in run(*predict, "bad.eng", "-o", "history.csv", status=2).stderr
    assert (tmp_path / "history.csv").read_text() == "mine\n"
    assert run(*predict, "text.eng", "-o", "/dev/full", status=1).stderr.count("\n") == 1
    model = aiparse_hpc.load("runs/hmm")
    assert ("emissions" in model, "theta" in model) == (True, False)
    for sentences in ({"form": ["a"]}, [{"form": "a b"}], [[1, 2]]):
        with pytest.raises(InputError, match="list"):
            model.predict(sentences)


def test_eval_tells_classes_from_a_treebanks_numeric_tags(tmp_path):
    gold = "1\ta\t_\tX\t7\t_\t0\troot\t_\t_\n2\tb\t_\tX\t8\t_\t1\tdep\t_\t_\n"
    write(tmp_path, gold=gold, tagged=gold.replace("8", "7"))
    assert evaluate("gold", "gold")["uas"] == 100
    assert evaluate("gold", "tagged")["many_to_one"] == 50


FIELD = st.builds(
    str.__add__, st.sampled_from(["", "x" * 7, "x" * 94]), st.text("ab é中\u2028_#", max_size=6)
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(FIELD, min_size=2, max_size=3), min_size=1, max_size=8))
def test_fields_agree_with_splitting(rows):
    fields, lines = Fields("".join("\t".join(row) + "\n" for row in rows)), np.arange(len(rows))
    for number in range(3):
        values = [[*row, "_"][number] for row in rows]
        expected, found = Column.of(v.strip(" ") or v for v in values), fields.column(lines, number)
        assert (found.values, found.ids.tolist()) == (expected.values, expected.ids.tolist())


TREE = conll("# c", "1-2 ab _", "1 a 2", "2 b 0", "", "1 c 0")
READERS = {
    "conll": (TREE, lambda path: read_source([path], COLUMNS[1:]).corpus.tokens),
    "skipping": (
        TREE,
        lambda path: read_source([path], TREES, reading=Reading(skip_bad=True)).corpus.tokens,
    ),
    "check": (TREE, lambda path: check_files([path], "utf-8", str) or 1),
    "text": ("a b\n\nc\n", lambda path: read_source([path]).corpus.tokens),
    "brackets": (
        "( (S (A a)\n  (B b)))\n(S (C c))\n",
        lambda path: len(read_brackets([path]).trees) + 1,
    ),
    "marked": (
        "<s> a b </s>\n<s 2>\nc </s>\n",
        lambda path: read_source([path]).corpus.tokens,
    ),
    "columns": (
        "a\tA\nb\tB\n\nc\tC\n",
        lambda path: read_source([path], ["form", "xpos"]).corpus.tokens,
    ),
    "vectors": ("2 2\na 1.5 2\nb 3 4e-1\n", lambda path: read_vectors([path]).values.size),
    "labels": (
        "a\tX\t+1_d_Y\nb\tY\t-1_root_ROOT\n",
        lambda path: len(decode_file(path, None, None, None, "mst", "utf-8")[0]),
    ),
    "run file": (
        "model: hmm\ndata: {train: [a]}\nseed: 2\n",
        lambda path: load_settings(path).seed + 1,
    ),
}
PIECES = st.binary(max_size=2) | st.sampled_from([*(bytes([c]) for c in b"\t\n 90-_()#:[{*&"), b""])


@pytest.mark.parametrize("reader", READERS)
@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=st.lists(st.tuples(st.floats(0, 1), PIECES), max_size=4))
def test_a_damaged_file_gives_a_result_or_a_clear_error(tmp_path_factory, reader, edits):
    text, read = READERS[reader]
    data = bytearray(text.encode())
    for share, replacement in edits:
        place = int(share * len(data))
        data[place : place + 1] = replacement
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(data)
    try:
        assert read(path) > 0
    except InputError as error:
        assert edits
        assert "fuzzed" in str(error) or "is not set" in str(error)
