"""Commands that take no config, and plugin mirrors on loopback."""

import contextlib
import hashlib
import http.server
import os
import platform
import ssl
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from .project import BIN

REPO = BIN.parent
PLATFORM = "linux_" + {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
# Enough for a build with a cold cache.
BUILD_TIMEOUT_S = 3600


def call(*command: str | Path, cwd: Path = REPO, code: int = 0, **env: str) -> str:
    """Runs a command outside any make that started the tests, and returns all that it printed."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | env, capture_output=True, text=True, timeout=BUILD_TIMEOUT_S
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Mirror(http.server.ThreadingHTTPServer):
    """Serves a folder. While `flowing` is clear, each archive stops halfway."""

    def __init__(self, folder: Path, tls: ssl.SSLContext | None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.folder = folder
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.redirect_to = ""
        self.authorizations: list[str | None] = []
        self.flowing = threading.Event()
        self.flowing.set()


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Mirror

    def do_GET(self) -> None:
        mirror = self.server
        mirror.authorizations.append(self.headers["Authorization"])
        path = mirror.folder / Path(self.path).name
        if mirror.redirect_to:
            self.send_response(302)
            self.send_header("Location", mirror.redirect_to + self.path)
            return self.end_headers()
        if not path.is_file():
            return self.send_error(404)
        data = path.read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(data[: len(data) // 2])
            if path.suffix == ".gz":
                mirror.flowing.wait()
            self.wfile.write(data[len(data) // 2 :])

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def serve(folder: Path, tls: ssl.SSLContext | None = None) -> Iterator[Mirror]:
    with Mirror(folder, tls) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01]).start()
        try:
            yield mirror
        finally:
            mirror.flowing.set()
            mirror.shutdown()
