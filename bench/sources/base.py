"""What the sources have in common."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

_SERVE = Path(__file__).parent.parent / "serve"


@contextmanager
def serve(source: str) -> Iterator[str]:
    """Runs the source's server for the length of the block, and yields its URL."""
    with subprocess.Popen([_SERVE, source], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        if not (url := server.stdout.readline().strip()):
            raise SystemExit(f"could not start {source}")
        yield url


def database_for(scale: float) -> str:
    return f"scale_{scale:f}".replace(".", "_")


def with_database(url: str, database: str) -> str:
    return urlsplit(url)._replace(path="/" + database).geturl()
