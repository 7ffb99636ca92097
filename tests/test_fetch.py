"""`aiparse fetch` against a server on this machine."""

import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import run

FILES = {
    "xx_toy-ud-train.conllu": b"1\ta\t_\t_\t_\t_\t0\troot\t_\t_\n\n" * 500,
    "LICENSE.txt": b"CC0",
}
UNWANTED = {"stats.xml": b"", "not-to-release/old.conllu": b"", "../escaped.conllu": b""}


def archive(files):
    image = io.BytesIO()
    with tarfile.open(fileobj=image, mode="w:gz") as tar:
        for name, contents in files.items():
            member = tarfile.TarInfo(f"UD_Toy-r2.16/{name}")
            member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))
    return image.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = {
            "/UD_Toy-One/archive/refs/tags/r2.16.tar.gz": archive(FILES | UNWANTED),
            "/UD_Toy-Cut/archive/refs/tags/r2.16.tar.gz": archive(FILES)[:120],
            "/UD_Toy-Bare/archive/refs/tags/r2.16.tar.gz": archive({"README.md": b""}),
        }.get(self.path)
        self.send_response(404 if body is None else 200)
        self.end_headers()
        self.wfile.write(body or b"")


@pytest.fixture
def fetch(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        command = ("aiparse", "fetch", "--source", f"http://127.0.0.1:{server.server_port}")
        yield lambda *arguments, status=0: run(
            *command, *arguments, status=status, cwd=tmp_path, env={"no_proxy": "*"}
        )
        server.shutdown()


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
