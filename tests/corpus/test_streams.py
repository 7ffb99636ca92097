"""Where a file is cut into stretches changes no result and no message."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_commands import decode_file, encode_files

from aiparse_hpc.corpus.formats import detection
from aiparse_hpc.corpus.formats.lines import read_lines
from aiparse_hpc.corpus.reading import Reading
from aiparse_hpc.corpus.shares.spans import Span, spans_or_blocks
from aiparse_hpc.errors import InputError
from aiparse_hpc.models.dep2label.encodings import label_files
from aiparse_hpc.report.checking import check_files
from aiparse_hpc.report.evaluation import evaluate


def sentence(heads="2 0 2", tags="A B A", words="a b c", relations="x root y", more=""):
    rows = zip(words.split(), tags.split(), heads.split(), relations.split(), strict=False)
    lines = (
        f"{n}\t{w}\t_\t_\t{t}\t_\t{h}\t{r}\t_\t_{more}\n" for n, (w, t, h, r) in enumerate(rows, 1)
    )
    return "# note\n" + "".join(lines) + "\n"


GOOD, SHORT, BARE = sentence(), sentence(words="a b"), sentence(heads="_ _ _")


def outcome(task):
    try:
        return task()
    except InputError as error:
        return str(error)


@pytest.fixture
def both_ways(tmp_path, monkeypatch):
    """Runs a task on whole files and on small stretches, which differ from file to file."""
    monkeypatch.chdir(tmp_path)

    def in_small_blocks(path, encoding, _):
        return read_lines(path, encoding, 20 + 25 * len(path.stem))

    def compare(task, files):
        for name, text in files.items():
            Path(name).write_text(text)
        whole = outcome(task)
        with monkeypatch.context() as patch:
            patch.setattr(detection, "read_lines", in_small_blocks)
            patch.setattr(label_files, "_STRETCH_TOKENS", 5)
            assert outcome(task) == whole
        return str(whole)

    return compare


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        (GOOD * 10 + sentence(heads="0 1 2") * 10, "'exact': 50.0"),
        (GOOD * 15 + sentence(tags="B A B") * 5, "'xpos': 75.0"),
        (sentence(tags="1 2 1") * 15 + sentence(tags="2 1 2") * 5, "'many_to_one': 75.0"),
        (sentence(tags="1 2 1") * 19 + GOOD, "'xpos': 5.0"),
        ("1 2 1\n" * 15 + "2 1 2\n" * 5, "'many_to_one': 75.0"),
        (GOOD * 19, "gold:97: no partner for this sentence, as p ends after 19 sentences"),
        (GOOD * 23, "p:102: no partner for this sentence, as gold ends after 20 sentences"),
        (GOOD * 9 + sentence(words="a z c") * 11, "p:47: this sentence has 'z'"),
        (GOOD * 18 + SHORT + GOOD, "p:96: this sentence has 'a' where gold:92 has 'c'"),
        (SHORT + GOOD * 30 + sentence(heads="2 0 9"), "p:158: HEAD must be a number"),
    ],
    ids=range(10),
)
def test_eval(both_ways, predicted, expected):
    files = {"gold": GOOD * 20, "p": predicted}
    assert expected in both_ways(lambda: evaluate("gold", "p"), files)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a": GOOD * 9 + "# end\n\n" * 40 + SHORT}, "with trees, 10 sentences, 29 tokens"),
        ({"a": BARE * 20}, "without trees, 20 sentences"),
        ({"a": sentence(words="_ _ _") * 9 + GOOD}, "a:2: nearly every word"),
        ({"a": sentence(words="_ _ _") * 9 + GOOD * 9}, "18 sentences"),
        (
            {"a": sentence(more="\t1 2") * 9 + sentence(more="\t1") * 9},
            "a:47: word 1: a vector of 1",
        ),
        ({"a.eng": "a b\n" * 90, "a.pos": "A B\n" * 90}, "90 sentences"),
        ({"a.eng": "a b\n" * 90, "a.pos": "A B\n" * 89 + "A\n"}, "a.pos:90: 1 tokens"),
        ({"train.conllu": SHORT * 9 + GOOD + SHORT * 9, "dev.conllu": GOOD}, "100% of the words"),
    ],
    ids=range(8),
)
def test_check(both_ways, files, expected):
    def check():
        check_files([Path()], "utf-8", (said := []).append)
        return said

    assert expected in both_ways(check, files)


@pytest.mark.parametrize("encoding", ["tag-relative", "relative", "2-planar", "hexatags"])
@pytest.mark.parametrize("last", [GOOD, sentence(heads="2 0 0")], ids=["one root", "several"])
def test_encode_and_decode(both_ways, encoding, last):
    text = "# first\n\n" * 20 + (GOOD + SHORT) * 5 + last + "# last\n\n" * 20

    def there_and_back():
        labels, summary = encode_files([Path("a")], encoding, None, 2019, "utf-8")
        Path("labels").write_text(labels)
        for conll in (None, Path("a")):
            trees, said = decode_file(Path("labels"), None, conll, None, "mst", "utf-8")
            yield labels, summary, trees, said
        assert trees.decode() == text

    assert "11 trees, of which 0" in both_ways(lambda: list(there_and_back()), {"a": text})


@settings(max_examples=100)
@given(
    pieces=st.lists(st.sampled_from(["\n", "\r\n", "\r", " ", "\ufeff", "é", "1\ta"]), min_size=40),
    size=st.integers(1, 30),
    layout=st.sampled_from(["text", "id,form"]),
)
def test_spans_hold_each_line_once_under_its_number(tmp_path_factory, pieces, size, layout):
    path = tmp_path_factory.getbasetemp() / "spans"
    path.write_bytes("".join(pieces).encode())
    reading, lines = Reading(format=layout), []
    for span in spans_or_blocks([path], reading, size):
        assert isinstance(span, Span)
        for block in span.blocks(numbered=True):
            lines += enumerate(block.lines, block.first_line)
    whole = spans_or_blocks([path], reading, 1 << 20)
    assert lines == [row for block in whole for row in enumerate(block.lines, block.first_line)]
