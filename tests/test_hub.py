import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.commands import start

WEIGHTS = b"w" * 3_000_000
COMMIT = "a" * 40
FETCH = """
from densecap import DensecapError
from densecap.models import hub

for name in ("owner/model", "owner/other"):
    try:
        print(len((hub.fetch(name) / "model.safetensors").read_bytes()))
    except DensecapError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    """Holds one model, owner/model."""

    def do_HEAD(self):
        body = WEIGHTS
        if "/tree/" in self.path:
            listed = {
                "type": "file",
                "path": "model.safetensors",
                "size": len(WEIGHTS),
                "oid": COMMIT,
            }
            body = json.dumps([listed]).encode()
        elif "/api/" in self.path:
            files = [{"rfilename": "model.safetensors"}]
            body = json.dumps({"id": "owner/model", "sha": COMMIT, "siblings": files}).encode()
        self.send_response(200 if "owner/model" in self.path else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def test_the_first_download_says_its_size_and_later_runs_need_no_network(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        hub |= {"HF_HUB_CACHE": str(tmp_path), "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        out, err = start("-c", FETCH, **hub).communicate()
        server.shutdown()
    assert out.startswith("3000000\n") and "Downloading owner/model (3 MB)" in err

    out, err = start("-c", FETCH, **hub).communicate()
    kept, unreachable = out.splitlines()
    assert kept == "3000000" and not err
    assert unreachable.startswith("Cannot download owner/other") and "network" in unreachable
