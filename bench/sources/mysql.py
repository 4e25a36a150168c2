"""MySQL, holding PostgreSQL's narrow, mixed and wide tables."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from bench import dataset
from bench.clients import connect_mysql
from bench.dataset import Table, Workload
from bench.server import Server, Sessions
from bench.sources import postgres
from bench.sources.base import database_for, serve, with_database

WORKLOADS: tuple[str, ...] = (dataset.NARROW, dataset.MIXED, dataset.WIDE)

# MySQL's type, and the PostgreSQL expression that prints a value for it. Other types are written alike in both.
_CONVERSIONS = {
    "boolean": ("boolean", "{}::int"),
    "inet": ("varchar(45)", "host({})"),
    "jsonb": ("json", "{}"),
    "text[]": ("json", "to_json({})"),
    "timestamp with time zone": ("timestamp(6)", "{}::timestamp"),
    "timestamp without time zone": ("datetime(6)", "{}"),
    "uuid": ("char(36)", "{}"),
}

# Timers are in picoseconds.
_NEW_SESSIONS = """
    SELECT count(*), coalesce(max(s.timer_wait), 0) / 1e12, coalesce(max(x.timer_wait), 0) / 1e12
    FROM performance_schema.threads t
    LEFT JOIN performance_schema.events_statements_current s ON s.thread_id = t.thread_id AND s.end_event_id IS NULL
    LEFT JOIN performance_schema.events_transactions_current x ON x.thread_id = t.thread_id AND x.state = 'ACTIVE'
    WHERE t.processlist_id > connection_id()"""

# The files of sorts. A temporary table is left out: InnoDB writes it late, during another tool's run.
_TEMP_BYTES = """
    SELECT sum_number_of_bytes_write FROM performance_schema.file_summary_by_event_name
    WHERE event_name = 'wait/io/file/sql/io_cache'"""


@contextmanager
def start(origin: postgres.Origin) -> Iterator[str]:
    database = database_for(origin.scale)
    with serve("mysql") as server_url:
        with connect_mysql(server_url, local_infile=True) as db:
            _query(db, f"CREATE DATABASE IF NOT EXISTS {database} CHARACTER SET utf8mb4")
            _query(db, f"USE {database}")
            loaded = {name for (name,) in _query(db, "SHOW TABLES")}
            if missing := [name for name in WORKLOADS if name not in loaded]:
                with origin.connect() as source:
                    for name in missing:
                        print(f"mysql: loading {database}.{name}", file=sys.stderr)
                        _copy(source, postgres.describe_table(source, name), db)
        yield with_database(server_url, database)


def _copy(source: psycopg.Connection, table: Table, db: Any) -> None:
    """PostgreSQL's text format is LOAD DATA's default."""
    definitions, values = [], []
    nullable = source.execute(
        "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND NOT attnotnull", [table.name]
    ).fetchall()
    for name, kind in table.column_types.items():
        mysql_kind, value = _CONVERSIONS.get(kind, (kind, "{}"))
        definitions.append(f"`{name}` {mysql_kind} {'NULL' if (name,) in nullable else 'NOT NULL'}")
        values.append(value.format(name))
    # Renamed when complete, so that an interrupted load is never measured.
    _query(db, "DROP TABLE IF EXISTS loading")
    _query(db, f"CREATE TABLE loading ({', '.join(definitions)}, PRIMARY KEY (id))")
    with tempfile.NamedTemporaryFile() as file:
        with source.cursor().copy(f"COPY (SELECT {', '.join(values)} FROM {table.name} ORDER BY id) TO STDOUT") as rows:
            file.writelines(rows)
        file.flush()
        _query(db, "SET time_zone = '+00:00'")
        _query(db, "LOAD DATA LOCAL INFILE %s INTO TABLE loading CHARACTER SET utf8mb4", file.name)
    # With LOCAL, a value that does not fit is only a warning.
    if warnings := _query(db, "SHOW WARNINGS LIMIT 3"):
        raise SystemExit(f"MySQL altered rows of {table.name}: {warnings}")
    _query(db, "ANALYZE TABLE loading")
    _query(db, f"RENAME TABLE loading TO {table.name}")
    # Writes the dirty pages now, not while a tool is timed.
    _query(db, f"FLUSH TABLES {table.name} FOR EXPORT")
    _query(db, "UNLOCK TABLES")


def describe(url: str, name: str) -> Workload:
    with connect_mysql(url) as db:
        [(rows,)] = _query(db, f"SELECT count(*) FROM {name}")
    return Workload("mysql", name, url, [Table(name, rows, {})])


@contextmanager
def monitor(url: str) -> Iterator[Server]:
    with connect_mysql(url) as db:
        yield _MySQL(db)


class _MySQL(Server):
    def __init__(self, db: Any) -> None:
        self._db = db
        [(version, pid_file)] = _query(db, "SELECT @@version, @@pid_file")
        super().__init__(f"MySQL {version}", int(Path(pid_file).read_text()))

    def sessions(self) -> Sessions:
        [row] = _query(self._db, _NEW_SESSIONS)
        return Sessions(*row)

    def temp_bytes(self) -> float:
        [(size,)] = _query(self._db, _TEMP_BYTES)
        return int(size)


def _query(db: Any, sql: str, *values: object) -> list[Any]:
    with db.cursor() as cursor:
        cursor.execute(sql, values or None)
        return list(cursor)
