import json
import random
import resource
import subprocess
import sys
import threading
from difflib import SequenceMatcher
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from tiny import ANIMALS, COLOURS, tiny_tokenizer

from unlearn_trl import RectifyError
from unlearn_trl.study.corpus import Documents, LocalIndex, WebIndex

TOKENIZER = tiny_tokenizer()


def sentences(seed, count, length):
    rng = random.Random(seed)
    return [" ".join(rng.choices([*ANIMALS, *COLOURS, "AND", "OR"], k=rng.randint(1, length))) for _ in range(count)]


DOCUMENTS = sentences(0, 40, 30)
ENCODED = [TOKENIZER.encode(document) for document in DOCUMENTS]


def longest(ids, document):
    return SequenceMatcher(None, ids, document, autojunk=False).find_longest_match().size


@pytest.fixture
def service(monkeypatch):
    """A stand-in for the web API. It first gives the `failures`, as (status, body)."""
    monkeypatch.setattr("huggingface_hub.utils._http.time", SimpleNamespace(sleep=lambda _: None))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.asked.append(query := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            ids = query["query_ids"]
            reply = {"count": sum(d[i : i + len(ids)] == ids for d in ENCODED for i in range(len(d))), "approx": False}
            if query["index"] != "v4_test" or not 0 < len(ids) <= 500:
                reply = {"error": "Invalid index or query"}
            status, body = server.failures.pop(0) if server.failures else (200, json.dumps(reply))
            if status:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.failures, server.url = [], [], f"http://127.0.0.1:{server.server_port}/"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def index(tmp_path):
    """The library's own indexer builds the suffix array, over tokens in its layout."""
    pytest.importorskip("infini_gram")
    documents = [np.array([2**16 - 1, *ids], "<u2").tobytes() for ids in ENCODED]
    (tmp_path / "tokenized.0").write_bytes(b"".join(documents))
    np.cumsum([0, *map(len, documents[:-1])]).astype("<u8").tofile(tmp_path / "offset.0")
    options = ["--cpus", "1", "--mem", "1", "--ulimit", str(resource.getrlimit(resource.RLIMIT_NOFILE)[0])]
    folders = ["--data_dir", tmp_path, "--save_dir", tmp_path]
    subprocess.run([sys.executable, "-m", "infini_gram.indexing", *folders, *options], check=True, capture_output=True)
    return tmp_path


@pytest.mark.parametrize("kind", ["text", "index", "service"])
def test_the_overlap_is_the_longest_common_run(kind, request):
    if kind == "text":
        found = Documents(TOKENIZER, DOCUMENTS)
    elif kind == "index":
        found = LocalIndex(TOKENIZER, request.getfixturevalue(kind))
    else:
        found = WebIndex(TOKENIZER, request.getfixturevalue(kind).url, "v4_test")
    across = " ".join(DOCUMENTS[:2])
    for text in (*sentences(1, 12, 8), "zzz", across):
        spellings = [TOKENIZER.encode(space + text) for space in ("", " ")]
        assert found.overlap(text) == max(longest(ids, d) / len(ids) for ids in spellings for d in ENCODED)
    assert found.holds(DOCUMENTS[0]) and found.holds(" ".join(DOCUMENTS[0].split()[2:7]))
    assert not found.holds(across) and not found.holds(" ") and found.overlap("") == 0


def test_the_client_retries_each_kind_of_failure(service):
    service.failures = [(429, ""), (500, ""), (503, "<html>"), (None, "")]
    assert WebIndex(TOKENIZER, service.url, "v4_test").has(ENCODED[0])
    assert service.asked == [{"index": "v4_test", "query_type": "count", "query_ids": ENCODED[0]}] * 5


def test_an_error_that_stays_is_reported_and_never_taken_for_a_count(service):
    with pytest.raises(RectifyError, match="'v4_typo': Invalid index"):
        WebIndex(TOKENIZER, service.url, "v4_typo").holds("cat")
    for failure, message in (((400, "Too many tokens"), "Too many tokens"), ((200, "<html>"), "Expecting value")):
        service.failures = [failure]
        with pytest.raises(RectifyError, match=message):
            WebIndex(TOKENIZER, service.url, "v4_test").holds("cat")


def test_nothing_is_asked_twice(service):
    assert 0 < WebIndex(TOKENIZER, service.url, "v4_test").overlap(" ".join(DOCUMENTS[:2])) < 1
    assert len({tuple(query["query_ids"]) for query in service.asked}) == len(service.asked)


def test_a_long_text_is_asked_about_within_the_limit(service):
    assert not WebIndex(TOKENIZER, service.url, "v4_test").holds("cat " * 900)
    assert {len(query["query_ids"]) for query in service.asked} == {500}


def test_a_folder_that_is_no_index_is_refused(tmp_path):
    pytest.importorskip("infini_gram")
    (tmp_path / "tokenized.0").touch()
    with pytest.raises(RectifyError, match="not an infini-gram index"):
        LocalIndex(TOKENIZER, tmp_path)
