import hashlib
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from negotiation.core.errors import UserError
from negotiation.runtime.download import SOURCES, Publication, RemoteFile, download

CORPUS = b'{"item": "lamp"}\n'
SHA256 = hashlib.sha256(CORPUS).hexdigest()
PAGES = {"/corpus": CORPUS, "/cut": CORPUS, "/sign-in": b"<!doctype html><p>Sign in</p>"}


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = PAGES.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body) + (self.path == "/cut")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def publish(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def publish(page, sha256=None, port=server.server_port):
        file = RemoteFile("corpus.jsonl", f"http://127.0.0.1:{port}{page}", sha256)
        monkeypatch.setitem(SOURCES, "invented", Publication("A licence.", "A credit.", (file,)))

    return publish


@pytest.mark.parametrize("sha256", [SHA256, None])
def test_a_file_is_fetched_once(server, publish, tmp_path, sha256):
    publish("/corpus", sha256)
    path = tmp_path / "new" / "corpus.jsonl"
    assert download("invented", path.parent) == download("invented", path.parent) == [path]
    assert path.read_bytes() == CORPUS
    assert server.asked == ["/corpus"]


@pytest.mark.parametrize(
    ("page", "sha256", "cause"),
    [
        ("/corpus", "0" * 64, "checksum"),
        ("/gone", None, "404"),
        ("/cut", None, "Could not download"),
        ("/sign-in", None, "web page"),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(publish, tmp_path, page, sha256, cause):
    publish(page, sha256)
    with pytest.raises(UserError, match=cause):
        download("invented", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_corpus_whose_lines_start_with_a_tag_is_no_web_page(publish, tmp_path, monkeypatch):
    monkeypatch.setitem(PAGES, "/tagged", tagged := b"<input> 1 6 3 0 2 2 </input>")
    publish("/tagged")
    assert [each.read_bytes() for each in download("invented", tmp_path)] == [tagged]


def test_a_refused_connection_is_a_user_error(publish, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        publish("/corpus", port=deaf.getsockname()[1])
        with pytest.raises(UserError, match="Could not download"):
            download("invented", tmp_path)


def test_a_users_file_of_the_same_name_is_not_overwritten(publish, tmp_path):
    publish("/corpus", SHA256)
    (tmp_path / "corpus.jsonl").write_text("mine")
    with pytest.raises(UserError, match="Move it"):
        download("invented", tmp_path)
    assert (tmp_path / "corpus.jsonl").read_text() == "mine"


def test_an_unknown_name_lists_the_known_ones(tmp_path):
    with pytest.raises(UserError, match=r"'casino'.*esconv-ppdpp"):
        download("casino", tmp_path)


def test_all_corpora_can_share_one_folder():
    files = [file for source in SOURCES.values() for file in source.files]
    assert len({file.name for file in files}) == len(files)
    assert all(file.url.startswith("https://") and re.fullmatch("([0-9a-f]{64})?", file.sha256 or "") for file in files)
