"""Waits for conditions and finds the processes of a run."""

import contextlib
import time
from collections.abc import Callable
from typing import TypeVar

import psutil

T = TypeVar("T")

# Only a hung test waits this long.
TIMEOUT_S = 120


def wait_until(condition: Callable[[], T | None], what: str = "the condition") -> T:
    """Polls until the condition gives a true value, and returns that value."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def is_alive(process: psutil.Process) -> bool:
    """A zombie counts as dead: an orphan stays one where nothing reaps it."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def plugins_of(host_pid: int) -> list[psutil.Process]:
    """The live plugin processes of a host."""
    return [child for child in psutil.Process(host_pid).children() if is_alive(child)]


def plugin_of(host_pid: int) -> psutil.Process:
    """Waits until the host has a plugin process, and returns it."""
    return wait_until(lambda: plugins_of(host_pid), "a plugin process")[0]
