"""Measures what a run costs the server, which should be otherwise idle."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

from bench import procfs

SAMPLE_INTERVAL_S = 0.1


@dataclass
class Cost:
    cpu_s: float
    temp_bytes: float
    statement_s: float
    transaction_s: float


class Sessions(NamedTuple):
    """Those opened after the monitor's own, and the ages of their oldest statement and transaction."""

    total: int
    statement_s: float
    transaction_s: float


class Server:
    """A subclass overrides the figures that its server keeps; the rest are NaN."""

    def __init__(self, title: str, pid: int | None) -> None:
        self.title = title
        self._pid = pid

    def sessions(self) -> Sessions:
        return Sessions(0, nan, nan)

    def temp_bytes(self) -> float:
        return nan

    def cpu_s(self) -> float:
        return procfs.cpu_seconds(self._pid) if self._pid else nan

    @contextmanager
    def watch(self) -> Iterator[Cost]:
        """Yields a cost that is complete once the block has ended."""
        idle = self.sessions()
        cost, done = Cost(nan, nan, idle.statement_s, idle.transaction_s), threading.Event()
        temp_bytes, cpu_s = self.temp_bytes(), self.cpu_s()
        sampler = threading.Thread(target=self._sample_sessions, args=(cost, done))
        sampler.start()
        try:
            yield cost
        finally:
            done.set()
            sampler.join()
        self._await_sessions_end()
        cost.cpu_s = self.cpu_s() - cpu_s
        cost.temp_bytes = self.temp_bytes() - temp_bytes

    def _sample_sessions(self, cost: Cost, done: threading.Event) -> None:
        while not done.wait(SAMPLE_INTERVAL_S):
            sessions = self.sessions()
            cost.statement_s = max(cost.statement_s, sessions.statement_s)
            cost.transaction_s = max(cost.transaction_s, sessions.transaction_s)

    def _await_sessions_end(self) -> None:
        """A PostgreSQL backend reports its temporary files as it exits."""
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline and self.sessions().total:
            time.sleep(0.01)
        time.sleep(0.1)  # for the postmaster to collect the backends' CPU time
