"""Model servers on this machine: a stand-in that answers as it is told, and llama.cpp."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2


def reply(text, finish="stop", **more):
    return 200, {"choices": [{"message": {"content": text, **more}, "finish_reason": finish}]}, {}


def fault(status, message="It failed", **headers):
    return status, {"error": {"message": message}}, headers


def prompt_of(request):
    return request["messages"][0]["content"][-1]["text"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"path": self.path, "key": self.headers["Authorization"]}
        self.server.requests.append(request)
        status, body, headers = self.server.answer(request)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving(*answers):
    """Each answer is a reply, a fault, or a function of the request. The last one is repeated."""
    left = list(answers)

    def answer(request):
        found = left.pop(0) if len(left) > 1 else left[0]
        return found(request) if callable(found) else found

    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.answer = [], answer
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def llama_server(folder, *flags):
    """Serves the folder's model.gguf and mmproj.gguf, and gives the address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", "model.gguf", "--mmproj", "mmproj.gguf", "--port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, *flags], cwd=folder, **quiet) as process:
        try:
            while not _is_ready(f"http://127.0.0.1:{port}/health"):
                assert process.poll() is None, "llama-server stopped"
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def _is_ready(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False).is_success
    return False
