import hashlib
import json
import re
import shutil
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, snapshot_download

from densecap import DensecapError
from densecap.models import hub

WEIGHTS = b"w" * 3_000_000
SHARDED = {
    "model.safetensors.index.json": b'{"weight_map": {"a": "part-1.safetensors"}}',
    "part-1.safetensors": b"needed",
    "model.fp32.safetensors": b"a copy",
}
COMMIT, ABSENT = "a" * 40, "b" * 40


class Hub(BaseHTTPRequestHandler):
    """A mirror that holds one model, owner/model, and only its main branch."""

    def do_HEAD(self):
        files = SHARDED if "owner/sharded" in self.path else {"model.safetensors": WEIGHTS}
        body = files.get(self.path.rpartition("/")[2], b"")
        if "/tree/" in self.path:
            listed = [
                {"type": "file", "path": n, "size": len(c), "oid": COMMIT} for n, c in files.items()
            ]
            body = json.dumps(listed).encode()
        elif "/api/" in self.path:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "owner/model", "sha": COMMIT, "siblings": siblings}).encode()
        is_there = re.search("owner/(model|sharded)", self.path) and ABSENT not in self.path
        self.send_response(401 if "gated" in self.path else 200 if is_there else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(hub, "snapshot_download", partial(snapshot_download, endpoint=address))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


def weights(name):
    return (hub.fetch(name) / "model.safetensors").read_bytes()


def test_the_first_download_says_its_size_and_later_runs_need_no_network(server, caplog):
    assert weights("owner/model") == WEIGHTS and "Downloading owner/model (3 MB)" in caplog.text
    caplog.clear()
    server.shutdown()
    server.server_close()
    assert weights("owner/model") == WEIGHTS and not caplog.text
    with pytest.raises(DensecapError, match=r"Cannot download owner/other.*network"):
        hub.fetch("owner/other")


@pytest.mark.parametrize("listed", [True, False])
def test_a_partly_downloaded_model_is_completed(server, listed):
    folder = hub.fetch("owner/model")
    (folder / "model.safetensors").resolve().unlink()
    (folder / "model.safetensors").unlink(missing_ok=True)
    if not listed:
        shutil.rmtree(folder.parents[1] / "trees")
    assert weights("owner/model") == WEIGHTS


def test_main_stands_in_for_a_revision_that_a_mirror_lacks(server, caplog, monkeypatch):
    monkeypatch.setitem(hub.PINNED, "owner/model", ABSENT)
    assert weights(f"owner/model@{COMMIT}") == WEIGHTS and "Cannot" not in caplog.text
    assert hub.address("owner/model", hub.fetch("owner/model")) == f"owner/model@{COMMIT}"
    assert f"Cannot get revision {ABSENT}" in caplog.text


def test_only_the_weights_of_the_index_are_downloaded(server):
    folder = hub.fetch("owner/sharded")
    assert (
        [*folder.glob("*.safetensors")]
        == hub.weight_files(folder)
        == [folder / "part-1.safetensors"]
    )


def test_a_gated_model_asks_for_a_login(server):
    with pytest.raises(DensecapError, match="log in with: hf auth login"):
        hub.fetch("owner/gated")
