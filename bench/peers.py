"""Exports one table with a peer library: peers.py PEER URL TABLE FILE.

Each peer imports its own library, so that none is timed with another's start-up.
"""

import os
import sys
from typing import Any
from urllib.parse import unquote, urlsplit


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def with_duckdb(url: str, table: str, file: str) -> None:
    import duckdb

    engine = "mysql" if url.startswith("mysql:") else "postgres"
    packages = os.path.dirname(duckdb.__path__[0])
    folder = f"{packages}/duckdb_extension_{engine}_scanner/extensions/v{duckdb.__version__}"
    duckdb.connect(config={"autoinstall_known_extensions": False}).execute(f"""
        LOAD {quote(f"{folder}/{engine}_scanner.duckdb_extension")};
        SET preserve_insertion_order = false;
        ATTACH {quote(url)} AS source (TYPE {engine}, READ_ONLY);
        COPY (FROM source.{table}) TO {quote(file)} (COMPRESSION zstd)""")


def with_clickhouse(url: str, table: str, file: str) -> None:
    import chdb

    parts = urlsplit(url)
    function = "mysql" if parts.scheme == "mysql" else "postgresql"
    source = [f"{parts.hostname}:{parts.port or 5432}", parts.path[1:], table, parts.username, parts.password]
    chdb.query(f"""
        INSERT INTO FUNCTION file({quote(file)}, 'Parquet')
        SELECT * FROM {function}({", ".join(quote(unquote(part or "")) for part in source)})
        SETTINGS output_format_parquet_compression_method = 'zstd'""")


def with_connectorx(url: str, table: str, file: str, **options: object) -> None:
    import connectorx

    write_batches(connectorx.read_sql(url, f"SELECT * FROM {table}", return_type="arrow_stream", **options), file)


def with_connectorx_parallel(url: str, table: str, file: str) -> None:
    with_connectorx(url, table, file, partition_on="id", partition_num=len(os.sched_getaffinity(0)))


def with_adbc(url: str, table: str, file: str) -> None:
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table}")
        write_batches(cursor.fetch_record_batch(), file)


def write_batches(reader: Any, file: str) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(file, reader.schema, compression="zstd") as writer:
        for batch in reader:
            writer.write_batch(batch)


PEERS = {
    "duckdb": with_duckdb,
    "clickhouse": with_clickhouse,
    "connectorx": with_connectorx,
    "connectorx-parallel": with_connectorx_parallel,
    "adbc": with_adbc,
}

# ClickHouse and PyMongoArrow read MongoDB only into one column per field, which is a different job from
# writing whole documents.
READERS = {"postgres": list(PEERS), "mysql": [name for name in PEERS if name != "adbc"], "mongo": []}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:5])
