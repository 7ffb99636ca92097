"""A mirror of treebank releases, on this machine."""

import contextlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


def archive(files):
    image = io.BytesIO()
    with tarfile.open(fileobj=image, mode="w:gz") as tar:
        for name, contents in files.items():
            member = tarfile.TarInfo(f"UD_Toy-r2.16/{name}")
            member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))
    return image.getvalue()


@contextlib.contextmanager
def serving(archives):
    """Yields the address at which each treebank's archive is served."""
    pages = {f"/UD_{name}/archive/refs/tags/r2.16.tar.gz": body for name, body in archives.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in pages else 404)
            self.end_headers()
            self.wfile.write(pages.get(self.path, b""))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
