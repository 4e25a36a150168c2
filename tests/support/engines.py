"""The table `t` of the crash tests, in each source engine, and a writer that keeps changing it."""

import contextlib
import hashlib
import json
import random
import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

import pyarrow as pa
import pymongo
import pymysql

from .outputs import Json
from .postgres import scratch_database
from .servers import server_setting

Version = tuple[int, int]


class Engine(Protocol):
    """Holds rows with the keys of `Writer.new_row`. Each change is committed at once."""

    source: Json

    def insert(self, rows: list[Json]) -> None: ...

    def update(self, key: int, updated_at: datetime) -> None:
        """Also raises the row's version."""

    def delete(self, key: int) -> None: ...

    def versions(self) -> list[Version]:
        """The id and version of each row."""

    def exported(self, part: pa.Table) -> list[Version]:
        """The id and version of each row of a part."""


class SQLEngine:
    """Any DB-API connection in autocommit mode."""

    def __init__(self, source: Json, connection: Any, placeholder: str, timestamp_type: str):
        self.source, self._cursor, self._placeholder = source, connection.cursor(), placeholder
        self._execute(
            "CREATE TABLE t (id bigint PRIMARY KEY, code varchar(32) NOT NULL UNIQUE, version int NOT NULL,"
            f" created_on date NOT NULL, updated_at {timestamp_type}, payload text)"
        )

    def _execute(self, statement: str, *values: Any) -> None:
        plain = [str(value) if hasattr(value, "isoformat") else value for value in values]
        self._cursor.execute(statement.replace("?", self._placeholder), plain)

    def insert(self, rows: list[Json]) -> None:
        tuples = ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(rows))
        self._execute(f"INSERT INTO t VALUES {tuples}", *(value for row in rows for value in row.values()))

    def update(self, key: int, updated_at: datetime) -> None:
        self._execute("UPDATE t SET version = version + 1, updated_at = ? WHERE id = ?", updated_at, key)

    def delete(self, key: int) -> None:
        self._execute("DELETE FROM t WHERE id = ?", key)

    def versions(self) -> list[Version]:
        self._execute("SELECT id, version FROM t")
        return list(self._cursor.fetchall())

    def exported(self, part: pa.Table) -> list[Version]:
        return list(zip(part["id"].to_pylist(), part["version"].to_pylist(), strict=True))


@contextlib.contextmanager
def postgres(_: Path) -> Iterator[Engine]:
    with scratch_database(server_setting("RIVET_TEST_POSTGRES_URL")) as db, db.connect() as connection:
        yield SQLEngine({"type": "postgres", "url": db.url}, connection, "%s", "timestamptz")


@contextlib.contextmanager
def sqlite(directory: Path) -> Iterator[Engine]:
    path = directory / "source.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
        yield SQLEngine({"type": "sqlite", "url": f"sqlite://{path}"}, connection, "?", "datetime")


@contextlib.contextmanager
def mysql(_: Path) -> Iterator[Engine]:
    url, name = urlsplit(server_setting("RIVET_TEST_MYSQL_URL")), scratch_name()
    address = {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password}
    with pymysql.connect(**address, autocommit=True) as connection:
        connection.query(f"CREATE DATABASE {name}")
        connection.select_db(name)
        yield SQLEngine({"type": "mysql", "url": url._replace(path=name).geturl()}, connection, "%s", "datetime(6)")
        connection.query(f"DROP DATABASE {name}")


class MongoEngine:
    def __init__(self, source: Json, collection: Any):
        self.source, self._collection = source, collection

    def insert(self, rows: list[Json]) -> None:
        self._collection.insert_many({"_id": r["id"], "version": r["version"], "payload": r["payload"]} for r in rows)

    def update(self, key: int, updated_at: datetime) -> None:
        self._collection.update_one({"_id": key}, {"$inc": {"version": 1}, "$set": {"updated_at": updated_at}})

    def delete(self, key: int) -> None:
        self._collection.delete_one({"_id": key})

    def versions(self) -> list[Version]:
        return [(document["_id"], document["version"]) for document in self._collection.find()]

    def exported(self, part: pa.Table) -> list[Version]:
        return [(document["_id"], document["version"]) for document in map(json.loads, part["document"].to_pylist())]


@contextlib.contextmanager
def mongo(_: Path) -> Iterator[Engine]:
    url, name = urlsplit(server_setting("RIVET_TEST_MONGO_URL")), scratch_name()
    with pymongo.MongoClient(url.geturl(), w=1) as client:
        yield MongoEngine({"type": "mongo", "url": url._replace(path=name).geturl()}, client[name].t)
        client.drop_database(name)


def scratch_name() -> str:
    return "test_" + uuid.uuid4().hex[:12]


ENGINES: dict[str, Callable[[Path], contextlib.AbstractContextManager[Engine]]] = {
    "postgres": postgres,
    "mysql": mysql,
    "mongo": mongo,
    "sqlite": sqlite,
}


class Writer:
    """Fills the table, then inserts, updates and deletes. It never touches the ids in `untouched`."""

    ROWS = 2000

    def __init__(self, engine: Engine, seed: str):
        self.engine = engine
        self._random = random.Random(seed)
        self._today = datetime.now(UTC).date()
        self._clock = datetime(2001, 1, 1)
        self._last_id = 0
        engine.insert([self.new_row() for _ in range(self.ROWS)])
        self.untouched = {key for key in range(1, self.ROWS + 1) if key % 4}
        self._volatile = list(range(4, self.ROWS + 1, 4))

    def _stamp(self) -> datetime:
        """Often tied with another row's, and up to five minutes late."""
        self._clock += timedelta(minutes=self._random.randrange(2))
        return self._clock - timedelta(minutes=self._random.randrange(6))

    def new_row(self) -> Json:
        self._last_id = key = self._last_id + 1
        code = hashlib.md5(str(key).encode()).hexdigest()
        return {
            "id": key,
            "code": code,
            "version": 0,
            "created_on": self._today - timedelta(days=key % 3),
            "updated_at": None if key % 25 == 0 else self._stamp(),
            "payload": code * 2,
        }

    def change(self, rows: int = 1) -> None:
        """Inserts, updates and deletes that many rows each, so the table keeps its size."""
        added = [self.new_row() for _ in range(rows)]
        self.engine.insert(added)
        self._volatile += [row["id"] for row in added]
        for _ in range(rows):
            self.engine.update(self._random.choice(self._volatile), self._stamp())
            self.engine.delete(self._volatile.pop(self._random.randrange(len(self._volatile))))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def write() -> None:
            while not stop.wait(0.01):
                self.change()

        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(write)
            try:
                yield
            finally:
                stop.set()
            writing.result()
