"""Measures what a run costs the PostgreSQL server, which should be otherwise idle."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import nan

import psycopg

from bench import procfs

SAMPLE_INTERVAL_S = 0.1

_NEW_SESSIONS = """
    SELECT count(*),
           coalesce(extract(epoch FROM max(now() - query_start) FILTER (WHERE state = 'active')), 0)::float,
           coalesce(extract(epoch FROM max(now() - xact_start)), 0)::float
    FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
      AND backend_start > (SELECT backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid())"""


@dataclass
class Cost:
    cpu_s: float = 0
    temp_bytes: int = 0
    statement_s: float = 0
    transaction_s: float = 0


class Server:
    def __init__(self, db: psycopg.Connection) -> None:
        self._db = db
        self._backend = db.info.backend_pid
        is_local = procfs.read(self._backend, "comm").strip() == "postgres"
        self._postmaster = procfs.parent(self._backend) if is_local else None

    @contextmanager
    def watch(self) -> Iterator[Cost]:
        """Yields a cost that is complete once the block has ended."""
        cost, done = Cost(), threading.Event()
        temp_bytes, cpu_s = self._temp_bytes(), self._cpu_s()
        sampler = threading.Thread(target=self._sample_sessions, args=(cost, done))
        sampler.start()
        try:
            yield cost
        finally:
            done.set()
            sampler.join()
        self._await_sessions_end()
        cost.cpu_s = self._cpu_s() - cpu_s
        cost.temp_bytes = self._temp_bytes() - temp_bytes

    def _sample_sessions(self, cost: Cost, done: threading.Event) -> None:
        while not done.wait(SAMPLE_INTERVAL_S):
            [(_, statement_s, transaction_s)] = self._db.execute(_NEW_SESSIONS)
            cost.statement_s = max(cost.statement_s, statement_s)
            cost.transaction_s = max(cost.transaction_s, transaction_s)

    def _await_sessions_end(self) -> None:
        """A backend reports its temporary files as it exits."""
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline and self._db.execute(_NEW_SESSIONS).fetchall()[0][0]:
            time.sleep(0.01)
        time.sleep(0.1)  # for the postmaster to collect the backends' CPU time

    def _temp_bytes(self) -> int:
        [(size,)] = self._db.execute("SELECT temp_bytes FROM pg_stat_database WHERE datname = current_database()")
        return int(size)

    def _cpu_s(self) -> float:
        """Of every server process but our own backend; NaN for a server on another machine."""
        if self._postmaster is None:
            return nan
        children = [pid for pid in procfs.pids() if procfs.parent(pid) == self._postmaster and pid != self._backend]
        return sum(map(procfs.cpu_seconds, [self._postmaster, *children]))
