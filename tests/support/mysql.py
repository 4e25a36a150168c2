"""A scratch MySQL or MariaDB database."""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import pymysql


@dataclass(frozen=True)
class MySQL:
    url: str

    def column(self, *statements: str) -> list[Any]:
        """Runs the statements in UTC and in no strict mode. Returns the first column of the last."""
        url = urlsplit(self.url)
        login = {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password}
        with pymysql.connect(**login, database=url.path[1:], autocommit=True) as connection:
            cursor = connection.cursor()
            for statement in ("SET time_zone = '+00:00', sql_mode = ''", *statements):
                cursor.execute(statement)
            return [row[0] for row in cursor.fetchall()]

    def execute(self, *statements: str) -> None:
        self.column(*statements)

    def sessions(self, condition: str) -> list[int]:
        """The ids of the other sessions in this database whose row in the process list meets the condition."""
        return self.column(
            "SELECT ID FROM information_schema.PROCESSLIST"
            f" WHERE DB = DATABASE() AND ID <> CONNECTION_ID() AND ({condition})"
        )


@contextlib.contextmanager
def scratch_mysql(server_url: str) -> Iterator[MySQL]:
    server = MySQL(server_url)
    name = "test_" + uuid.uuid4().hex[:12]
    server.execute(f"CREATE DATABASE {name}")
    try:
        yield MySQL(urlsplit(server_url)._replace(path="/" + name).geturl())
    finally:
        server.execute(f"DROP DATABASE {name}")
