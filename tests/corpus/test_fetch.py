"""`aiparse fetch` against a server on this machine."""

import pytest
from mirror import archive, serving
from support import run

FILES = {
    "xx_toy-ud-train.conllu": b"1\ta\t_\t_\t_\t_\t0\troot\t_\t_\n\n" * 500,
    "LICENSE.txt": b"CC0",
}
UNWANTED = {"stats.xml": b"", "not-to-release/old.conllu": b"", "../escaped.conllu": b""}


ARCHIVES = {
    "Toy-One": archive(FILES | UNWANTED),
    "Toy-Cut": archive(FILES)[:120],
    "Toy-Bare": archive({"README.md": b""}),
}


@pytest.fixture
def fetch(tmp_path):
    with serving(ARCHIVES) as address:
        command = ("aiparse", "fetch", "--source", address)
        yield lambda *arguments, status=0: run(
            *command, *arguments, status=status, cwd=tmp_path, env={"no_proxy": "*"}
        )


def test_only_the_treebank_and_its_licence_are_written(fetch, tmp_path):
    assert "data/UD_Toy-One/xx_toy-ud-train.conllu" in fetch("Toy-One").stdout
    fetch("UD_Toy-One")
    written = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert written == {tmp_path / "data/UD_Toy-One" / name: text for name, text in FILES.items()}


def test_an_edited_file_is_kept(fetch, tmp_path):
    fetch("Toy-One", "-o", "my data")
    edited = tmp_path / "my data/UD_Toy-One/xx_toy-ud-train.conllu"
    edited.write_text("corrected")
    assert "other contents" in fetch("Toy-One", "-o", "my data", status=2).stderr
    assert edited.read_text() == "corrected"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["Toy-Two"], 2, "release 2.16 has no treebank UD_Toy-Two"),
        (["Toy-One", "--release", "1.0"], 2, "release 1.0 has no treebank"),
        (["en_ewt"], 2, "for example English-EWT"),
        (["Toy-Bare"], 2, "holds no CoNLL-U files"),
        (["Toy-Cut"], 1, "cut short"),
    ],
)
def test_a_failure_is_one_message_and_leaves_nothing(fetch, tmp_path, arguments, status, message):
    errors = fetch(*arguments, status=status).stderr
    assert message in errors and errors.count("\n") == 1
    assert not list(tmp_path.iterdir())
