"""Finds the servers that scripts/with-servers started."""

import os
import socket

import pytest

# The password of every test server. No output or file of a run may hold it.
PASSWORD = "Zq7-never-print-me-4Kx"


def server_setting(name: str) -> str:
    """The value of a RIVET_TEST_* variable. Without it the test is skipped, or fails in CI."""
    if value := os.environ.get(name):
        return value
    reason = f"{name} is not set: run the tests through scripts/with-servers"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def closed_port() -> int:
    """A loopback port that this process has just closed."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
