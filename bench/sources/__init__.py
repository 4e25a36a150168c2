"""The servers that the benchmark reads. Each module loads one, describes its tables and watches it."""

from contextlib import AbstractContextManager
from typing import Protocol

from bench.dataset import Workload
from bench.server import Server
from bench.sources import mongo, mysql, postgres


class Source(Protocol):
    WORKLOADS: tuple[str, ...]

    def start(self, origin: postgres.Origin) -> AbstractContextManager[str]:
        """Runs the server, loads it unless an earlier run did, and yields the URL of the database."""

    def describe(self, url: str, name: str) -> Workload: ...

    def monitor(self, url: str) -> AbstractContextManager[Server]: ...


# By Rivet's `source.type`.
SOURCES: dict[str, Source] = {"postgres": postgres, "mysql": mysql, "mongo": mongo}
