"""A scratch PostgreSQL database."""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import psycopg


@dataclass(frozen=True)
class Database:
    name: str
    url: str

    def url_on(self, server_url: str) -> str:
        """This database's URL through another server, such as a pooler."""
        return urlsplit(server_url)._replace(path="/" + self.name).geturl()

    def connect(self, autocommit: bool = True) -> psycopg.Connection[tuple[Any, ...]]:
        return psycopg.connect(self.url, autocommit=autocommit, application_name="test", options="-c TimeZone=UTC")

    def execute(self, *statements: str) -> None:
        with self.connect() as connection:
            for statement in statements:
                connection.execute(statement.encode())

    def query(self, statement: str, *values: Any) -> list[tuple[Any, ...]]:
        with self.connect() as connection:
            return connection.execute(statement.encode(), values or None).fetchall()

    def column(self, statement: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.query(statement, *values)]

    def sessions(self, condition: str = "true") -> list[int]:
        """The backend pids of Rivet's sessions whose row in pg_stat_activity meets the condition."""
        return self.column(
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
            f" AND backend_type = 'client backend' AND application_name <> 'test' AND ({condition})"
        )


@contextlib.contextmanager
def scratch_database(server_url: str, options: str = "") -> Iterator[Database]:
    server = Database("postgres", server_url)
    name = "test_" + uuid.uuid4().hex[:12]
    server.execute(f"CREATE DATABASE {name} {options}")
    try:
        yield Database(name, urlsplit(server_url)._replace(path="/" + name).geturl())
    finally:
        server.execute(f"DROP DATABASE {name} WITH (FORCE)")
