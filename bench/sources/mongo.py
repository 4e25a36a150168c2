"""MongoDB, holding the first rows of PostgreSQL's narrow, mixed and wide tables as documents."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, time
from typing import Any

import psycopg
from bson import Binary, Decimal128, Int64  # type: ignore[import-not-found, unused-ignore]

from bench import dataset
from bench.clients import connect_mongo
from bench.dataset import Table, Workload
from bench.server import Server
from bench.sources import postgres
from bench.sources.base import database_for, serve, with_database

_ROWS_AT_SCALE_1 = {dataset.NARROW: 1_000_000, dataset.MIXED: 500_000, dataset.WIDE: 100_000}
WORKLOADS: tuple[str, ...] = tuple(_ROWS_AT_SCALE_1)

# Other types are BSON as psycopg returns them: JSON is a subdocument, and an array is an array.
_CONVERSIONS: dict[str, Callable[[Any], object]] = {
    "bigint": Int64,
    "date": lambda day: datetime.combine(day, time()),
    "inet": str,
    "numeric": Decimal128,
    "uuid": Binary.from_uuid,
}


@contextmanager
def start(origin: postgres.Origin) -> Iterator[str]:
    database = database_for(origin.scale)
    with serve("mongo") as server_url:
        with connect_mongo(server_url) as client:
            loaded = client[database].list_collection_names()
            if missing := [name for name in WORKLOADS if name not in loaded]:
                with origin.connect() as source:
                    for name in missing:
                        print(f"mongo: loading {database}.{name}", file=sys.stderr)
                        rows = round(_ROWS_AT_SCALE_1[name] * origin.scale)
                        _copy(source, postgres.describe_table(source, name), rows, client[database])
                # Writes the dirty pages now, not while a tool is timed.
                client.admin.command("fsync")
        yield with_database(server_url, database)


def _copy(source: psycopg.Connection, table: Table, rows: int, db: Any) -> None:
    """The key becomes `_id`, and a NULL becomes an absent field."""
    fields = [
        ("_id" if name == "id" else name, _CONVERSIONS.get(kind.partition("(")[0]))
        for name, kind in table.column_types.items()
    ]
    # Renamed when complete, so that an interrupted load is never measured.
    db.loading.drop()
    with source.cursor("rows", binary=True) as cursor:
        cursor.execute(f"SELECT * FROM {table.name} ORDER BY id LIMIT {rows}")
        while batch := cursor.fetchmany(10_000):
            db.loading.insert_many(
                {
                    name: convert(value) if convert else value
                    for (name, convert), value in zip(fields, row, strict=True)
                    if value is not None
                }
                for row in batch
            )
    db.loading.rename(table.name)


def describe(url: str, name: str) -> Workload:
    with connect_mongo(url) as client:
        return Workload("mongo", name, url, [Table(name, client.get_database()[name].count_documents({}), {})])


@contextmanager
def monitor(url: str) -> Iterator[Server]:
    """Only CPU time: a scan is many short commands, outside any transaction."""
    with connect_mongo(url) as client:
        status = client.admin.command("serverStatus")
    yield Server(f"MongoDB {status['version']}", status["pid"])
