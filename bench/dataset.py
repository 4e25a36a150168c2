"""Loads and describes the benchmark's tables."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

START_UP_TABLE = "stores"
TABLES = ["orders", "page_views", "content_items", "sensor_readings", START_UP_TABLE]


@dataclass(frozen=True)
class Table:
    url: str
    name: str
    rows: int
    column_types: dict[str, str]


def describe(url: str, name: str) -> Table:
    with psycopg.connect(url) as db:
        [(rows,)] = db.execute(f"SELECT count(*) FROM {name}")
        columns = db.execute(
            "SELECT attname, atttypid::regtype::text FROM pg_attribute"
            " WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum",
            [name],
        )
        return Table(url, name, rows, dict(columns))


def load(server_url: str, scale: float) -> str:
    """Returns the URL of a database that holds the tables at this scale, in the server's buffers."""

    def url_of(database: str) -> str:
        return urlsplit(server_url)._replace(path="/" + database).geturl()

    name = f"scale_{scale:f}".replace(".", "_")
    with psycopg.connect(server_url, autocommit=True) as db:
        if not db.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
            print(f"loading the tables at scale {scale:g}", file=sys.stderr)
            # Renamed when complete, so that an interrupted load is never measured.
            db.execute("DROP DATABASE IF EXISTS loading")
            db.execute("CREATE DATABASE loading")
            script = Path(__file__).with_name("postgres.sql")
            psql = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-v", f"scale={scale:f}", url_of("loading")]
            quiet = "SET client_min_messages = warning"
            subprocess.run([*psql, "-c", quiet, "-f", script], check=True, stdout=subprocess.DEVNULL)
            db.execute(f"ALTER DATABASE loading RENAME TO {name}")
            db.execute("CHECKPOINT")
    with psycopg.connect(url_of(name)) as db:
        db.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        db.execute("SELECT pg_prewarm(oid) FROM pg_class WHERE relkind IN ('r', 't', 'i')")
    return url_of(name)
