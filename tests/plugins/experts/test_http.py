"""The HTTP model, against a server on this machine."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import mixable
from mixable.testing import check
from mixable_experts.http import HttpModel

TABLE = {
    "ds": ["2020-01-01", "2020-01-02"],
    "y": [1.0, 2.0],
    "a": [1.0, 1.0],
    "feature:x": [7.0, None],
}
REPLIES = {
    "/broken": (500, b"{}"),
    "/moved": (307, b"{}"),
    "/page": (200, b"<html>"),
    "/short": (200, b'{"values": []}'),
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        self.server.seen.append((path, self.headers["Authorization"], body))
        values = body["features"].get("x", [3.0] * len(body["targets"]))
        good = json.dumps({"values": values, "confidence": 0.5}).encode()
        status, reply = REPLIES.get(path, (200, good))
        if path == "/slow":
            self.server.over.wait()
            return
        self.send_response(status)
        self.send_header("Location", "/predict")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.over = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.over.set()
        server.shutdown()


def run(**options):
    return mixable.backtest(TABLE, models=[HttpModel(**options)], aggregator="ml-poly")


def test_packs_and_outcomes_are_posted_with_the_token(server, monkeypatch):
    monkeypatch.setenv("MODEL_TOKEN", "sesame")
    url = server.url
    result = run(url=f"{url}/predict", outcomes_url=f"{url}/learn", token_env="MODEL_TOKEN")
    assert result.frame["http"].to_list() == [7.0, 3.0]
    assert result.table.confidence[:, 1].tolist() == [0.5, 0.5]
    first = {
        "series": "default",
        "targets": ["2020-01-02T00:00:00+00:00"],
        "features": {"x": [7.0]},
    }
    assert server.seen[:2] == [
        ("/predict", "Bearer sesame", first),
        ("/learn", "Bearer sesame", first | {"values": [1.0]}),
    ]


@pytest.mark.parametrize("path", [*REPLIES, "/slow"])
def test_a_bad_reply_means_sleep_and_shows_no_secret(server, path):
    result = run(url=f"{server.url}{path}?key=sesame", request_timeout="200ms")
    assert np.isnan(result.table.forecasts[:, 1]).all()
    (remark,) = result.table.remarks
    assert "failed 2 times" in remark and "sesame" not in remark


def test_it_conforms(server):
    check(HttpModel(url=server.url))
